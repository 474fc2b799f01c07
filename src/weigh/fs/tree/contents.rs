//! What a tree's files hold: kept from the stream for an image, read on demand for a directory.

use std::borrow::Cow;
use std::io::{self, Read};

use super::files::Files;
use super::nodes::{Leaf, NodeId, Tree};
use crate::weigh::fs::layer::{Kept, Wanted};
use crate::weigh::fs::program::Program;
use crate::weigh::io::confined::Confined;
use crate::weigh::io::interruptible::Stoppable;
use crate::weigh::io::{limits, path};

impl<'a> Tree<'a> {
    /// Files that went by unkept, and that a link then made into a package database, as in an OSTree image.
    pub(crate) fn missed_contents(&self, by_name: fn(&[u8]) -> bool) -> Wanted {
        let mut wanted = Wanted::named(by_name);
        for link in self.links.iter().filter(|link| by_name(link)) {
            let Ok(Some(target)) = self.find(link) else { continue };
            let Some(file) = self.file_id(target) else { continue };
            let source = &self.files[file.0 as usize];
            let could_be_kept = (1..=limits::DATABASE.max).contains(&source.file.size.0);
            if could_be_kept && source.file.kept.is_none() {
                wanted.paths.insert(source.path.into());
            }
        }
        wanted
    }

    /// What it takes to run or load the file, if it is a program or a library.
    pub(crate) fn program(&self, id: NodeId) -> io::Result<Option<Cow<'a, Program>>> {
        let Some(file) = self.file_id(id) else { return Ok(None) };
        Ok(match (self.disk, self.file(file).kept.as_deref()) {
            (Some(disk), _) => Program::read(self.open(disk, id)?)?.map(Cow::Owned),
            (None, Some(Kept::Program(program))) => Some(Cow::Borrowed(program)),
            (None, _) => None,
        })
    }

    fn open(&self, disk: &Confined, id: NodeId) -> io::Result<impl Read> {
        let file = disk.open_file(&self.path(id))?;
        Ok(Stoppable { stream: file, watch: self.watch })
    }
}

impl Files for Tree<'_> {
    fn read(&self, path: &str) -> io::Result<Option<Cow<'_, [u8]>>> {
        let Some(id) = self.find(path.as_bytes())? else { return Ok(None) };
        let Some(file) = self.file_id(id).map(|file| self.file(file)) else { return Ok(None) };
        limits::DATABASE.check(file.size.0)?;
        Ok(Some(match (self.disk, file.kept.as_deref()) {
            (Some(disk), _) => limits::DATABASE.read_all(self.open(disk, id)?)?.into(),
            (None, Some(Kept::Whole(contents))) => contents.into(),
            (None, _) if file.size.0 == 0 => Cow::default(),
            (None, _) => {
                return Err(io::Error::other(
                    "it is sparse, or lies behind a link, and went by before it was known to matter",
                ));
            }
        }))
    }

    fn list(&self, directory: &str) -> io::Result<Vec<String>> {
        let children = self.find(directory.as_bytes())?.into_iter().flat_map(|id| self.children(id));
        Ok(children.map(|id| path::text(self.node(id).name).into_owned()).collect())
    }

    fn subdirectories(&self, directory: &str) -> io::Result<Vec<String>> {
        let children = self.find(directory.as_bytes())?.into_iter().flat_map(|id| self.children(id));
        let directories = children.filter(|&id| matches!(self.leaf(id), None | Some(Leaf::Unreadable)));
        Ok(directories.map(|id| path::text(self.node(id).name).into_owned()).collect())
    }

    fn has_contents(&self, path: &str) -> io::Result<bool> {
        let Some(id) = self.find(path.as_bytes())? else { return Ok(false) };
        Ok(match self.file_id(id) {
            Some(file) => self.file(file).size.0 > 0,
            None => self.children(id).next().is_some(),
        })
    }
}
