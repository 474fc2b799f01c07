//! The surroundings in which a command runs: its variables and its working directory.

use std::io;

use foldhash::HashMap;

use super::process_config::ProcessConfig;
use crate::weigh::analyze::executables::is_executable;
use crate::weigh::fs::tree::{NodeId, Tree};
use crate::weigh::io::limits::{self, Allowance};
use crate::weigh::io::path;

/// Docker's and Podman's, for an image that sets none.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Scripts mostly add to these, so the old value is a better guess than none.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];
/// Roughly what a word or a variable costs beyond its text.
pub(super) const WORD_OVERHEAD: usize = 64;

/// One word of a command line.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Word {
    Known(String),
    /// Only running something would tell.
    Unknown,
}

impl Word {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Known(text) => Some(text),
            Self::Unknown => None,
        }
    }

    /// What handling it draws from [`limits::START_UP`].
    pub fn cost(&self) -> u64 {
        (WORD_OVERHEAD + self.text().map_or(0, str::len)) as u64
    }
}

impl<T: AsRef<str>> From<T> for Word {
    fn from(text: T) -> Self {
        Self::Known(text.as_ref().to_owned())
    }
}

pub(super) struct Context {
    variables: HashMap<String, Word>,
    directory: String,
    /// False once something that was not followed may have changed the directory, the search path or the arguments.
    pub is_certain: bool,
}

impl Context {
    pub fn at_start(process: &ProcessConfig) -> Self {
        let pairs = process.environment.iter().filter_map(|pair| pair.split_once('='));
        let mut variables: HashMap<_, _> = pairs.map(|(name, value)| (name.to_owned(), value.into())).collect();
        variables.entry("PATH".to_owned()).or_insert(DEFAULT_PATH.into());
        Self { variables, directory: process.directory.clone(), is_certain: true }
    }

    /// A copy for a child process to change.
    pub fn fork(&self, budget: &Allowance) -> io::Result<Self> {
        let variable_bytes: u64 = self.variables.iter().map(|(name, value)| name.len() as u64 + value.cost()).sum();
        budget.draw(variable_bytes + self.directory.len() as u64)?;
        Ok(Self { variables: self.variables.clone(), directory: self.directory.clone(), is_certain: self.is_certain })
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.text()
    }

    pub fn set(&mut self, name: &str, value: Word) {
        if value == Word::Unknown && SEARCH_PATHS.contains(&name) {
            self.is_certain = false;
        } else {
            self.variables.insert(name.to_owned(), value);
        }
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(name);
    }

    pub fn unset_all(&mut self) {
        self.variables.clear();
    }

    pub fn change_directory(&mut self, to: &Word) {
        let joined = to.text().map(|to| path::join(self.directory.as_bytes(), to.as_bytes()));
        match joined.filter(|joined| joined.len() as u64 <= limits::PATH.max) {
            Some(joined) => self.directory = path::text(&joined).into_owned(),
            None => self.is_certain = false,
        }
    }

    /// Whether `name`, which was not found, is sure to be absent when the container runs.
    pub fn proves_absent(&self, name: &str) -> bool {
        self.is_certain || name.starts_with('/')
    }

    /// What `path` leads to from the working directory. A loop of symlinks leads nowhere.
    pub fn lookup(&self, tree: &Tree, path: &[u8]) -> Option<NodeId> {
        tree.spend(self.directory.len() + path.len()).ok()?;
        tree.find(&path::join(self.directory.as_bytes(), path)).ok()?
    }

    /// [`Self::lookup`], for a regular file.
    pub fn file(&self, tree: &Tree, path: &str) -> Option<NodeId> {
        self.lookup(tree, path.as_bytes()).filter(|&node| tree.file_id(node).is_some())
    }

    /// The file that `execvp` would run, and the path by which it was found.
    pub fn which(&self, tree: &Tree, name: &str) -> Option<(NodeId, String)> {
        if name.contains('/') || name.len() as u64 > limits::PATH.max {
            return Some((self.file(tree, name)?, name.to_owned()));
        }
        for directory in self.variable("PATH").unwrap_or(DEFAULT_PATH).split(':') {
            tree.check_effort().ok()?;
            let path = match directory {
                "" => name.to_owned(),
                _ => format!("{}/{name}", directory.trim_end_matches('/')),
            };
            let Some(node) = self.file(tree, &path) else { continue };
            if is_executable(tree.file(tree.file_id(node)?).mode) {
                return Some((node, path));
            }
        }
        None
    }
}
