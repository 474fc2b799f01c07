//! The record: the JSON that a run produces. Every other output is a rendering of one.

mod base;
mod fence;
mod field;
mod gap;
mod host;
mod languages;
mod live;
mod migrate;
mod missing;
mod parcel;
mod read;
mod repository;
mod run;
mod service;
mod sizes;
mod units;
mod used;
mod waste;

pub use base::*;
pub use fence::*;
pub(crate) use field::Field;
pub use gap::*;
pub use host::*;
pub use languages::*;
pub use live::*;
pub use parcel::*;
pub(crate) use read::{EMBEDDING, LARGEST_FILE};
pub use read::{ReadError, read};
pub use repository::*;
pub use run::*;
pub use service::*;
pub use sizes::*;
pub use units::*;
pub use used::*;
pub use waste::*;
