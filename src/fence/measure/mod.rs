//! Outside: selects and samples.

pub mod inspect;
pub mod paired;
pub mod rate;
pub mod samples;
pub mod selection;
pub mod sequential;
pub mod trial;
