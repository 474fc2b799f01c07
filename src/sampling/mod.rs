//! Estimators, and a scheduler that shares time among things to sample.

pub mod schedule;
pub mod stats;
