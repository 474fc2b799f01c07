//! What the entrypoint needs, found without running anything. It is a lower bound.

mod buildpacks;
mod context;
mod findings;
mod hints;
mod interpreters;
mod launchers;
mod loader;
mod process_config;
mod search;
mod shell;
mod shell_syntax;

use std::io;

use foldhash::HashSet;

use crate::record::{Field, Gap, Needed, Parcel};
use crate::weigh::fs::tree::{FileId, Files, Tree};
use crate::weigh::io::limits::{self, Allowance};
use context::Context;
use findings::{Findings, Trail};
use hints::GlibcCache;
pub(crate) use loader::is_loader_file;
pub(crate) use process_config::ProcessConfig;
use search::Search;

const MISSING_SHOWN: usize = 5;

/// Fills in `parcel.needed`, all but its packages, and returns the files in it.
pub(crate) fn find(tree: &Tree, process: &ProcessConfig, keep: &[String], parcel: &mut Parcel) -> HashSet<FileId> {
    let outcome = search(tree, process, keep).and_then(|found| report(tree, found, parcel));
    outcome.unwrap_or_else(|error| {
        parcel.gaps.push(Gap::failed(Field::Needed, format!("cannot tell what is needed: {error}")));
        HashSet::default()
    })
}

struct Found {
    findings: Findings,
    /// The way from the entrypoint to its program.
    trail: Trail,
    /// Those of the paths to keep that are there.
    kept: Vec<String>,
}

fn search(tree: &Tree, process: &ProcessConfig, keep: &[String]) -> io::Result<Found> {
    let cache_file = tree.read(loader::GLIBC_CACHE);
    let glibc_cache = GlibcCache::new(cache_file.as_ref().map(|bytes| bytes.as_deref().unwrap_or_default()));
    let budget = Allowance::new(limits::START_UP);
    let context = Context::at_start(process);
    let mut search = Search::new(tree, process, &glibc_cache, &budget);
    let trail = search.start(&context)?;
    let mut kept = Vec::new();
    for path in keep.iter().map(|path| path.trim()) {
        if search.keep(path, &context)? {
            kept.push(path.to_owned());
        }
    }
    Ok(Found { findings: search.findings, trail, kept })
}

fn report(tree: &Tree, found: Found, parcel: &mut Parcel) -> io::Result<HashSet<FileId>> {
    let Found { findings, trail, kept } = found;
    let mut paths = tree.listed(findings.reached.iter().copied())?;
    paths.sort();
    let missing: Vec<_> = findings.missing.into_iter().collect();
    let some_missing = missing[..missing.len().min(MISSING_SHOWN)].join(", ");

    if kept.is_empty() && (trail.doubt.is_some() || trail.programs.is_empty()) {
        let reason = match trail.doubt {
            Some(doubt) => format!("cannot tell what runs: {doubt}; --keep names a program to start from"),
            None if missing.is_empty() => {
                "it names no entrypoint or command; --keep names a program to start from".into()
            }
            None => format!("there is nothing to start from, since it does not hold {some_missing}"),
        };
        parcel.gaps.push(Gap::absent(Field::Needed, reason));
        return Ok(HashSet::default());
    }

    parcel.gaps.push(Gap::lower_bound());
    let mut note = |reason: String| parcel.gaps.push(Gap::note(Field::Needed, reason));
    if let Some(doubt) = trail.doubt {
        note(format!("--keep stands in for the program, since {doubt}"));
    }
    if !missing.is_empty() {
        note(format!("named but not found ({} in all): {some_missing}", missing.len()));
    }
    if let Some(first) = findings.unclear.first() {
        note(format!("not all libraries of {first} could be read ({} such files)", findings.unclear.len()));
    }

    let mut seen = HashSet::default();
    let roots = trail.programs.into_iter().chain(kept).filter(|root| seen.insert(root.clone())).collect();
    let files: HashSet<_> = findings.reached.iter().filter_map(|&node| tree.file_id(node)).collect();
    let bytes = files.iter().map(|&file| tree.file(file).size).sum();
    parcel.needed = Some(Needed { files: files.len() as u64, bytes, packages: None, roots, paths, missing });
    Ok(files)
}

/// Reads `bytes` as a program, as each loader's hints, as a command line, as a shell's line and as a label.
#[cfg(feature = "fuzzing")]
pub(crate) fn fuzz(bytes: &[u8], tree: &Tree) {
    use crate::weigh::fs::{elf, program};

    let _ = program::Program::read(bytes);
    for big_endian in [false, true] {
        let machine = elf::Machine { big_endian, ..elf::Machine::default() };
        let _ = (GlibcCache::new(Ok(bytes)).libraries(machine), hints::freebsd_directories(bytes, machine));
    }
    let text = String::from_utf8_lossy(bytes);
    for command in [text.split(' ').collect(), vec!["sh", "-c", &text], vec!["/cnb/lifecycle/launcher", "a"]] {
        let command = command.into_iter().map(str::to_owned).collect();
        let process = ProcessConfig { command, buildpacks_label: Some(text.to_string()), ..ProcessConfig::default() };
        find(tree, &process, &[], &mut Parcel::default());
    }
}
