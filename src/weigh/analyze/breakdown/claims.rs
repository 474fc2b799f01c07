//! The files that are counted already, so that no language package counts them again.

use foldhash::HashMap;

use crate::weigh::analyze::ownership::Owners;
use crate::weigh::analyze::packages::Installed;
use crate::weigh::fs::tree::FileId;

pub(super) struct Claims<'a> {
    installed: &'a [Installed],
    owners: &'a Owners,
    /// The files of caches and the like, with the name of their advice.
    clutter: HashMap<FileId, &'static str>,
}

impl<'a> Claims<'a> {
    pub(super) fn of_system(installed: &'a [Installed], owners: &'a Owners) -> Self {
        Self { installed, owners, clutter: HashMap::default() }
    }

    pub(super) fn system_package(&self, file: FileId) -> Option<usize> {
        self.owners.of(file)
    }

    pub(super) fn add_clutter(&mut self, file: FileId, advice: &'static str) {
        self.clutter.insert(file, advice);
    }

    /// The name of the package or the advice that counts the file.
    pub(super) fn claimant(&self, file: FileId) -> Option<&'a str> {
        let package = self.system_package(file).map(|index| self.installed[index].name.as_str());
        package.or_else(|| self.clutter.get(&file).copied())
    }
}
