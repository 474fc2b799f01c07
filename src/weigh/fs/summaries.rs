//! Layer summaries that are at hand: in the user's cache, or without one, from earlier in the run.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use foldhash::HashMap;

use super::layer::{SUMMARY_FORMAT, Summary};
use crate::weigh::io::cache::{Cache, Section};

pub(crate) struct Summaries {
    use_cache: bool,
    /// Opened when a layer first needs it, so that a run without layers makes no directory.
    cache: OnceLock<Option<Cache>>,
    of_this_run: Mutex<HashMap<String, Arc<Summary>>>,
}

impl Summaries {
    pub(crate) fn new(use_cache: bool) -> Self {
        Self { use_cache, cache: OnceLock::new(), of_this_run: Mutex::default() }
    }

    pub(crate) fn recall(&self, key: &str) -> Option<Arc<Summary>> {
        let Some(cache) = self.cache() else { return self.of_this_run().get(key).cloned() };
        let bytes = cache.load(&versioned(key))?;
        postcard::from_bytes(&bytes).ok().map(Arc::new)
    }

    pub(crate) fn remember(&self, key: &str, summary: &Arc<Summary>) {
        if let Some(cache) = self.cache() {
            let bytes = postcard::to_stdvec(summary.as_ref()).expect("a summary is plain data");
            cache.store(&versioned(key), &bytes);
        } else {
            self.of_this_run().insert(key.to_owned(), Arc::clone(summary));
        }
    }

    fn cache(&self) -> Option<&Cache> {
        if !self.use_cache {
            return None;
        }
        self.cache.get_or_init(|| Cache::open(Section::Layers)).as_ref()
    }

    fn of_this_run(&self) -> MutexGuard<'_, HashMap<String, Arc<Summary>>> {
        self.of_this_run.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Another release may know more package databases, and so keep other files.
fn versioned(key: &str) -> String {
    format!("{} {SUMMARY_FORMAT} {key}", env!("CARGO_PKG_VERSION"))
}
