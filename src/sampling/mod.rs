//! Estimators, and a scheduler that shares time among things to sample. Neither knows what is being sampled.

pub mod clock;
pub mod histogram;
pub mod schedule;
pub mod stats;
