//! Layer summaries that are at hand: in the user's cache, or without one, from earlier in the run.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::cache::{Cache, Section};
use super::layer::{SUMMARY_FORMAT, Summary};

pub(super) struct Summaries {
    use_cache: bool,
    /// Opened when a layer first needs it, so that a run without layers makes no directory.
    cache: OnceLock<Option<Cache>>,
    of_this_run: Mutex<HashMap<String, Arc<Summary>>>,
}

impl Summaries {
    pub(super) fn new(use_cache: bool) -> Self {
        Self { use_cache, cache: OnceLock::new(), of_this_run: Mutex::default() }
    }

    pub(super) fn recall(&self, key: &str) -> Option<Arc<Summary>> {
        match self.cache() {
            Some(cache) => postcard::from_bytes(&cache.load(&versioned(key))?).ok().map(Arc::new),
            None => self.of_this_run.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned(),
        }
    }

    pub(super) fn remember(&self, key: &str, summary: &Arc<Summary>) {
        if let Some(cache) = self.cache() {
            cache.store(&versioned(key), &postcard::to_stdvec(&**summary).expect("a summary is plain data"));
        } else {
            self.of_this_run.lock().unwrap_or_else(PoisonError::into_inner).insert(key.to_owned(), Arc::clone(summary));
        }
    }

    fn cache(&self) -> Option<&Cache> {
        self.cache.get_or_init(|| self.use_cache.then(|| Cache::open(Section::Layers)).flatten()).as_ref()
    }
}

/// Another release may know more package databases, and so keep other files.
fn versioned(key: &str) -> String {
    format!("{} {SUMMARY_FORMAT} {key}", env!("CARGO_PKG_VERSION"))
}
