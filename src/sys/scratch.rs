//! A run's private directory, which also tells `isoprof clean` whether the run is alive.
//!
//! The run holds a lock on the directory. Whatever it makes elsewhere (a cgroup, a container, a jail) carries the
//! directory's name and is noted in the directory first, so a killed run can be undone from the directory alone.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

const PREFIX: &str = "isoprof-";
const RANDOM_LETTERS: usize = 10;
/// Tells our directories from a user's of a like name.
const MARKER: &str = "made-by-isoprof";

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
        let lock = match File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(path) {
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
    #[cfg_attr(target_os = "macos", allow(dead_code, reason = "no fence there has a name"))]
    pub(crate) fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).expect("the name is ASCII")
    }

    /// A name for one more thing of this run's.
    #[cfg_attr(target_os = "macos", allow(dead_code, reason = "no fence there has a name"))]
    pub(crate) fn fresh_name(&self) -> String {
        format!("{}-{}", self.name(), random_name(RANDOM_LETTERS))
    }

    /// A file that exists for as long as the directory does.
    pub(crate) fn marker(&self) -> PathBuf {
        self.path.join(MARKER)
    }

    pub(crate) fn remove(self) -> Result<()> {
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
    Some(std::env::temp_dir()).filter(|dir| !dir.as_os_str().is_empty()).unwrap_or_else(|| "/tmp".into())
}

fn is_ours(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let random = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    let named = random.is_some_and(|r| r.len() == RANDOM_LETTERS && r.bytes().all(|byte| byte.is_ascii_lowercase()));
    let private = |meta: fs::Metadata| {
        meta.is_dir() && meta.uid() == nix::unistd::geteuid().as_raw() && meta.mode() & 0o777 == 0o700
    };
    let empty = || fs::read_dir(entry.path()).is_ok_and(|mut entries| entries.next().is_none());
    named && entry.metadata().is_ok_and(private) && (entry.path().join(MARKER).exists() || empty())
}

pub(crate) fn random_name(letters: usize) -> String {
    std::iter::repeat_with(fastrand::lowercase).take(letters).collect()
}

/// Removes a directory of ours, but refuses while anything is mounted on or in it.
pub(crate) fn remove_tree(path: &Path) -> Result<()> {
    let context = || format!("cannot remove {}", path.display());
    let device = fs::metadata(path.parent().unwrap_or(path)).with_context(context)?.dev();
    let mut walk = WalkDir::new(path).follow_root_links(false).same_file_system(true).into_iter();
    // An unreadable directory is opened up below, and then the walk starts again.
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let Some(meta) = fs::symlink_metadata(entry.path()).ok().filter(fs::Metadata::is_dir) else { continue };
        ensure!(meta.dev() == device, "{}: {} is still mounted", context(), entry.path().display());
        // overlayfs leaves a directory of mode 0, which even its owner cannot list.
        if meta.mode() & 0o700 != 0o700 && !nix::unistd::geteuid().is_root() {
            fs::set_permissions(entry.path(), Permissions::from_mode(0o700)).with_context(context)?;
            walk = WalkDir::new(path).follow_root_links(false).same_file_system(true).into_iter();
        }
    }
    fs::remove_dir_all(path).with_context(context)
}
