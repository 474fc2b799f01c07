//! What is computed from records: diffs, budgets and the model of a first start.

mod basis;
mod budget;
mod convention;
mod diff;
mod first_start;
mod growth;
mod name;
mod packages;
mod pairing;
mod program;
mod quantity;
mod services;

pub(crate) use basis::Basis;
pub(crate) use budget::{Budget, Check, Outcome};
pub(crate) use convention::why_planned_differently;
pub(crate) use diff::{Change, Diff, downloads_differ};
pub(crate) use first_start::{FirstStart, FirstStarts, FixSizes};
pub(crate) use growth::{Account, Growth, LayerChange, Part, Share};
pub(crate) use name::{short_names, shorten};
pub(crate) use packages::PackageChange;
pub(crate) use pairing::pair_parcels;
pub(crate) use program::common_program;
pub(crate) use quantity::{Quantity, Reading, Unit};
