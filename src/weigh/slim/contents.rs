//! What goes into a slim image: what was used, what is to be kept, and what tells of the packages that remain.

use anyhow::Result;

use super::databases::{self, Remaining, Rewritten};
use super::{kept, languages};
use crate::sys::trace::touches::Reach;
use crate::weigh::analyze::needed::ProcessConfig;
use crate::weigh::fs::tree::Tree;
use crate::weigh::used::selection::{Observation, Selection};

pub(super) struct Contents<'t> {
    pub selection: Selection<'t>,
    pub rewritten: Rewritten,
    pub remaining: Remaining,
}

impl<'t> Contents<'t> {
    pub fn of(tree: &'t Tree<'t>, observation: &Observation, process: &ProcessConfig, keep: &[String]) -> Result<Self> {
        let mut selection = Selection::observed(tree, observation)?;
        selection.add_what_mounts_hid(observation);
        let kept = kept::select(tree, process, keep)?;
        selection.extend(&kept);
        // A runtime gives a new volume the owner of the directory that it covers.
        for volume in &process.volumes {
            selection.add(volume.as_bytes(), Reach::Target);
        }
        languages::add_manifests(&mut selection)?;
        let (rewritten, remaining) = databases::add(&mut selection, &kept)?;
        tree.check_effort()?;
        Ok(Self { selection, rewritten, remaining })
    }
}
