//! What is done with one pair of running instances.

pub mod client;
pub mod generated;
pub mod plan;
pub mod sides;
