//! What a fence costs a service: the same service under the same load, in a baseline and inside.
//!
//! The calling program is run again to look after each instance, so its `main` must begin with
//! [`serve_if_worker`](crate::fence::serve_if_worker).
//!
//! ```no_run
#![doc = include_str!("../../examples/serve.rs")]
//! ```

mod crowd;
mod explain;
mod figures;
mod first_response;
mod load;
mod options;
mod placement;
mod protocol;
mod run;
mod subject;
mod trial;
mod used;

pub use load::kind::{InvalidLoad, Load};
pub use options::Options;
pub use run::measure;
pub(crate) use run::{check, serve_each};

pub use crate::spec::Mount;
