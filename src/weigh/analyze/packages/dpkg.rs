//! Debian's dpkg: `status` with its journal, and the `status.d` of distroless images.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;

use super::database::Database;
use super::installed::{Installed, Owned};
use super::limited_files::LimitedFiles;
use super::memory_budget::MemoryBudget;
use super::text;

pub(super) const DATABASE: Database = Database { manager: "dpkg", wants, read };

pub(super) const HOME: &str = "/var/lib/dpkg";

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

/// A file of stanzas.
enum Source {
    Status,
    /// One package of a distroless image, by its file's name.
    Split(String),
    /// A change that dpkg has not yet merged into `status`.
    Journal(String),
}

impl Source {
    fn path(&self) -> String {
        match self {
            Self::Status => format!("{HOME}/status"),
            Self::Split(name) => format!("{HOME}/status.d/{name}"),
            Self::Journal(name) => format!("{HOME}/updates/{name}"),
        }
    }
}

/// What the latest stanza says of a package that is installed.
struct Present<'a> {
    package: Installed,
    conffiles: Vec<Vec<u8>>,
    source: &'a Source,
}

/// A later stanza replaces an earlier one, so the journal comes last.
fn sources(files: &LimitedFiles) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for name in files.names(&format!("{HOME}/status.d"))? {
        let is_other_file = name.rsplit_once('.').is_some_and(|(_, ending)| NOT_STANZAS.contains(&ending));
        if !is_other_file {
            sources.push(Source::Split(name));
        }
    }
    sources.push(Source::Status);
    for name in files.names(&format!("{HOME}/updates"))? {
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            sources.push(Source::Journal(name));
        }
    }
    Ok(sources)
}

fn read(files: &LimitedFiles, memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let sources = sources(files)?;
    let present = read_stanzas(files, &sources, memory)?;
    let diversions = files.contents(&format!("{HOME}/diversions"))?.unwrap_or_default();
    let diversions = parse_diversions(&diversions, memory)?;
    let mut packages = Vec::new();
    for Present { mut package, conffiles, source } in present {
        if let Some(mut paths) = owned_paths(files, &package, source, conffiles, memory)? {
            for path in &mut paths {
                if let Some(diversion) = diversions.get(&path[..])
                    && diversion.by != package.name.as_bytes()
                {
                    *path = memory.path(b"", diversion.to)?;
                }
            }
            package.owned = Owned::Paths(paths);
        }
        packages.push(package);
    }
    Ok(packages)
}

fn read_stanzas<'a>(
    files: &LimitedFiles,
    sources: &'a [Source],
    memory: &mut MemoryBudget,
) -> Result<Vec<Present<'a>>> {
    let mut present = BTreeMap::new();
    let mut any_stanza = false;
    for source in sources {
        let path = source.path();
        let contents = match source {
            Source::Status => files.database(&path)?,
            Source::Split(_) | Source::Journal(_) => files.contents(&path)?,
        };
        let Some(contents) = contents else { continue };
        let mut take = |stanza: Stanza, memory: &mut MemoryBudget| {
            any_stanza = true;
            let key = (stanza.package.to_vec(), stanza.architecture.to_vec());
            if stanza.is_removed() {
                present.remove(&key);
                return Ok(());
            }
            let package = memory.package(stanza.package, stanza.version, stanza.architecture)?;
            present.insert(key, Present { package, conffiles: stanza.conffiles, source });
            Ok(())
        };
        // People mend these files by hand.
        let stanzas = encoding_rs::UTF_8.decode(&contents).0;
        parse_stanzas(stanzas.as_bytes(), memory, &mut take).context(path)?;
    }
    if !any_stanza {
        let has_lists = files.names(&format!("{HOME}/info"))?.iter().any(|name| name.ends_with(".list"));
        ensure!(!has_lists, "{HOME}/status is empty or missing, though {HOME}/info lists packages' files");
    }
    Ok(present.into_values().collect())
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
    source: &Source,
    conffiles: Vec<Vec<u8>>,
    memory: &mut MemoryBudget,
) -> Result<Option<Vec<Vec<u8>>>> {
    let name = &package.name;
    if name.contains('/') {
        return Ok(None);
    }
    // Where its lists may be, without their endings.
    let mut stems = Vec::new();
    if let Some(arch) = package.arch.as_ref().filter(|arch| !arch.contains('/')) {
        stems.push(format!("{HOME}/info/{name}:{arch}"));
    }
    stems.push(format!("{HOME}/info/{name}"));
    if let Source::Split(_) = source {
        stems.extend([source.path(), format!("{HOME}/status.d/{name}")]);
    }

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
    let mut by_path = HashMap::default();
    while let (Some(from), Some(to), Some(by)) = (lines.next(), lines.next(), lines.next()) {
        by_path.insert(memory.path(b"", from)?, Diversion { to, by });
    }
    Ok(by_path)
}
