//! Writes an image of what a service used. Its [`contents`] are read from the parcel again into a [`stage`], become one
//! [`layer`] in a [`layout`], and go to their [`destination`] only once they have been proven.

mod contents;
mod databases;
pub(super) mod destination;
mod kept;
mod languages;
mod layer;
mod layout;
mod stage;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::analyze::needed::ProcessConfig;
use super::opened::Opened;
use super::unpack::{self, Target, plan::Plan};
use super::used::selection::Observation;
use crate::Watch;
use contents::Contents;
pub(super) use databases::Remaining;
use stage::Stage;

/// What to write, and where.
pub(crate) struct SlimOrder<'a> {
    pub observation: &'a Observation,
    pub keep: &'a [String],
    /// It becomes the layout, and must not exist.
    pub dir: &'a Path,
    /// A private directory for the work.
    pub scratch: &'a Path,
}

/// Fails as [`write`] would for a path in `keep`.
pub(super) fn check_keep(opened: &Opened, keep: &[String], watch: &dyn Watch) -> Result<()> {
    let tree = opened.tree(watch)?.context("its files were not read")?;
    kept::select(&tree, &process_of(opened), keep).map(drop)
}

pub(super) fn write(opened: &Opened, order: &SlimOrder, watch: &dyn Watch) -> Result<Remaining> {
    let process = &process_of(opened);
    let configuration = match opened {
        Opened::Image(open) => Some(&open.image.configuration[..]),
        _ => None,
    };
    let tree = opened.tree(watch)?.context("its files were not read")?;
    let Contents { selection, rewritten, remaining } = Contents::of(&tree, order.observation, process, order.keep)?;
    let plan = Plan::of(&tree, |node| selection.contains(node))?;
    plan.demand.check(order.scratch)?;

    let dir = &order.scratch.join("slim-files");
    fs::create_dir(dir)?;
    let stage = Stage::new(dir, &plan);
    let target = Target { dir, scratch: order.scratch, name: "writing the slim image", watch };
    unpack::write_files(opened, &plan, &stage, &target)?;
    let members = stage.finish(rewritten);
    layout::write(order.dir, &members, configuration, watch)?;
    Ok(remaining)
}

fn process_of(opened: &Opened) -> ProcessConfig {
    match opened {
        Opened::Image(open) => open.image.process.clone(),
        _ => ProcessConfig::default(),
    }
}
