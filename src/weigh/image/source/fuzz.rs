//! Runs a stranger's bytes through the parsers of documents and names.

use super::config::Config;
use super::manifest::{self, Document};
use super::registry::{self, Reference};
use crate::weigh::image::platform::Platform;

/// Reads `data` as a manifest, a configuration, a login file, a name and a platform.
pub fn document(data: &[u8]) {
    match Document::parse(data) {
        Ok(Document::Image(manifest)) => drop(manifest.blobs()),
        Ok(Document::Index(entries)) => {
            let platforms = entries.iter().filter(|entry| manifest::may_run(entry)).filter_map(manifest::platform);
            Platform::host().best(platforms, |platform| platform);
        }
        _ => {}
    }
    if let Ok(config) = Config::parse(data) {
        let _ = (config.platform(), config.process(), config.diff_ids(), config.instructions());
    }
    registry::fuzz_logins(data);

    let text = String::from_utf8_lossy(data);
    let _ = text.parse::<Reference>();
    if let Ok(platform) = text.parse::<Platform>() {
        assert!(platform.runs(&platform));
    }
}
