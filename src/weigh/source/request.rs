//! What the user asks of a source.

use crate::Watch;
use crate::weigh::http::Http;
use crate::weigh::platform::Platform;

#[derive(Clone, Copy)]
pub(in crate::weigh) struct Request<'a> {
    /// The build to pick, in place of this machine's.
    pub platform: Option<&'a Platform>,
    /// No layer will be read.
    pub wire_only: bool,
    pub use_cache: bool,
    pub http: &'a Http<'a>,
    pub watch: &'a dyn Watch,
}
