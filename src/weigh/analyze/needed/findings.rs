//! What a search has found so far.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::weigh::fs::tree::NodeId;

#[derive(Default)]
pub(super) struct Findings {
    pub reached: HashSet<NodeId>,
    /// Names that lead to nothing.
    pub missing: BTreeSet<String>,
    /// ELF files whose list of libraries could not be read in full.
    pub unclear: BTreeSet<String>,
}

/// The way from a command line to the program that it ends in.
#[derive(Default)]
pub(super) struct Trail {
    /// The paths of the launchers and scripts, and then of that program.
    pub programs: Vec<String>,
    /// Why the way could not be followed to its end. It quotes no argument, since one may be a secret.
    pub doubt: Option<String>,
}

impl Trail {
    pub fn lost(doubt: impl Into<String>) -> Self {
        Self { programs: Vec::new(), doubt: Some(doubt.into()) }
    }

    pub fn preceded_by(mut self, program: String) -> Self {
        self.programs.insert(0, program);
        self
    }
}
