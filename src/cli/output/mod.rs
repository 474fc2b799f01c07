//! Where results go, and the exit code that they earn.

mod args;
mod delivery;
mod destination;
mod precious;
mod target;

pub(super) use args::{BandwidthArgs, BudgetArgs, OutputArgs};
