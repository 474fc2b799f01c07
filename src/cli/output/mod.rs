//! Where results go, and the exit code that they earn.

mod args;
mod delivery;
mod destination;
mod precious;

pub(super) use args::{BandwidthArgs, BudgetArgs, OutputArgs};
