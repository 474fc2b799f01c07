//! Which files of a layer are kept whole.

use foldhash::HashSet;

pub(crate) struct Wanted {
    /// Whether a file's path calls for it. Cached summaries depend on this, so a change raises `SUMMARY_FORMAT`.
    pub by_name: fn(&[u8]) -> bool,
    /// Files whose paths do not call for it, and that turned out to matter.
    pub paths: HashSet<Box<[u8]>>,
}

impl Wanted {
    pub fn named(by_name: fn(&[u8]) -> bool) -> Self {
        Self { by_name, paths: HashSet::default() }
    }

    pub(super) fn includes(&self, path: &[u8]) -> bool {
        (self.by_name)(path) || self.paths.contains(path)
    }
}
