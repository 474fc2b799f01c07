//! Debian's dpkg: `status` with its journal, and the `status.d` of distroless images.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};

use super::database::Database;
use super::installed::{Installed, Owned};
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;
use super::text;

pub(super) const DATABASE: Database = Database { manager: "dpkg", wants, read };

const HOME: &str = "/var/lib/dpkg";

/// Files that may stand beside the stanzas in `status.d`. A package's own name may hold a dot too.
const NOT_STANZAS: [&str; 11] = [
    "md5sums",
    "list",
    "conffiles",
    "preinst",
    "postinst",
    "prerm",
    "postrm",
    "shlibs",
    "symbols",
    "triggers",
    "templates",
];

fn wants(directory: &[u8], name: &[u8]) -> bool {
    if directory.ends_with(b"dpkg/info") {
        return name.ends_with(b".list") || name.ends_with(b".md5sums");
    }
    directory.ends_with(b"dpkg/status.d")
        || directory.ends_with(b"dpkg/updates")
        || directory.ends_with(b"dpkg") && matches!(name, b"status" | b"diversions")
}

fn read(files: &LimitedFiles, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    // A later stanza replaces an earlier one, so the journal comes last.
    let is_stanza = |name: &String| !name.rsplit_once('.').is_some_and(|(_, end)| NOT_STANZAS.contains(&end));
    let is_journal = |name: &String| name.bytes().all(|byte| byte.is_ascii_digit());
    let split = files.names(&format!("{HOME}/status.d"))?.into_iter().filter(is_stanza);
    let journal = files.names(&format!("{HOME}/updates"))?.into_iter().filter(is_journal);
    let sources = split
        .map(|name| format!("{HOME}/status.d/{name}"))
        .chain([format!("{HOME}/status")])
        .chain(journal.map(|name| format!("{HOME}/updates/{name}")));

    let mut present = BTreeMap::new();
    let mut any_stanza = false;
    for source in sources {
        let stanzas = if source.ends_with("dpkg/status") { files.database(&source) } else { files.contents(&source) };
        let Some(stanzas) = stanzas? else { continue };
        let mut take = |stanza: Stanza, memory: &mut MemoryBudget| {
            any_stanza = true;
            let key = (stanza.package.to_vec(), stanza.architecture.to_vec());
            if stanza.is_removed() {
                present.remove(&key);
                return Ok(());
            }
            let package = memory.package(stanza.package, stanza.version, stanza.architecture)?;
            present.insert(key, (package, stanza.conffiles, source.clone()));
            Ok(())
        };
        // People mend this file by hand.
        let stanzas = encoding_rs::UTF_8.decode(&stanzas).0;
        parse_stanzas(stanzas.as_bytes(), memory, &mut take).with_context(|| source.clone())?;
    }
    if !any_stanza {
        let has_lists = files.names(&format!("{HOME}/info"))?.iter().any(|name| name.ends_with(".list"));
        ensure!(!has_lists, "{HOME}/status is empty or missing, though {HOME}/info lists packages' files");
    }

    let diversions = files.contents(&format!("{HOME}/diversions"))?.unwrap_or_default();
    let diversions = parse_diversions(&diversions, memory)?;
    let mut packages = Vec::new();
    for (package, conffiles, source) in present.into_values() {
        let mut paths = owned_paths(files, &package, &source, conffiles, memory)?;
        for path in paths.iter_mut().flatten() {
            match diversions.get(&path[..]) {
                Some(diversion) if diversion.by != package.name.as_bytes() => *path = memory.path(b"", diversion.to)?,
                _ => {}
            }
        }
        packages.push(Installed { owned: paths.map_or(Owned::Unknown, Owned::Paths), ..package });
    }
    Ok(packages)
}

#[derive(Default)]
struct Stanza<'a> {
    package: &'a [u8],
    version: &'a [u8],
    architecture: &'a [u8],
    status: &'a [u8],
    conffiles: Vec<Vec<u8>>,
}

impl Stanza<'_> {
    fn is_removed(&self) -> bool {
        self.status.ends_with(b"config-files") || self.status.ends_with(b"not-installed")
    }
}

