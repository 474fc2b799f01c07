//! A store whose layers are downloaded at most once, however often they are read.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use foldhash::HashMap;

use super::description::LayerBlob;
use super::store::{Contents, Store};
use crate::sys::room::Demand;
use crate::weigh::io::digest::Digest;
use crate::weigh::io::limits;
use crate::weigh::io::spool::Slice;

const BUFFER: usize = 128 << 10;

pub(super) struct Spooled<S> {
    remote: S,
    file: File,
    /// By digest and stated size.
    slots: HashMap<(Digest, u64), Slot>,
}

/// The part of the file that is set aside for one blob.
struct Slot {
    offset: u64,
    /// How much came, once it has.
    length: Mutex<Option<u64>>,
}

impl<S: Store> Spooled<S> {
    pub(super) fn new(remote: S, layers: &[LayerBlob], scratch: &Path) -> Result<Self> {
        let mut slots = HashMap::default();
        let mut bytes = 0;
        for blob in layers {
            limits::UNPACKED.check(blob.size)?;
            slots.entry((blob.digest.clone(), blob.size)).or_insert_with(|| {
                let offset = bytes;
                bytes += capacity(blob);
                Slot { offset, length: Mutex::default() }
            });
        }
        limits::UNPACKED.check(bytes)?;
        Demand { bytes, files: 1 }.check(scratch)?;
        Ok(Self { remote, file: tempfile::tempfile_in(scratch)?, slots })
    }

    fn download(&self, stream: impl Read, blob: &LayerBlob, offset: u64) -> Result<u64> {
        let mut stream = stream.take(capacity(blob));
        let mut buffer = vec![0; BUFFER];
        let mut length = 0;
        loop {
            let count = stream.read(&mut buffer)?;
            if count == 0 {
                return Ok(length);
            }
            self.file.write_all_at(&buffer[..count], offset + length)?;
            length += count as u64;
        }
    }
}

/// One byte more than promised is enough to show a lie.
fn capacity(blob: &LayerBlob) -> u64 {
    blob.size + 1
}

impl<S: Store> Store for Spooled<S> {
    fn manifest(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        self.remote.manifest(digest)
    }

    fn config(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        self.remote.config(digest)
    }

    fn layer(&self, blob: &LayerBlob) -> Result<Option<Contents<'_>>> {
        let slot = &self.slots[&(blob.digest.clone(), blob.size)];
        let mut known_length = slot.length.lock().unwrap_or_else(PoisonError::into_inner);
        let length = match *known_length {
            Some(length) => length,
            None => match self.remote.layer(blob)? {
                Some(Contents::Stream(stream)) => *known_length.insert(self.download(stream, blob, slot.offset)?),
                not_downloaded => return Ok(not_downloaded),
            },
        };
        let stream = Slice { file: &self.file, offset: slot.offset }.take(length);
        Ok(Some(Contents::Stream(Box::new(stream))))
    }

    fn holds(&self, digest: &Digest) -> Option<bool> {
        self.remote.holds(digest)
    }

    fn cache_validator(&self, blob: &LayerBlob) -> Option<String> {
        self.remote.cache_validator(blob)
    }

    fn pulled_from(&self) -> Option<String> {
        self.remote.pulled_from()
    }
}
