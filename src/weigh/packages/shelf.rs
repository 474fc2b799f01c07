//! The files that the databases are read from, with a bound on how much is read: links can show one large file
//! under very many names.

use std::borrow::Cow;

use anyhow::{Context, Result};

use super::Files;
use crate::weigh::limits::{Allowance, Limit};

const READ: Limit = Limit::bytes(1 << 30, "all the package database files of a parcel");

pub(super) struct Shelf<'a> {
    files: &'a dyn Files,
    read: Allowance,
}

impl<'a> Shelf<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, read: Allowance::new(READ) }
    }

    /// [`Files::read`], with the path in the error.
    pub fn contents(&self, path: &str) -> Result<Option<Cow<'a, [u8]>>> {
        let contents = self.files.read(path).with_context(|| format!("{path:.300}"))?;
        self.read.draw(contents.as_ref().map_or(0, |bytes| bytes.len() as u64))?;
        Ok(contents)
    }

    /// [`Files::list`], sorted, with the path in the error.
    pub fn names(&self, directory: &str) -> Result<Vec<String>> {
        let mut names = self.files.list(directory).with_context(|| directory.to_owned())?;
        names.sort();
        Ok(names)
    }
}
