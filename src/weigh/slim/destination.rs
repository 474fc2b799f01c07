//! The directory that `--slim` names. It is new or empty, or holds an earlier slim image and nothing else.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};
use walkdir::{DirEntry, WalkDir};

use super::layout::{self, BLOBS, INDEX, VERSION};
use crate::sys::scratch::{self, RunDir};

pub(crate) struct Destination {
    /// It passes through no symlink.
    path: PathBuf,
}

/// A place on the destination's file system, in which an image waits for its proof. It goes with the run's directory.
pub(crate) struct Draft {
    destination: Destination,
    annex: PathBuf,
}

enum Held {
    /// There is no such directory.
    Nothing,
    NoImage,
    /// An earlier slim image, with these blobs.
    Image([String; 3]),
}

impl Destination {
    /// Refuses one that will not work, or that is or lies in one of the `inputs`.
    pub fn check(given: &Path, inputs: &[PathBuf]) -> Result<Self> {
        let check = || {
            let destination = Self { path: real_path(given)? };
            ensure!(destination.path.to_str().is_some(), "its path is not UTF-8");
            let holds_it = |input: &&PathBuf| input.canonicalize().is_ok_and(|it| destination.path.starts_with(it));
            if let Some(input) = inputs.iter().find(holds_it) {
                bail!("the run reads {}; name a directory outside that", input.display());
            }
            destination.held()?;
            let workplace = destination.workplace();
            let may_write = access(workplace, AccessFlags::W_OK | AccessFlags::X_OK).map_err(std::io::Error::from);
            may_write.with_context(|| format!("cannot write in {}", workplace.display()))?;
            Ok(destination)
        };
        check().with_context(|| format!("--slim {}", given.display()))
    }

    pub fn begin(self, run_dir: &RunDir) -> Result<Draft> {
        let annex = run_dir.annex(self.workplace());
        let annex = annex.with_context(|| format!("--slim cannot write in {}", self.workplace().display()))?;
        Ok(Draft { destination: self, annex })
    }

    /// One that exists may be a file system of its own, or the only place that the user may write in.
    fn workplace(&self) -> &Path {
        self.path.parent().filter(|_| !self.path.exists()).unwrap_or(&self.path)
    }

    fn held(&self) -> Result<Held> {
        match self.path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Held::Nothing),
            found => ensure!(found?.is_dir(), "it is not a directory"),
        }
        let blobs = layout::blobs_of_our_own(&self.path);
        let own_files = blobs.iter().flat_map(|blobs| blobs.iter().map(String::as_str).chain([INDEX, VERSION]));
        let own_files: Vec<_> = own_files.map(|file| self.path.join(file)).collect();
        let is_a_draft = |entry: &DirEntry| entry.file_name().to_str().is_some_and(scratch::is_name_of_an_annex);
        for entry in WalkDir::new(&self.path).min_depth(1).into_iter().filter_entry(|entry| !is_a_draft(entry)) {
            let entry = entry?;
            let is_ours = !entry.path_is_symlink() && own_files.iter().any(|file| file.starts_with(entry.path()));
            let name = entry.path().strip_prefix(&self.path)?.display();
            ensure!(is_ours, "it holds {name}, which is no part of an image as --slim wrote it; name a new directory");
        }
        Ok(blobs.map_or(Held::NoImage, Held::Image))
    }
}

impl Draft {
    /// Where the image is to be written. It does not exist yet.
    pub fn layout(&self) -> PathBuf {
        self.annex.join("layout")
    }

    pub fn destination(&self) -> &Path {
        &self.destination.path
    }

    pub fn would_replace_an_image(&self) -> Result<bool> {
        Ok(matches!(self.destination.held()?, Held::Image(_)))
    }

    /// Moves the image to the destination. An earlier one stays whole until the one step that replaces its index.
    pub fn publish(&self) -> Result<()> {
        let (from, to) = (self.layout(), self.destination());
        if let Held::Nothing = self.destination.held()? {
            return Ok(fs::rename(from, to)?);
        }
        let lock = File::open(to)?;
        ensure!(!matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)), "another run is writing there");
        let earlier = match self.destination.held()? {
            Held::Image(blobs) => blobs.to_vec(),
            Held::Nothing | Held::NoImage => Vec::new(),
        };
        let blobs = layout::blobs_of_our_own(&from).context("the image has gone")?;
        fs::create_dir_all(to.join(BLOBS))?;
        for file in blobs.iter().map(String::as_str).chain([VERSION, INDEX]) {
            fs::rename(from.join(file), to.join(file))?;
        }
        for blob in earlier.iter().filter(|blob| !blobs.contains(blob)).map(|blob| to.join(blob)) {
            if blob.exists() {
                fs::remove_file(blob)?;
            }
        }
        Ok(())
    }
}

fn real_path(given: &Path) -> Result<PathBuf> {
    ensure!(!given.as_os_str().is_empty(), "it names no directory");
    if given.symlink_metadata().is_ok() {
        return given.canonicalize().context("it is a symlink that leads nowhere");
    }
    let given = std::path::absolute(given)?;
    let (parent, name) = given.parent().zip(given.file_name()).context("it names no directory")?;
    let parent = parent.canonicalize().with_context(|| format!("cannot find {}", parent.display()))?;
    Ok(parent.join(name))
}
