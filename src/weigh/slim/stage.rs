//! Holds a slim image's members until all have been read. Their owners and modes are only noted, so a plain user
//! writes the same image as root does.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use crate::weigh::fs::layer::Attributes;
use crate::weigh::unpack::plan::{Item, Plan, SafePath};
use crate::weigh::unpack::sink::{IMPLIED, Sink};

/// In this order a directory comes before what is in it, and a file before its other names.
pub(super) type Members = BTreeMap<SafePath, Member>;

pub(super) struct Member {
    pub attributes: Attributes,
    pub body: Body,
}

pub(super) enum Body {
    Directory,
    /// Its contents are in this file of the stage's.
    File(PathBuf),
    Rewritten(Vec<u8>),
    HardLink(SafePath),
    Symlink(Vec<u8>),
    Fifo,
}

pub(super) struct Stage<'a> {
    dir: &'a Path,
    plan: &'a Plan,
    members: Mutex<Members>,
}

impl<'a> Stage<'a> {
    pub fn new(dir: &'a Path, plan: &'a Plan) -> Self {
        let implied = |path: &SafePath| (path.clone(), Member { attributes: IMPLIED, body: Body::Directory });
        Self { dir, plan, members: Mutex::new(plan.directories.iter().map(implied).collect()) }
    }

    /// `rewritten` holds absolute paths, and their new contents.
    pub fn finish(self, rewritten: Vec<(Vec<u8>, Vec<u8>)>) -> Members {
        let mut members = self.members.into_inner().unwrap_or_else(PoisonError::into_inner);
        for (path, contents) in rewritten {
            if let Some(member) = members.get_mut(&path[1..]) {
                member.body = Body::Rewritten(contents);
            }
        }
        members
    }

    fn add(&self, path: &SafePath, attributes: &Attributes, body: Body) {
        let mut members = self.members.lock().unwrap_or_else(PoisonError::into_inner);
        members.insert(path.clone(), Member { attributes: attributes.clone(), body });
    }

    fn add_item(&self, item: &Item, attributes: &Attributes, body: Body) -> Result<()> {
        self.add(&item.path, attributes, body);
        for other_name in &item.hard_links {
            self.add(other_name, attributes, Body::HardLink(item.path.clone()));
        }
        Ok(())
    }
}

impl Sink for Stage<'_> {
    fn describe_directory(&self, index: usize, attributes: Attributes) -> Result<()> {
        self.add(&self.plan.directories[index], &attributes, Body::Directory);
        Ok(())
    }

    fn add_file(&self, item: &Item, attributes: &Attributes, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let path = self.dir.join(format!("{}-{}", item.origin.layer, item.origin.entry));
        fill(&File::create_new(&path)?)?;
        self.add_item(item, attributes, Body::File(path))
    }

    fn add_symlink(&self, item: &Item, target: &[u8], attributes: &Attributes) -> Result<()> {
        self.add_item(item, attributes, Body::Symlink(target.to_vec()))
    }

    fn add_fifo(&self, item: &Item, attributes: &Attributes) -> Result<()> {
        self.add_item(item, attributes, Body::Fifo)
    }
}
