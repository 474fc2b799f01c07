//! What is known of an image before any layer is opened.

use super::lineage::Lineage;
use crate::record::Gap;
use crate::weigh::analyze::needed::ProcessConfig;
use crate::weigh::fs::layer::Covers;
use crate::weigh::image::platform::Platform;
use crate::weigh::io::digest::Digest;

/// One runnable image.
pub(crate) struct Image {
    /// Its manifest's.
    pub digest: Option<Digest>,
    pub platform: Option<Platform>,
    pub layers: Vec<LayerBlob>,
    pub process: ProcessConfig,
    /// Its configuration, as it was stored.
    pub configuration: Vec<u8>,
    pub lineage: Lineage,
    pub gaps: Vec<Gap>,
}

pub(crate) struct LayerBlob {
    pub digest: Digest,
    pub covers: Covers,
    pub size: u64,
    /// Its path, in an archive that does not file blobs by digest.
    pub member: Option<String>,
    /// The manifest says that it may be kept elsewhere.
    pub foreign: bool,
    /// Its media type or file name says that it is not compressed.
    pub labelled_plain: bool,
    /// Its media type, if that does not say that it is a tar archive.
    pub unknown_type: Option<String>,
    pub instruction: Option<String>,
}

impl LayerBlob {
    /// Names it in a message, given its place in the image.
    pub(crate) fn label(&self, index: usize) -> String {
        format!("layer {} ({:.19})", index + 1, self.digest)
    }

    /// Layers that agree in this need reading only once.
    pub(crate) fn identity(&self) -> (&Digest, u64, Option<&str>) {
        (&self.digest, self.size, self.member.as_deref())
    }
}
