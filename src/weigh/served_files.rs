//! The files of a parcel that is being served, against which a trace of its service is read.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::opened::Opened;
use super::slim::{self, Remaining, SlimOrder};
use super::used::figures;
use super::used::selection::Observation;
use crate::Watch;
use crate::record::Parcel;

pub(crate) struct ServedFiles<'a>(Source<'a>);

enum Source<'a> {
    Unpacked(&'a Opened<'a>),
    /// The root of a jail, in which packages were installed.
    Installed(&'a Path),
}

impl<'a> ServedFiles<'a> {
    pub(in crate::weigh) fn unpacked(opened: &'a Opened<'a>) -> Self {
        Self(Source::Unpacked(opened))
    }

    pub fn installed(dir: &'a Path) -> Self {
        Self(Source::Installed(dir))
    }

    /// Fills in `parcel.used`.
    pub fn note_use(&self, observation: &Observation, parcel: &mut Parcel, watch: &dyn Watch) -> Result<()> {
        match self.0 {
            Source::Unpacked(opened) => {
                let tree = opened.tree(watch)?.context("its files were not read")?;
                figures::of_a_root(&tree, observation, parcel)
            }
            Source::Installed(dir) => figures::of_an_install(dir, observation, parcel, watch),
        }
    }

    /// Fails if a slim image could not have all of `keep`.
    pub fn check_keep(&self, keep: &[String], watch: &dyn Watch) -> Result<()> {
        match self.0 {
            Source::Unpacked(opened) if !keep.is_empty() => slim::check_keep(opened, keep, watch),
            Source::Unpacked(_) | Source::Installed(_) => Ok(()),
        }
    }

    pub fn write_slim(&self, order: &SlimOrder, watch: &dyn Watch) -> Result<Remaining> {
        match self.0 {
            Source::Unpacked(opened) => slim::write(opened, order, watch),
            Source::Installed(_) => bail!("packages run only on the host's base system"),
        }
    }
}
