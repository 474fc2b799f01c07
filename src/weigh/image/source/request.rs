//! What the user asks of a source.

use std::path::Path;

use crate::Watch;
use crate::weigh::image::platform::Platform;
use crate::weigh::io::http::Http;

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// The build to pick, in place of this machine's.
    pub platform: Option<&'a Platform>,
    /// No layer will be read.
    pub wire_only: bool,
    pub use_cache: bool,
    /// The layers will be read twice, so what comes by only once must be kept in this directory.
    pub scratch: Option<&'a Path>,
    pub http: &'a Http<'a>,
    pub watch: &'a dyn Watch,
}
