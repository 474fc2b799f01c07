//! What the entrypoint needs, found without running anything. It is a lower bound.

mod elf;
mod excerpts;
mod hints;
mod launch;
mod loader;
mod program;

use std::collections::BTreeSet;
use std::io;

use foldhash::HashSet;

use super::executables::is_executable;
use super::packages::Files;
use super::tree::{FileId, NodeId, Tree};
use super::{limits, path};
use crate::record::{Gap, Needed, Parcel};
use hints::GlibcCache;
pub(super) use launch::Launch;
pub(super) use loader::is_loader_file;
pub(super) use program::Program;

/// More than any real chain of launchers, such as `tini -- gosu app sh -c nginx`.
const HAND_OVERS: usize = 8;
const MISSING_SHOWN: usize = 5;

struct Search<'t> {
    tree: &'t Tree<'t>,
    launch: &'t Launch,
    glibc_cache: &'t GlibcCache<'t>,
    /// Files that are needed, and whose own needs are still to be found.
    pending: Vec<NodeId>,
    started: HashSet<NodeId>,
    reached: HashSet<NodeId>,
    missing: BTreeSet<String>,
    /// ELF files whose list of libraries could not be read in full.
    unclear: BTreeSet<String>,
}

/// Fills in `parcel.needed`, all but its packages, and returns the files in it.
pub(super) fn find(tree: &Tree, launch: &Launch, keep: &[String], parcel: &mut Parcel) -> HashSet<FileId> {
    let cache_file = tree.read(loader::GLIBC_CACHE);
    let glibc_cache = GlibcCache::new(cache_file.as_ref().map(|bytes| bytes.as_deref().unwrap_or_default()));
    let mut search = Search::new(tree, launch, &glibc_cache);
    let roots = search.begin(keep);
    let mut paths = match search.follow().and_then(|()| tree.listed(search.reached.iter().copied())) {
        Ok(paths) => paths,
        Err(error) => {
            parcel.gaps.push(Gap::failed("needed", format!("cannot tell what is needed: {error}")));
            return HashSet::default();
        }
    };
    let missing: Vec<_> = search.missing.into_iter().collect();
    let some_missing = missing[..missing.len().min(MISSING_SHOWN)].join(", ");
    if roots.is_empty() {
        let reason = match missing.is_empty() {
            true => "it names no entrypoint or command; --keep names a program to start from".to_owned(),
            false => format!("there is nothing to start from, since it does not hold {some_missing}"),
        };
        parcel.gaps.push(Gap::absent("needed", reason));
        return HashSet::default();
    }

    parcel.gaps.push(Gap::lower_bound());
    if !missing.is_empty() {
        parcel
            .gaps
            .push(Gap::note("needed", format!("named but not found ({} in all): {some_missing}", missing.len())));
    }
    if let Some(first) = search.unclear.first() {
        let reason = format!("not all libraries of {first} could be read ({} such files)", search.unclear.len());
        parcel.gaps.push(Gap::note("needed", reason));
    }
    let files: HashSet<_> = search.reached.iter().filter_map(|&node| tree.file_id(node)).collect();
    paths.sort();
    let bytes = files.iter().map(|&file| tree.file(file).size).sum();
    parcel.needed = Some(Needed { files: files.len() as u64, bytes, packages: None, roots, paths, missing });
    files
}

impl<'t> Search<'t> {
    fn new(tree: &'t Tree<'t>, launch: &'t Launch, glibc_cache: &'t GlibcCache<'t>) -> Self {
        let (pending, started, reached, missing, unclear) = Default::default();
        Self { tree, launch, glibc_cache, pending, started, reached, missing, unclear }
    }

