//! A root that no jail runs on, and the fresh copies of it that a service's instances get.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::dataset::Dataset;
use super::dirs::{make_dir, resolve};
use super::mount::{self, Access};
use super::root::Root;
use super::{base, sweep};
use crate::Watch;
use crate::sys::room::LARGER_TMPDIR;
use crate::sys::scratch::RunDir;
use crate::sys::tree_copy;

pub(crate) struct Golden {
    pub dir: PathBuf,
    /// A snapshot of it, where it is a dataset.
    pub snapshot: Option<String>,
    /// Where it has an empty directory of the base system, the host's belongs.
    pub needs_base: bool,
}

impl Root {
    /// Freezes it as it now is. No jail may be running on it.
    pub fn into_golden(self) -> Result<Golden> {
        let mut mounts = mount::list()?;
        mounts.retain(|mount| mount.path.starts_with(self.path()) && mount.path != self.path());
        mounts.iter().rev().try_for_each(|mount| mount.remove())?;
        let snapshot = self.dataset.as_ref().map(Dataset::freeze_again).transpose()?;
        Ok(Golden { dir: self.path().to_owned(), snapshot, needs_base: true })
    }

    /// Copies `dir` to a new child of the dataset that `zfs` names.
    pub fn golden_copy(run_dir: &RunDir, dir: &Path, zfs: &str, watch: &dyn Watch) -> Result<Golden> {
        ensure!(!zfs.contains('@'), "an image brings its own files, so --zfs takes a dataset and no snapshot");
        let root = Self::empty(run_dir, Some(zfs), watch)?;
        tree_copy::copy(dir, root.path(), "give --zfs a dataset with more room", watch)?;
        Ok(Golden { needs_base: false, ..root.into_golden()? })
    }

    pub fn from_golden(run_dir: &RunDir, golden: &Golden, watch: &dyn Watch) -> Result<Self> {
        let root = Self::empty(run_dir, golden.snapshot.as_deref(), watch)?;
        if golden.snapshot.is_none() {
            tree_copy::copy(&golden.dir, root.path(), LARGER_TMPDIR, watch)?;
        }
        if golden.needs_base {
            let is_empty = |dir: &&str| fs::read_dir(root.path().join(dir)).is_ok_and(|mut it| it.next().is_none());
            root.share_base(&Vec::from_iter(base::PROGRAMS.into_iter().chain(base::DATA).filter(is_empty)))?;
        }
        mount::devfs(&root.place, &make_dir(root.path(), "dev")?, watch)?;
        Ok(root)
    }

    /// Makes the directory to which `inside` leads, unless something is there. No jail may be running.
    pub fn provide_dir(&self, inside: &Path) -> Result<()> {
        let real = resolve(self.path(), inside)?;
        if self.path().join(&real).symlink_metadata().is_err() {
            make_dir(self.path(), real)?;
        }
        Ok(())
    }

    /// Shows a directory or file of the host's where `inside` leads. No jail may be running.
    pub fn mount(&self, source: &Path, inside: &Path, writable: bool) -> Result<()> {
        let real = resolve(self.path(), inside)?;
        let mounts = mount::list()?;
        let target = self.path().join(&real);
        // Making room for it would change the host's files.
        let is_nested = mounts
            .iter()
            .any(|it| it.path != self.path() && it.path.starts_with(self.path()) && target.starts_with(&it.path));
        ensure!(!is_nested && target != self.path(), "nothing can be mounted at {}", inside.display());
        let covered = target.symlink_metadata().ok();
        ensure!(
            covered.as_ref().is_none_or(|covered| covered.is_dir() == source.is_dir()),
            "cannot mount {} at {}, since only one of them is a directory",
            source.display(),
            inside.display()
        );
        if source.is_dir() {
            make_dir(self.path(), real)?;
        } else {
            make_dir(self.path(), real.parent().unwrap_or(&real))?;
            // The kernel mounts only on a regular file that has one name.
            if covered.is_some() {
                fs::remove_file(&target)?;
            }
            fs::File::create_new(&target)?;
        }
        mount::nullfs(source, &target, if writable { Access::ReadWrite } else { Access::ReadOnly })
    }

    pub fn remove(self, watch: &dyn Watch) -> Result<()> {
        sweep::remove_place(&self.place, watch)
    }
}