fn parse_stanzas(
    stanzas: &[u8],
    memory: &mut MemoryBudget,
    take: &mut dyn FnMut(Stanza, &mut MemoryBudget) -> Result<()>,
) -> Result<()> {
    let mut open: Option<Stanza> = None;
    let mut field: &[u8] = b"";
    for (number, line) in text::numbered_lines(stanzas, memory.watch) {
        if line.trim_ascii().is_empty() {
            // dpkg once wrote lines of white space inside descriptions.
            if line.is_empty()
                && let Some(stanza) = open.take()
            {
                take(stanza, memory).with_context(|| format!("the stanza before line {number}"))?;
            }
        } else if let (b' ' | b'\t', Some(stanza)) = (line[0], &mut open) {
            if field.eq_ignore_ascii_case(b"Conffiles")
                && let Some((path, _sum)) = text::split_once(line.trim_ascii(), b' ')
            {
                stanza.conffiles.push(memory.path(b"", path)?);
            }
        } else if let Some((name, value)) = text::split_once(line, b':') {
            field = name.trim_ascii();
            let stanza = open.get_or_insert_default();
            let slot = match field {
                _ if field.eq_ignore_ascii_case(b"Package") => &mut stanza.package,
                _ if field.eq_ignore_ascii_case(b"Version") => &mut stanza.version,
                _ if field.eq_ignore_ascii_case(b"Architecture") => &mut stanza.architecture,
                _ if field.eq_ignore_ascii_case(b"Status") => &mut stanza.status,
                _ => continue,
            };
            if !slot.is_empty() {
                bail!("line {number} repeats a field of its stanza");
            }
            *slot = value.trim_ascii();
        } else if line[0] != b'#' {
            bail!("line {number} is not a field");
        }
    }
    Ok(())
}

/// A package's `.list`, or else its `.md5sums`, which leaves out configuration files.
fn owned_paths(
    files: &LimitedFiles,
    package: &Installed,
    source: &str,
    conffiles: Vec<Vec<u8>>,
    memory: &mut MemoryBudget,
) -> Result<Option<Vec<Vec<u8>>>> {
    let name = &package.name;
    if name.contains('/') {
        return Ok(None);
    }
    let qualified =
        package.arch.iter().filter(|arch| !arch.contains('/')).map(|arch| format!("{HOME}/info/{name}:{arch}"));
    let beside = source.contains("/status.d/").then(|| [source.to_owned(), format!("{HOME}/status.d/{name}")]);
    let stems: Vec<_> = qualified.chain([format!("{HOME}/info/{name}")]).chain(beside.into_iter().flatten()).collect();

    for stem in &stems {
        if let Some(list) = files.contents(&format!("{stem}.list"))? {
            let paths = text::lines(&list, files.watch).filter(|line| !line.is_empty() && line != b"/.");
            return paths.map(|path| memory.path(b"", path)).collect::<Result<_>>().map(Some);
        }
    }
    for stem in &stems {
        if let Some(sums) = files.contents(&format!("{stem}.md5sums"))? {
            let paths = text::lines(&sums, files.watch).filter_map(|line| text::split_once(line, b' '));
            let paths = paths.map(|(_sum, path)| memory.path(b"", path.trim_ascii_start()));
            return paths.chain(conffiles.into_iter().map(Ok)).collect::<Result<_>>().map(Some);
        }
    }
    Ok(None)
}

/// Every package but `by` has its file at `to` in place of the path that it lists.
struct Diversion<'a> {
    to: &'a [u8],
    by: &'a [u8],
}

fn parse_diversions<'a>(diversions: &'a [u8], memory: &mut MemoryBudget) -> Result<HashMap<Vec<u8>, Diversion<'a>>> {
    let mut lines = text::lines(diversions, memory.watch);
    let triples = std::iter::from_fn(|| Some((lines.next()?, Diversion { to: lines.next()?, by: lines.next()? })));
    triples.map(|(from, diversion)| Ok((memory.path(b"", from)?, diversion))).collect()
}
