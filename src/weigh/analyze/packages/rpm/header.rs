//! One package's header: an index of tags, then their data.

use anyhow::{Context, Result};

use super::bytes::ByteOrder::Big;
use super::bytes::span;
use crate::weigh::analyze::packages::installed::{Installed, Owned};
use crate::weigh::analyze::packages::memory_budget::MemoryBudget;

const NAME: usize = 1000;
const VERSION: usize = 1001;
const RELEASE: usize = 1002;
const EPOCH: usize = 1003;
const ARCH: usize = 1022;
const OLD_FILE_NAMES: usize = 1027;
const DIRECTORY_INDEXES: usize = 1116;
const BASE_NAMES: usize = 1117;
const DIRECTORY_NAMES: usize = 1118;

const INDEX_ENTRY: usize = 16;

pub(super) fn parse(blob: &[u8], memory: &mut MemoryBudget) -> Result<Installed> {
    let index = span(blob, 8, Big.number(blob, 0, 4)?.saturating_mul(INDEX_ENTRY))?;
    let header = Header { index, data: span(blob, 8 + index.len(), Big.number(blob, 4, 4)?)? };

    let epoch = header.numbers(EPOCH)?.next().map(|epoch| format!("{epoch}:")).unwrap_or_default();
    let version = [epoch.as_bytes(), header.string(VERSION)?, b"-", header.string(RELEASE)?].concat();
    let package = memory.package(header.string(NAME)?, &version, header.string(ARCH)?)?;

    let mut paths: Vec<_> =
        header.strings(OLD_FILE_NAMES)?.map(|path| memory.path(b"", path)).collect::<Result<_>>()?;
    let directories: Vec<_> =
        header.strings(DIRECTORY_NAMES)?.map(|path| memory.path(b"", path)).collect::<Result<_>>()?;
    for (name, directory) in header.strings(BASE_NAMES)?.zip(header.numbers(DIRECTORY_INDEXES)?) {
        let directory =
            directories.get(directory).context("a file is in a directory that its package does not list")?;
        paths.push(memory.path(directory, name)?);
    }
    Ok(Installed { owned: Owned::Paths(paths), ..package })
}

struct Header<'a> {
    index: &'a [u8],
    data: &'a [u8],
}

impl<'a> Header<'a> {
    /// The data from a tag's first value on, and how many values it has: none if it is absent.
    fn values(&self, tag: usize) -> Result<(&'a [u8], usize)> {
        for entry in self.index.chunks_exact(INDEX_ENTRY) {
            if Big.number(entry, 0, 4)? == tag {
                let data = self.data.get(Big.number(entry, 8, 4)?..).context("a tag lies outside its header")?;
                return Ok((data, Big.number(entry, 12, 4)?));
            }
        }
        Ok((&[], 0))
    }

    fn strings(&self, tag: usize) -> Result<impl Iterator<Item = &'a [u8]> + use<'a>> {
        let (data, count) = self.values(tag)?;
        Ok(data.split(|&byte| byte == 0).take(count))
    }

    fn string(&self, tag: usize) -> Result<&'a [u8]> {
        Ok(self.strings(tag)?.next().unwrap_or_default())
    }

    fn numbers(&self, tag: usize) -> Result<impl Iterator<Item = usize> + use<'a>> {
        let (data, count) = self.values(tag)?;
        let (words, _) = span(data, 0, count.saturating_mul(4))?.as_chunks();
        Ok(words.iter().map(|&word| u32::from_be_bytes(word) as usize))
    }
}
