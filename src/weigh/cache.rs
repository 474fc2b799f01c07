//! A private store of things that are slow to get. It can only save time: any fault in it is a miss.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;

use ring::digest::{self, Context, SHA256, SHA256_OUTPUT_LEN};

const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) struct Cache {
    directory: PathBuf,
    tidied: Once,
}

impl Cache {
    /// One shelf of the user's cache, or `None` if there is no place for it that is this user's alone.
    pub(crate) fn open(shelf: &str) -> Option<Self> {
        let directory = dirs::cache_dir()?.join("isoprof").join(shelf);
        // Under sudo the home may be another user's, who could plant entries and could not remove ours.
        let nearest = directory.ancestors().find_map(|path| fs::metadata(path).ok())?;
        let user = nix::unistd::geteuid().as_raw();
        let shared_scratch = nearest.mode() & 0o1000 != 0;
        if nearest.uid() != user && !shared_scratch {
            return None;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
        let private = |path| fs::symlink_metadata(path).is_ok_and(|it| it.uid() == user && it.mode() & 0o022 == 0);
        directory.ancestors().take(2).all(private).then_some(Self { directory, tidied: Once::new() })
    }

    /// What was stored under `key`, unless it is damaged. A key is any text.
    pub(crate) fn load(&self, key: &str) -> Option<Vec<u8>> {
        let mut payload = fs::read(self.path(key)).ok()?;
        let stored = payload.split_off(payload.len().checked_sub(SHA256_OUTPUT_LEN)?);
        (checksum(key, &payload).as_ref() == stored).then_some(payload)
    }

    /// Replaces the entry in one step, so that concurrent runs see all of it or none.
    pub(crate) fn store(&self, key: &str, payload: &[u8]) {
        self.tidied.call_once(|| self.remove_old_entries());
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            file.write_all(payload)?;
            file.write_all(checksum(key, payload).as_ref())?;
            file.persist(self.path(key))?;
            Ok(())
        };
        // A full or read-only disk costs the next run some time, and this one nothing.
        let _ = write();
    }

    /// Keeps the shelf from growing for ever, and clears what a killed run left half written.
    fn remove_old_entries(&self) {
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > LIFETIME) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    fn path(&self, key: &str) -> PathBuf {
        self.directory.join(hex::encode(digest::digest(&SHA256, key.as_bytes())))
    }
}

fn checksum(key: &str, payload: &[u8]) -> digest::Digest {
    let mut context = Context::new(&SHA256);
    context.update(key.as_bytes());
    context.update(payload);
    context.finish()
}