    /// Starts the entrypoint, the command and the kept paths, and returns those that are there.
    fn begin(&mut self, keep: &[String]) -> Vec<String> {
        let Launch { entrypoint, command, .. } = self.launch;
        let mut roots = self.run([&entrypoint[..], command].concat());
        let runs_command = !entrypoint.is_empty() && roots.iter().any(|root| self.is_wrapper(root));
        if runs_command && command.first().and_then(|program| self.which(program)).is_some() {
            roots.extend(self.run(command.clone()));
        }
        for path in keep.iter().map(|path| path.trim()) {
            let on_path = || self.which(path).map(|(node, _)| node);
            match self.lookup(path.as_bytes()).or_else(on_path) {
                Some(top) => {
                    self.tree.names_under(top).into_iter().for_each(|(node, _)| self.start(node));
                    roots.push(path.to_owned());
                }
                None => self.miss(path),
            }
        }
        let mut seen = HashSet::default();
        roots.retain(|root| seen.insert(root.clone()));
        roots
    }

    /// Whether an entrypoint ends by running the command. To any other, as in `npm install`, it is only arguments.
    fn is_wrapper(&self, path: &str) -> bool {
        let program = self.lookup(path.as_bytes()).and_then(|node| self.tree.program(node).ok()?);
        let in_shell =
            matches!(program.as_deref(), Some(Program::Script(line)) if line.split_whitespace().any(launch::is_shell));
        in_shell || path.ends_with(".sh") || path.contains("entrypoint")
    }

    /// Starts a command line's program and those that it hands over to, and returns their paths.
    fn run(&mut self, mut words: Vec<String>) -> Vec<String> {
        let mut programs = Vec::new();
        while let Some(name) = words.first().filter(|_| programs.len() < HAND_OVERS) {
            let Some((node, found_at)) = self.which(name) else {
                // Further on, a bare word may be built into the shell.
                if programs.is_empty() || name.starts_with('/') {
                    self.miss(name);
                }
                break;
            };
            self.start(node);
            programs.push(found_at);
            words = launch::handed_over(&words).unwrap_or_default();
        }
        programs
    }

    fn follow(&mut self) -> io::Result<()> {
        while let Some(node) = self.pending.pop() {
            self.reach(node, false);
            match self.tree.program(node)?.as_deref() {
                Some(Program::Script(line)) => {
                    self.run(line.split([' ', '\t']).filter(|word| !word.is_empty()).map(str::to_owned).collect());
                }
                Some(Program::Elf(elf)) => loader::load(self, node, elf)?,
                None => {}
            }
        }
        Ok(())
    }

    /// The file that `execvp` would run, and the path by which it was found.
    fn which(&self, name: &str) -> Option<(NodeId, String)> {
        let file_at = |path: String| {
            let node = self.lookup(path.as_bytes())?;
            Some((self.tree.file(self.tree.file_id(node)?).mode, (node, path)))
        };
        if name.contains('/') || name.len() as u64 > limits::PATH.max {
            return file_at(name.to_owned()).map(|(_, found)| found);
        }
        let paths = self.launch.search_path().map(|directory| match directory {
            "" => name.to_owned(),
            _ => format!("{}/{name}", directory.trim_end_matches('/')),
        });
        paths.filter_map(file_at).find(|&(mode, _)| is_executable(mode)).map(|(_, found)| found)
    }

    /// What `path` leads to from the working directory. A loop of symlinks leads nowhere.
    fn lookup(&self, path: &[u8]) -> Option<NodeId> {
        self.tree.spend(self.launch.directory.len() + path.len()).ok()?;
        self.tree.find(&path::join(self.launch.directory.as_bytes(), path)).ok()?
    }

    fn start(&mut self, node: NodeId) {
        if self.started.insert(node) {
            self.pending.push(node);
        }
    }

    fn reach(&mut self, node: NodeId, unclear: bool) {
        self.reached.insert(node);
        if unclear {
            self.unclear.insert(path::text(&self.tree.path(node)).into_owned());
        }
    }

    fn miss(&mut self, name: &str) {
        self.missing.insert(name.to_owned());
    }
}

#[cfg(fuzzing)]
pub(super) fn fuzz(bytes: &[u8]) {
    if let Ok(Some(Program::Script(line))) = Program::read(bytes) {
        launch::handed_over(&line.split('\t').map(str::to_owned).collect::<Vec<_>>());
    }
    for big_endian in [false, true] {
        let machine = elf::Machine { big_endian, ..elf::Machine::default() };
        let _ = (GlibcCache::new(Ok(bytes)).libraries(machine), hints::freebsd_directories(bytes, machine));
    }
}
