//! What is computed from records: diffs, budgets and the model of a first start.

mod budget;
mod diff;
mod first_start;
mod packages;
mod pairing;
mod quantity;
mod services;

pub(crate) use budget::{Budget, Check, Outcome};
pub(crate) use diff::{Change, Diff, downloads_differ};
pub(crate) use first_start::{FirstStarts, FixSizes};
pub(crate) use packages::PackageChange;
pub(crate) use pairing::pair_parcels;
pub(crate) use quantity::{Quantity, Reading, Unit};
