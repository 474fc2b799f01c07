//! A run's private directory, which also tells `isoprof clean` whether the run is alive.
//!
//! The run holds a lock on the directory. Whatever it makes elsewhere (a cgroup, a container, a jail) carries the
//! directory's name and is noted in the directory first, so a killed run can be undone from the directory alone.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const PREFIX: &str = "isoprof-";
const RANDOM_LETTERS: usize = 10;
/// Tells our directories from a user's of a like name.
const MARKER: &str = "made-by-isoprof";

/// Begins the name of each link to a directory that the run made elsewhere.
const ANNEX: &str = "annex-";

/// A locked directory that only its user can enter. It stays until [`RunDir::remove`].
pub(crate) struct RunDir {
    path: PathBuf,
    _lock: File,
}

impl RunDir {
    pub(crate) fn create() -> Result<Self> {
        let parent = parent();
        Self::create_in(&parent).with_context(|| {
            format!("cannot make a scratch directory in {}; set TMPDIR to a writable directory", parent.display())
        })
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        let parent = parent.canonicalize()?;
        loop {
            let path = parent.join(format!("{PREFIX}{}", random_name(RANDOM_LETTERS)));
            DirBuilder::new().mode(0o700).create(&path)?;
            // `clean` may take an empty directory in the instant before it is locked.
            let Some(dir) = Self::lock(&path)? else { continue };
            if let Err(error) = File::create(dir.marker()) {
                fs::remove_dir(&path)?;
                return Err(error);
            }
            return Ok(dir);
        }
    }

    /// `None` when the directory is gone or somebody else holds it.
    fn lock(path: &Path) -> io::Result<Option<Self>> {
        let opened = File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(path);
        let lock = match opened {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        match lock.try_lock() {
            Ok(()) => Ok(path.exists().then(|| Self { path: path.to_owned(), _lock: lock })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }

    /// The directories of this user's runs that are no longer alive, now locked by the caller.
    pub(crate) fn abandoned() -> Result<Vec<Self>> {
        let parent = parent();
        let entries = parent.canonicalize().and_then(fs::read_dir);
        let mut found = Vec::new();
        for entry in entries.with_context(|| format!("cannot list {}", parent.display()))? {
            let entry = entry?;
            if is_ours(&entry) {
                found.extend(Self::lock(&entry.path())?);
            }
        }
        Ok(found)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// `isoprof-` and ten random letters: the name of all that this run makes.
    pub(crate) fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).expect("the name is ASCII")
    }

    /// A name for one more thing of this run's.
    pub(crate) fn fresh_name(&self) -> String {
        format!("{}-{}", self.name(), random_name(RANDOM_LETTERS))
    }

    /// Where a parcel that is served has its root, and each instance its directory.
    pub(crate) fn served(&self) -> PathBuf {
        self.path.join("served")
    }

    /// A file that exists for as long as the directory does.
    pub(crate) fn marker(&self) -> PathBuf {
        self.path.join(MARKER)
    }

    /// Makes a private directory in `parent`, for work that must be on that file system. It goes when this one does.
    pub(crate) fn annex(&self, parent: &Path) -> io::Result<PathBuf> {
        let name = self.fresh_name();
        let path = parent.join(&name);
        let note = self.path.join(format!("{ANNEX}{name}"));
        std::os::unix::fs::symlink(&path, &note)?;
        if let Err(error) = DirBuilder::new().mode(0o700).create(&path) {
            fs::remove_file(note)?;
            return Err(error);
        }
        Ok(path)
    }

    /// The directories that the run made elsewhere, and that are still there.
    pub(crate) fn annexes(&self) -> io::Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(ANNEX.as_bytes()) {
                found.push(fs::read_link(entry.path())?);
            }
        }
        found.retain(|path| fs::symlink_metadata(path).is_ok_and(is_private_dir));
        Ok(found)
    }

    pub(crate) fn remove(self) -> Result<()> {
        for annex in self.annexes()? {
            remove_tree(&annex)?;
        }
        // The marker goes last, so that a run killed here is still recognised.
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                remove_tree(&entry.path())?;
            } else if entry.file_name() != MARKER {
                fs::remove_file(entry.path())?;
            }
        }
        remove_tree(&self.path)
    }
}

/// Where runs keep their directories.
pub(crate) fn parent() -> PathBuf {
    let dir = std::env::temp_dir();
    if dir.as_os_str().is_empty() { "/tmp".into() } else { dir }
}

fn is_ours(entry: &fs::DirEntry) -> bool {
    let has_our_name = entry.file_name().to_str().is_some_and(is_name_of_a_run);
    if !has_our_name || !entry.metadata().is_ok_and(is_private_dir) {
        return false;
    }
    let is_marked = entry.path().join(MARKER).exists();
    // A run may be killed before it has written its marker.
    let is_empty = fs::read_dir(entry.path()).is_ok_and(|mut entries| entries.next().is_none());
    is_marked || is_empty
}

fn is_name_of_a_run(name: &str) -> bool {
    let Some(letters) = name.strip_prefix(PREFIX) else { return false };
    letters.len() == RANDOM_LETTERS && letters.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// Whether [`RunDir::annex`] gives names like this one.
pub(crate) fn is_name_of_an_annex(name: &str) -> bool {
    let Some((run, letters)) = name.rsplit_once('-') else { return false };
    is_name_of_a_run(run) && is_name_of_a_run(&format!("{PREFIX}{letters}"))
}

fn is_private_dir(meta: fs::Metadata) -> bool {
    meta.is_dir() && meta.uid() == nix::unistd::geteuid().as_raw() && meta.mode() & 0o777 == 0o700
}

pub(crate) fn random_name(letters: usize) -> String {
    std::iter::repeat_with(fastrand::lowercase).take(letters).collect()
}

/// Removes a directory of ours, but refuses while anything is mounted on or in it.
pub(crate) fn remove_tree(path: &Path) -> Result<()> {
    super::removal::remove(path).with_context(|| format!("cannot remove {}", path.display()))
}
