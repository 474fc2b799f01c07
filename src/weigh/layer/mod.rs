//! One pass over a layer, which keeps all that any figure needs and lets the rest go by.

mod allowances;
mod capabilities;
mod entry;
mod read;
mod scan;
mod summary;
pub(super) mod tar;
mod wanted;
pub(super) mod windows;

pub(super) use allowances::Allowances;
pub(super) use capabilities::Capabilities;
pub(super) use entry::{Entry, EntryKind, File, Kept};
pub(super) use scan::{Covers, Scan, Scanner, thread_time};
pub(super) use summary::{SUMMARY_FORMAT, Summary};
pub(super) use wanted::Wanted;
