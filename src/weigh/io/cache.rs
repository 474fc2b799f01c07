//! A private store of things that are slow to get. It can only save time: any fault in it is a miss.

use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::unistd::geteuid;
use ring::digest::{self, Context, SHA256, SHA256_OUTPUT_LEN};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LIFETIME: Duration = DAY.saturating_mul(30);
/// For all sections together.
const MOST_BYTES: u64 = 1 << 30;
/// A small file takes a whole block of the disk.
const BLOCK_BYTES: u64 = 4096;
/// Starts the name of an entry that is still being written.
const UNFINISHED: &str = ".isoprof-unfinished-";

const STICKY: u32 = 0o1000;
const OTHERS_MAY_WRITE: u32 = 0o022;

/// A directory of the cache.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    Catalogues,
    Layers,
    Manifests,
}

impl Section {
    const ALL: [Self; 3] = [Self::Catalogues, Self::Layers, Self::Manifests];

    fn directory(self) -> Option<PathBuf> {
        let name = match self {
            Self::Catalogues => "catalogues",
            Self::Layers => "layers",
            Self::Manifests => "manifests",
        };
        Some(dirs::cache_dir()?.join("isoprof").join(name))
    }
}

pub(crate) struct Cache {
    directory: PathBuf,
}

impl Cache {
    /// `None` if there is no place for it that is this user's alone.
    pub(crate) fn open(section: Section) -> Option<Self> {
        let directory = section.directory()?;
        // Under sudo the home may be another user's, who could plant entries and could not remove ours.
        let nearest = directory.ancestors().find_map(|path| fs::metadata(path).ok())?;
        let is_shared_scratch = nearest.mode() & STICKY != 0;
        if !is_ours(&nearest) && !is_shared_scratch {
            return None;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
        is_private(&directory).then_some(Self { directory })
    }

    /// What was stored under `key`, unless it has expired or is damaged. A key is any text.
    pub(crate) fn load(&self, key: &str) -> Option<Vec<u8>> {
        let entry = Entry::at(self.path(key)).filter(|entry| !entry.has_expired())?;
        let mut payload = fs::read(entry.path).ok()?;
        let payload_length = payload.len().checked_sub(SHA256_OUTPUT_LEN)?;
        let stored_checksum = payload.split_off(payload_length);
        (checksum(key, &payload).as_ref() == stored_checksum).then_some(payload)
    }

    /// Replaces the entry in one step, so that concurrent runs see all of it or none.
    pub(crate) fn store(&self, key: &str, payload: &[u8]) {
        // A full or read-only disk costs the next run some time, and this one nothing.
        let _ = self.write(key, payload);
    }

    fn write(&self, key: &str, payload: &[u8]) -> io::Result<()> {
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&self.directory)?;
        file.write_all(payload)?;
        file.write_all(checksum(key, payload).as_ref())?;
        file.persist(self.path(key))?;
        Ok(())
    }

    fn path(&self, key: &str) -> PathBuf {
        self.directory.join(hex::encode(digest::digest(&SHA256, key.as_bytes())))
    }
}

/// Removes what has expired, and then the oldest entries until the rest fit. It creates nothing.
pub(crate) fn tidy() {
    let directories = Section::ALL.into_iter().filter_map(Section::directory).filter(|path| is_private(path));
    let files = directories.filter_map(|directory| fs::read_dir(directory).ok()).flatten().flatten();
    let mut entries: Vec<_> = files.filter_map(|file| Entry::at(file.path())).collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.written));

    let mut bytes_so_far = 0_u64;
    for entry in entries {
        let has_expired = entry.has_expired();
        if !has_expired {
            bytes_so_far = bytes_so_far.saturating_add(entry.bytes);
        }
        if has_expired || bytes_so_far > MOST_BYTES {
            let _ = fs::remove_file(entry.path);
        }
    }
}

/// A file that isoprof wrote.
struct Entry {
    path: PathBuf,
    written: SystemTime,
    lifetime: Duration,
    bytes: u64,
}

impl Entry {
    /// `None` for anything but a regular file of this user's with a name that isoprof gives.
    fn at(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let is_hash = name.len() == 2 * SHA256_OUTPUT_LEN && name.bytes().all(|it| b"0123456789abcdef".contains(&it));
        let lifetime = if is_hash {
            LIFETIME
        } else if name.starts_with(UNFINISHED) {
            DAY
        } else {
            return None;
        };
        let file = fs::symlink_metadata(&path).ok().filter(|file| file.is_file() && is_ours(file))?;
        Some(Self { path, written: file.modified().ok()?, lifetime, bytes: file.len().next_multiple_of(BLOCK_BYTES) })
    }

    fn has_expired(&self) -> bool {
        match self.written.elapsed() {
            Ok(age) => age > self.lifetime,
            // What was written under a clock that ran far ahead would otherwise stay for as long.
            Err(in_future) => in_future.duration() > DAY,
        }
    }
}

fn is_ours(file: &Metadata) -> bool {
    file.uid() == geteuid().as_raw()
}

/// Whether a section and the directory above it are real directories that only this user can write to.
fn is_private(section: &Path) -> bool {
    let is_closed = |it: Metadata| it.is_dir() && is_ours(&it) && it.mode() & OTHERS_MAY_WRITE == 0;
    section.ancestors().take(2).all(|path| fs::symlink_metadata(path).is_ok_and(is_closed))
}

fn checksum(key: &str, payload: &[u8]) -> digest::Digest {
    let mut context = Context::new(&SHA256);
    context.update(key.as_bytes());
    context.update(payload);
    context.finish()
}
