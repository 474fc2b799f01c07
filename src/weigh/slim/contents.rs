//! What goes into a slim image: what was used, what is to be kept, and what tells of the packages that remain.

use anyhow::Result;

use super::kept;
use crate::record::{Field, Gap};
use crate::sys::trace::touches::Reach;
use crate::weigh::analyze::needed::ProcessConfig;
use crate::weigh::analyze::ownership::listed_files;
use crate::weigh::analyze::packages::trim::{self, Trimmed};
use crate::weigh::analyze::packages::{self, Installed, Inventory};
use crate::weigh::fs::tree::Tree;
use crate::weigh::used::selection::{Observation, Selection};

pub(super) struct Contents<'t> {
    pub selection: Selection<'t>,
    /// The absolute paths of the files that get other contents, and those.
    pub rewritten: Vec<(Vec<u8>, Vec<u8>)>,
    pub caveats: Vec<Gap>,
}

impl<'t> Contents<'t> {
    pub fn of(tree: &'t Tree<'t>, observation: &Observation, process: &ProcessConfig, keep: &[String]) -> Result<Self> {
        let mut selection = Selection::observed(tree, observation)?;
        kept::add(&mut selection, process, keep)?;
        // A runtime gives a new volume the owner of the directory that it covers.
        for volume in &process.volumes {
            selection.add(volume.as_bytes(), Reach::Target);
        }
        let mut contents = Self { selection, rewritten: Vec::new(), caveats: Vec::new() };
        contents.add_databases()?;
        tree.check_effort()?;
        Ok(contents)
    }

    fn add_databases(&mut self) -> Result<()> {
        let tree = self.selection.tree;
        // Without a database they are still a sign of packages, and the image is not taken for one that has none.
        for path in trim::release_files() {
            self.add_if_present(path, Reach::Target)?;
        }
        let Trimmed { whole, rewritten, untrimmed } = match packages::inventory(tree, tree.watch()) {
            Ok(Inventory::Listed(installed)) => trim::trim(tree, &self.remaining(&installed), tree.watch())?,
            Ok(Inventory::Unlisted { .. }) | Err(_) => trim::untouched(),
        };
        for path in whole {
            self.add_if_present(&path, Reach::Contents)?;
        }
        for (path, contents) in rewritten {
            // The service has read it, or the user wants it.
            let is_wanted_whole = tree.find(path.as_bytes())?.is_some_and(|node| self.selection.contains(node));
            let node = self.selection.add(path.as_bytes(), Reach::Target);
            self.rewritten.extend(node.filter(|_| !is_wanted_whole).map(|node| (tree.path(node), contents)));
        }
        for manager in untrimmed {
            let reason = format!("the slim image has the whole {manager} database, which lists packages that are gone");
            self.caveats.push(Gap::note(Field::Used, reason));
        }
        Ok(())
    }

    /// One with no list of its files may have some here.
    fn remaining<'p>(&self, installed: &'p [Installed]) -> Vec<&'p Installed> {
        let files = self.selection.files();
        let remains = |package: &&Installed| {
            let listed = listed_files(self.selection.tree, &package.owned);
            listed.is_none_or(|listed| listed.iter().any(|file| files.contains(file)))
        };
        installed.iter().filter(remains).collect()
    }

    fn add_if_present(&mut self, path: &str, reach: Reach) -> Result<()> {
        if self.selection.tree.find(path.as_bytes())?.is_some() {
            self.selection.add(path.as_bytes(), reach);
        }
        Ok(())
    }
}
