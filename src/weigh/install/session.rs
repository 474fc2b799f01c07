//! What reading a repository takes from the run.

use crate::Watch;
use crate::weigh::io::http::Http;
use crate::weigh::options::Options;

#[derive(Clone, Copy)]
pub(super) struct Session<'a> {
    pub options: &'a Options,
    pub http: &'a Http<'a>,
    /// Its progress runs from 0 to 1 for each parcel.
    pub watch: &'a dyn Watch,
}
