//! A container's root, put together from the host's own directories.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::fence::backend::context::Context;
use crate::fence::backend::job::Files;

/// What the worker and `spawn` need in order to start.
const SYSTEM: [&str; 8] = ["usr", "bin", "sbin", "lib", "lib32", "lib64", "nix", "gnu"];
const LOADER_CACHE: &str = "/etc/ld.so.cache";
/// Every runtime makes these itself.
const VIRTUAL: [&str; 4] = ["proc", "sys", "dev", "run"];

/// The directory of the container's own root in which the probes work.
pub const PROBES_DIR: &str = "isoprof-probes";

/// A path of the host's, shown at the same path inside.
pub struct Bind {
    pub path: PathBuf,
    pub writable: bool,
}

pub struct Root {
    pub binds: Vec<Bind>,
    /// Each as its path and its target, such as /bin and usr/bin.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Root {
    pub fn plan(context: &Context) -> Result<Self> {
        let files = context.job.files;
        let mut root = Self { binds: Vec::new(), links: Vec::new() };
        for entry in fs::read_dir("/")? {
            root.add_top_level(&entry?, files)?;
        }
        match files {
            Files::Host => root.show(&std::env::current_dir()?, true),
            // Without it, every program that starts inside would search for its libraries.
            Files::Own if Path::new(LOADER_CACHE).is_file() => {
                root.binds.push(Bind { path: LOADER_CACHE.into(), writable: false });
            }
            Files::Own => {}
        }
        let work = context.work_root();
        DirBuilder::new().recursive(true).mode(0o700).create(&work)?;
        root.show(&work, true);
        root.show(context.program, false);
        Ok(root)
    }

    fn add_top_level(&mut self, entry: &fs::DirEntry, files: Files) -> Result<()> {
        let name = entry.file_name();
        let is_among = |names: &[&str]| names.iter().any(|listed| name == *listed);
        let is_wanted = match files {
            Files::Host => !is_among(&VIRTUAL),
            Files::Own => is_among(&SYSTEM),
        };
        if !is_wanted {
            return Ok(());
        }
        let path = entry.path();
        let kind = entry.file_type()?;
        let is_hidden = name.as_encoded_bytes().starts_with(b".");
        if kind.is_symlink() {
            let target = fs::read_link(&path)?;
            self.links.push((path, target));
        } else if kind.is_dir() || (kind.is_file() && !is_hidden) {
            // A runtime would make its own files in a writable /etc, and they would stay on the host.
            self.binds.push(Bind { path, writable: files == Files::Host && name != "etc" });
        }
        Ok(())
    }

    /// Adds a bind for `path`, unless another already shows it with that access.
    pub fn show(&mut self, path: &Path, writable: bool) {
        let shows_it = |bind: &Bind| path.starts_with(&bind.path) && (bind.writable || !writable);
        let is_shown = self.binds.iter().any(shows_it);
        let is_off_limits = path.parent().is_none() || path.starts_with("/etc");
        if !is_shown && !is_off_limits {
            self.binds.push(Bind { path: path.to_owned(), writable });
        }
    }

    /// Makes a directory for a runtime to mount the binds in.
    pub fn lay_out(&self, context: &Context) -> Result<PathBuf> {
        let dir = context.run_dir.path().join(context.run_dir.fresh_name());
        fs::create_dir(&dir)?;
        fs::set_permissions(&dir, Permissions::from_mode(0o755))?;
        // The worker may be any user.
        fs::create_dir(dir.join(PROBES_DIR))?;
        fs::set_permissions(dir.join(PROBES_DIR), Permissions::from_mode(0o777))?;
        for (path, target) in &self.links {
            symlink(target, dir.join(path.strip_prefix("/")?))?;
        }
        Ok(dir)
    }
}

/// Where the timed work has its files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FilesOn {
    /// The container's own writable root, where a program's files are unless it is given a volume.
    OwnRoot,
    /// A bind mount, in a runtime that has no overlay to go through.
    PlainDirectory,
    /// A bind mount, since the host's worker could not be given the storage that the container's root is on.
    Volume,
    /// The bind mounts that show a command the host's files.
    Host,
    /// The root of a parcel that is served.
    Parcel,
    /// The built-in server has none.
    Nowhere,
}

impl FilesOn {
    /// `self` for probes. A command must find the host's files.
    pub fn unless_a_command(self, context: &Context) -> Self {
        if context.job.files == Files::Host { Self::Host } else { self }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::OwnRoot => "files are in the container's own writable root",
            Self::PlainDirectory => "files are in a plain directory: it has no overlay, which an engine would add",
            Self::Volume => "files are on a volume, so the cost of its overlay is left out",
            Self::Host => "files are the host's, on bind mounts as in a volume, and not on an overlay",
            Self::Parcel => "files are the parcel's, under a writable overlay",
            Self::Nowhere => "the service uses no files",
        }
    }
}
