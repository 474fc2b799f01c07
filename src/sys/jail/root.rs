//! The private root directory of a throwaway jail.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::dataset::Dataset;
use super::dirs::make_dir;
use super::mount::{self, Access};
use super::place::Place;
use super::{base, etc, host_files, tool};
use crate::Watch;
use crate::sys::scratch::RunDir;

/// How to build a root. The default is a directory with the host's base system mounted in it, read-only.
#[derive(Default)]
pub(crate) struct Layout<'a> {
    /// `DATASET[@SNAPSHOT]`: the root is a dataset, filled from the base system or cloned from the snapshot.
    pub zfs: Option<&'a str>,
    /// The jail reaches the root through nullfs.
    pub on_nullfs: bool,
    /// /etc/rc will run in it, so it must hold no program or configuration of a clone's owner where /etc/rc looks.
    pub boots: bool,
    /// The host's files are mounted in it, under their own names. Never with `boots`: /etc/rc empties /tmp.
    pub shows_host_files: bool,
}

/// It lasts until the run's directory is swept.
pub(crate) struct Root {
    pub(super) place: Place,
    /// Where the files are.
    store: PathBuf,
    /// Where the jail finds them.
    path: PathBuf,
    pub dataset: Option<Dataset>,
}

impl Root {
    /// With nothing in it, or as a clone of the snapshot that `zfs` names.
    pub(super) fn empty(run_dir: &RunDir, zfs: Option<&str>, watch: &dyn Watch) -> Result<Self> {
        Self::mounted(run_dir, &Layout { zfs, ..Layout::default() }, watch)
    }

    fn mounted(run_dir: &RunDir, layout: &Layout, watch: &dyn Watch) -> Result<Self> {
        let place = Place::create(run_dir)?;
        let path = make_dir(&place.path, "root")?;
        let store = if layout.on_nullfs { make_dir(&place.path, "real")? } else { path.clone() };
        let mut dataset = None;
        if let Some(given) = layout.zfs {
            let created = Dataset::create(&place, given, watch)?;
            mount::zfs(&created.name, &store)?;
            dataset = Some(created);
        }
        Ok(Self { place, store, path, dataset })
    }

    pub fn build(run_dir: &RunDir, layout: &Layout, watch: &dyn Watch) -> Result<Self> {
        let root = Self::mounted(run_dir, layout, watch)?;
        root.furnish(layout, watch).context("cannot build the jail's root")?;
        if let Some(dataset) = &root.dataset {
            dataset.freeze()?;
        }
        Ok(root)
    }

    fn furnish(&self, layout: &Layout, watch: &dyn Watch) -> Result<()> {
        let shell = self.store.join("bin/sh");
        let has_own_shell = shell.canonicalize().is_ok_and(|real| real == shell);
        // A clone of a whole system keeps its own files, unless it is going to boot.
        let is_a_system = has_own_shell && !layout.boots;
        let is_new_dataset = self.dataset.as_ref().is_some_and(|dataset| dataset.origin.is_none());
        fs::set_permissions(&self.store, Permissions::from_mode(0o755))?;
        for directory in ["dev", "root", &self.place.name] {
            make_dir(&self.store, directory)?;
        }
        let tmp = make_dir(&self.store, "tmp")?;
        fs::set_permissions(tmp, Permissions::from_mode(0o1777))?;
        if is_new_dataset {
            make_dir(&self.store, "usr")?;
            base::copy(&base::PROGRAMS, &self.store, watch)?;
        }
        if !is_a_system {
            etc::furnish(&self.place, &self.store, watch)?;
        }
        if layout.on_nullfs {
            mount::nullfs(&self.store, &self.path, Access::ReadWrite)?;
        }
        if layout.shows_host_files {
            host_files::share(&self.path)?;
        } else if !is_a_system {
            if !is_new_dataset {
                self.share_base(&base::PROGRAMS)?;
            }
            self.share_base(&base::DATA)?;
        }
        mount::devfs(&self.place, &self.path.join("dev"), watch)
    }

    /// Shows those of these directories that the host has.
    pub(super) fn share_base(&self, directories: &[&str]) -> Result<()> {
        for directory in directories {
            let source = Path::new("/").join(directory);
            if source.is_dir() {
                self.share(&source, directory)?;
            }
        }
        Ok(())
    }

    /// The jail's `/`, as the host names it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// An empty directory that is no part of any system: as the host reaches it without nullfs, and as the jail does.
    pub fn work_dir(&self) -> (PathBuf, PathBuf) {
        (self.store.join(&self.place.name), Path::new("/").join(&self.place.name))
    }

    /// Shows a directory or file of the host at `inside`, read-only. No jail may be running on this root.
    pub fn share(&self, source: &Path, inside: &str) -> Result<()> {
        let inside = Path::new(inside.trim_start_matches('/'));
        if source.is_dir() {
            make_dir(&self.path, inside)?;
        } else {
            make_dir(&self.path, inside.parent().unwrap_or(inside))?;
            File::create_new(self.path.join(inside))?;
        }
        mount::nullfs(source, &self.path.join(inside), Access::ReadOnly)
    }

    /// Writes a file at `inside`, in place of whatever is there. No jail may be running on this root.
    pub fn write(&self, inside: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        let inside = Path::new(inside.trim_start_matches('/'));
        make_dir(&self.path, inside.parent().unwrap_or(inside))?;
        let path = self.path.join(inside);
        // A clone may have a link there that leads to a file of the host's.
        if path.symlink_metadata().is_ok() {
            fs::remove_file(&path)?;
        }
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Waits for one of a jail's commands, but not for the daemons that it starts, and returns its output.
    pub fn run(&self, mut command: Command, watch: &dyn Watch) -> Result<String> {
        tool::run(&self.place, &mut command, tool::until_stopped(watch))
    }
}
