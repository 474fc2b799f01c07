//! The files that the databases are read from, with a bound on how much is read: links can show one large file
//! under very many names.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};

use crate::Watch;
use crate::weigh::fs::tree::Files;
use crate::weigh::io::limits::{Allowance, Limit};

const READ: Limit = Limit::bytes(1 << 30, "all the package database files of a parcel");

pub(super) struct LimitedFiles<'a> {
    files: &'a dyn Files,
    read: Allowance,
    pub watch: &'a dyn Watch,
}

impl<'a> LimitedFiles<'a> {
    pub fn new(files: &'a dyn Files, watch: &'a dyn Watch) -> Self {
        Self { files, read: Allowance::new(READ), watch }
    }

    /// [`Files::read`], with the path in the error.
    pub fn contents(&self, path: &str) -> Result<Option<Cow<'a, [u8]>>> {
        let contents = self.files.read(path).with_context(|| format!("{path:.300}"))?;
        self.read.draw(contents.as_ref().map_or(0, |bytes| bytes.len() as u64))?;
        Ok(contents)
    }

    /// [`Self::contents`], for a database itself, in whose place nothing else may stand.
    pub fn database(&self, path: &str) -> Result<Option<Cow<'a, [u8]>>> {
        let contents = self.contents(path)?;
        ensure!(contents.is_some() || !self.has(path)?, "{path} is not a regular file, or is a link to nothing");
        Ok(contents)
    }

    /// Whether anything at all has this name.
    pub fn has(&self, path: &str) -> Result<bool> {
        let (directory, name) = path.rsplit_once('/').unwrap_or_default();
        Ok(self.names(directory)?.iter().any(|listed| listed == name))
    }

    /// [`Files::has_contents`], with the path in the error.
    pub fn has_contents(&self, path: &str) -> Result<bool> {
        self.files.has_contents(path).with_context(|| format!("{path:.300}"))
    }

    /// [`Files::subdirectories`], sorted, with the path in the error.
    pub fn subdirectories(&self, directory: &str) -> Result<Vec<String>> {
        let mut names = self.files.subdirectories(directory).with_context(|| format!("{directory:.300}"))?;
        names.sort();
        Ok(names)
    }

    /// [`Files::list`], sorted, with the path in the error.
    pub fn names(&self, directory: &str) -> Result<Vec<String>> {
        let mut names = self.files.list(directory).with_context(|| directory.to_owned())?;
        names.sort();
        Ok(names)
    }
}
