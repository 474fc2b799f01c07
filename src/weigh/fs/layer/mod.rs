//! One pass over a layer, which keeps all that any figure needs and lets the rest go by.

mod allowances;
mod attributes;
mod capabilities;
mod entry;
mod read;
mod scan;
pub(crate) mod sparse;
mod summary;
mod tap;
pub(crate) mod tar;
mod wanted;
pub(crate) mod windows;

pub(crate) use allowances::Allowances;
pub(crate) use attributes::Attributes;
pub(crate) use capabilities::Capabilities;
pub(crate) use entry::{Entry, EntryKind, File, Kept};
pub(crate) use scan::{Covers, Scan, Scanner, TAR_BUFFER, Threads};
pub(crate) use summary::{SUMMARY_FORMAT, Summary};
pub(crate) use wanted::Wanted;
