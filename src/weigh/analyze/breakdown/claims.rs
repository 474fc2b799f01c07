//! The files that are counted already, so that no language package counts them again.

use foldhash::HashMap;

use crate::weigh::analyze::ownership::Listed;
use crate::weigh::analyze::packages::Installed;
use crate::weigh::fs::tree::FileId;

pub(super) struct Claims<'a> {
    installed: &'a [Installed],
    /// The first system package that lists each file, by its place in the inventory.
    system: HashMap<FileId, usize>,
    /// The files of caches and the like, with the name of their advice.
    clutter: HashMap<FileId, &'static str>,
}

impl<'a> Claims<'a> {
    pub(super) fn of_system(installed: &'a [Installed], lists: &[Listed]) -> Self {
        let mut system = HashMap::default();
        for (index, listed) in lists.iter().enumerate() {
            for &file in listed.iter().flatten() {
                system.entry(file).or_insert(index);
            }
        }
        Self { installed, system, clutter: HashMap::default() }
    }

    pub(super) fn system_package(&self, file: FileId) -> Option<usize> {
        self.system.get(&file).copied()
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
