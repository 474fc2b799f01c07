//! The manifests that one repository has sent before. Docker Hub counts each one that it sends as a pull.

use super::reference::Reference;
use crate::weigh::io::cache::{Cache, Section};
use crate::weigh::io::digest::Digest;

pub(super) struct ManifestCache {
    cache: Option<Cache>,
    /// `HOST/REPOSITORY`, which is also the key of the entry that marks it as known.
    repository: String,
}

impl ManifestCache {
    pub(super) fn open(reference: &Reference, use_cache: bool) -> Self {
        let cache = if use_cache { Cache::open(Section::Manifests) } else { None };
        Self { cache, repository: format!("{}/{}", reference.host, reference.repository) }
    }

    /// Whether it may hold any manifest of this repository.
    pub(super) fn knows_repository(&self) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.load(&self.repository).is_some())
    }

    pub(super) fn load(&self, digest: &Digest) -> Option<Vec<u8>> {
        self.cache.as_ref()?.load(&self.key(digest))
    }

    /// Keeps `manifest` only if it has that digest.
    pub(super) fn store(&self, digest: &Digest, manifest: &[u8]) {
        if let Some(cache) = &self.cache
            && digest.check_bytes(manifest).is_ok()
        {
            cache.store(&self.key(digest), manifest);
            cache.store(&self.repository, &[]);
        }
    }

    fn key(&self, digest: &Digest) -> String {
        format!("{}@{digest}", self.repository)
    }
}
