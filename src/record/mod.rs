//! The record: the JSON that a run produces. Every other output is a rendering of one.

mod base;
mod fence;
mod field;
mod gap;
mod host;
mod live;
mod migrate;
mod missing;
mod parcel;
mod read;
mod repository;
mod run;
mod service;
mod units;
mod used;

pub use base::*;
pub use fence::*;
pub(crate) use field::Field;
pub use gap::*;
pub use host::*;
pub use live::*;
pub use parcel::*;
pub(crate) use read::{EMBEDDING, LARGEST_FILE};
pub use read::{ReadError, read};
pub use repository::*;
pub use run::*;
pub use service::*;
pub use units::*;
pub use used::*;
