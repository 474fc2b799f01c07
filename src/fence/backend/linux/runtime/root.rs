//! A container's root, put together from the host's own directories.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::fence::backend::fence::{Context, Launch};
use crate::fence::wire::refusal::Refusal;
use crate::record::FenceShape;

/// What the worker and `spawn` need in order to start.
const SYSTEM: [&str; 8] = ["usr", "bin", "sbin", "lib", "lib32", "lib64", "nix", "gnu"];
const LOADER_CACHE: &str = "/etc/ld.so.cache";
/// Every runtime makes these itself.
const VIRTUAL: [&str; 4] = ["proc", "sys", "dev", "run"];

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
        let everything = context.times_a_command();
        let mut root = Self { binds: Vec::new(), links: Vec::new() };
        for entry in fs::read_dir("/")? {
            let entry = entry?;
            let (path, kind, name) = (entry.path(), entry.file_type()?, entry.file_name());
            let listed = |names: &[&str]| names.iter().any(|listed| name == *listed);
            if if everything { listed(&VIRTUAL) } else { !listed(&SYSTEM) } {
                continue;
            } else if kind.is_symlink() {
                root.links.push((path.clone(), fs::read_link(path)?));
            } else if kind.is_dir() || kind.is_file() && !name.as_encoded_bytes().starts_with(b".") {
                // A runtime would make its own files in a writable /etc, and they would stay on the host.
                root.binds.push(Bind { path, writable: everything && name != "etc" });
            }
        }
        let work = Launch::plain(context).work_root;
        DirBuilder::new().recursive(true).mode(0o700).create(&work)?;
        if everything {
            root.show(&std::env::current_dir()?, true);
        }
        // Without it, every program that starts inside would search for its libraries.
        if !everything && Path::new(LOADER_CACHE).is_file() {
            root.binds.push(Bind { path: LOADER_CACHE.into(), writable: false });
        }
        root.show(&work, true);
        root.show(context.program, false);
        Ok(root)
    }

    fn show(&mut self, path: &Path, writable: bool) {
        let shown = self.binds.iter().any(|bind| path.starts_with(&bind.path) && (bind.writable || !writable));
        if !shown && path.parent().is_some() && !path.starts_with("/etc") {
            self.binds.push(Bind { path: path.to_owned(), writable });
        }
    }

    /// Makes a directory for a runtime to mount the binds in.
    pub fn lay_out(&self, context: &Context) -> Result<PathBuf> {
        let dir = context.run_dir.path().join(context.run_dir.fresh_name());
        fs::create_dir(&dir)?;
        for (path, target) in &self.links {
            symlink(target, dir.join(path.strip_prefix("/")?))?;
        }
        Ok(dir)
    }

    /// The binds as Docker and Podman take them.
    pub fn mount_options(&self) -> Result<Vec<String>, Refusal> {
        let option = |Bind { path, writable }: &Bind| match path.to_str() {
            Some(path) if !path.contains([',', '"', '\n']) => {
                Ok(format!("--mount=type=bind,source={path},target={path}{}", if *writable { "" } else { ",readonly" }))
            }
            _ => Err(Refusal::unavailable(
                format!("the path {} cannot be written as a mount option", path.display()),
                "keep isoprof and TMPDIR at paths without commas or quotes",
            )),
        };
        self.binds.iter().map(option).collect()
    }

    pub fn describe(context: &Context, shape: &mut FenceShape) {
        let files = if context.times_a_command() {
            "the host's, on bind mounts; /etc is read-only, and /dev, /proc, /run and /sys are the container's own"
        } else {
            "the probes' file is on a bind mount, as in a volume; the overlayfs fence shows what an image layer adds"
        };
        shape.set("files", files);
    }
}
