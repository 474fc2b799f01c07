//! The packages of all repositories and of the base, holding only what a plan needs.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::relation::{self, Kind, Operator, Relation};
use super::{stanza, version};
use crate::Watch;
use crate::record::Bytes;
use crate::weigh::install::names::{Lists, Name, Names};
use crate::weigh::install::{limits, paragraphs};

/// The priorities of apt_preferences(5). A version of higher rank wins over a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    NotAutomatic,
    /// What is installed, and suites such as backports.
    UpgradesOnly,
    Ordinary,
}

/// From the most needed. apt puts a package that states no priority first, and one that it does not know last.
const PRIORITIES: [&str; 5] = ["", "required", "important", "standard", "optional"];

/// One version of one package.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(u32);

pub(super) struct Entry {
    pub name: Name,
    pub version: Name,
    /// The name and version of the source package from which it was built.
    pub source: (Name, Name),
    /// `None` if no repository offers it.
    pub rank: Option<Rank>,
    pub priority: u8,
    pub is_essential: bool,
    /// `Protected`, or by its old name `Important`.
    pub is_protected: bool,
    /// Its architecture is `all`.
    pub is_portable: bool,
    pub download_bytes: Option<Bytes>,
    pub installed_bytes: Option<Bytes>,
    relations: Range<u32>,
}

impl Entry {
    pub fn is_required(&self) -> bool {
        PRIORITIES.get(usize::from(self.priority)) == Some(&"required")
    }
}

/// A package that has a name or provides it.
#[derive(Clone, Copy)]
pub(super) struct Provider {
    pub id: Id,
    pub version: Option<Name>,
}

pub(super) struct Index {
    pub architecture: &'static str,
    /// In the order of first mention, by which apt breaks ties.
    pub names: Names,
    /// Versions and the names of source packages.
    pub texts: Names,
    entries: Vec<Entry>,
    relations: Vec<Relation>,
    providers: Lists<Provider>,
    by_version: HashMap<(Name, Name), Id>,
    /// For each name, the version that apt takes when none is installed.
    preferred: Vec<Option<Id>>,
}

impl Index {
    pub fn new(architecture: &'static str) -> Self {
        Self {
            architecture,
            names: Names::default(),
            texts: Names::default(),
            entries: Vec::new(),
            relations: Vec::new(),
            providers: Lists::default(),
            by_version: HashMap::default(),
            preferred: Vec::new(),
        }
    }

    /// Adds what a `Packages` file offers.
    pub fn read_offered(&mut self, packages: impl Read, rank: Rank, watch: &dyn Watch) -> Result<()> {
        paragraphs::each(packages, watch, |paragraph| {
            if let Some(id) = self.add(paragraph)? {
                self.offer(id, rank);
            }
            Ok(())
        })
    }

    /// The packages that dpkg's status lists as installed. They are added, but no repository offers them for that.
    pub fn read_installed(&mut self, status: &[u8], watch: &dyn Watch) -> Result<Vec<Id>> {
        let (mut installed, mut foreign) = (Vec::new(), None);
        paragraphs::each(status, watch, |paragraph| {
            let [state, architecture] = stanza::fields(paragraph, ["Status", "Architecture"])?;
            if state.ends_with("config-files") || state.ends_with("not-installed") {
                return Ok(());
            }
            match self.add(paragraph)? {
                Some(id) => installed.push(id),
                None if architecture.is_empty() => {}
                None => foreign = Some(architecture.to_owned()),
            }
            Ok(())
        })?;
        if let Some(foreign) = foreign.filter(|_| installed.iter().all(|&id| self.entry(id).is_portable)) {
            anyhow::bail!("its packages are for {foreign:.40}, and not {}; --platform chooses", self.architecture);
        }
        Ok(installed)
    }

    /// `None` for a paragraph of comments, or a package of another architecture.
    fn add(&mut self, paragraph: &str) -> Result<Option<Id>> {
        #[rustfmt::skip]
        let [
            name, version, architecture, source, priority, essential, protected, important, multi_arch, size, kibibytes,
            pre_depends, depends, conflicts, breaks, recommends, suggests, replaces, enhances, provides,
        ] = stanza::fields(paragraph, [
            "Package", "Version", "Architecture", "Source", "Priority", "Essential", "Protected", "Important",
            "Multi-Arch", "Size", "Installed-Size",
            "Pre-Depends", "Depends", "Conflicts", "Breaks", "Recommends", "Suggests", "Replaces", "Enhances", "Provides",
        ])?;
        let is_comment = || paragraph.lines().all(|line| line.starts_with('#'));
        if !["", "all", self.architecture].contains(&architecture) || (name.is_empty() && is_comment()) {
            return Ok(None);
        }
        ensure!(!name.is_empty(), "it names no package");
        ensure!(!version.is_empty(), "{name:.100} has no version");
        let key = (self.add_name(name)?, self.add_text(version)?);
        if let Some(&id) = self.by_version.get(&key) {
            return Ok(Some(id));
        }

        let first_relation = self.relations.len() as u32;
        for (field, kind) in [
            (pre_depends, Some(Kind::Depends)),
            (depends, Some(Kind::Depends)),
            (conflicts, Some(Kind::Conflicts)),
            (breaks, Some(Kind::Conflicts)),
            (recommends, Some(Kind::Recommends)),
            (suggests, Some(Kind::Suggests)),
            (replaces, None),
            (enhances, None),
        ] {
            self.add_relations(field, kind)?;
        }
        let is_yes = |flag: &str| flag.eq_ignore_ascii_case("yes");
        let priority = PRIORITIES.iter().position(|known| known.eq_ignore_ascii_case(priority));
        let entry = Entry {
            name: key.0,
            version: key.1,
            source: self.add_source(source, name, version)?,
            rank: None,
            priority: priority.unwrap_or(PRIORITIES.len()) as u8,
            is_essential: is_yes(essential) || name == "apt",
            is_protected: is_yes(protected) || is_yes(important) || name == "apt",
            is_portable: architecture == "all",
            download_bytes: number(size, "Size")?.map(Bytes),
            installed_bytes: number(kibibytes, "Installed-Size")?.map(|count| Bytes(count.saturating_mul(1024))),
            relations: first_relation..self.relations.len() as u32,
        };
        let id = Id(self.entries.len() as u32);
        self.entries.push(entry);
        self.by_version.insert(key, id);

        let serves_any = multi_arch.eq_ignore_ascii_case("allowed");
        for term in relation::terms(provides) {
            let term = term?;
            match term.bound {
                None => self.add_provider(id, term.target, None, serves_any)?,
                Some((Operator::Exactly, version)) => self.add_provider(id, term.target, Some(version), serves_any)?,
                Some(_) => {}
            }
        }
        self.add_provider(id, name, Some(version), serves_any)?;
        limits::PACKAGES.check(self.entries.len() as u64)?;
        Ok(Some(id))
    }

    /// A field of no `kind` has no say in a plan, but for the order in which names are first mentioned.
    fn add_relations(&mut self, field: &str, kind: Option<Kind>) -> Result<()> {
        let first = self.relations.len();
        for term in relation::terms(field) {
            let term = term?;
            let target = self.add_name(term.target)?;
            let Some(kind) = kind else { continue };
            let bound = match term.bound {
                Some((operator, version)) => Some((operator, self.add_text(version)?)),
                None => None,
            };
            self.relations.push(Relation { kind, target, bound, has_alternative: term.has_alternative });
        }
        ensure!(!self.relations[first..].last().is_some_and(|last| last.has_alternative), "nothing follows a `|`");
        Ok(())
    }

    /// `NAME:any` is a name of its own, which only packages with `Multi-Arch: allowed` provide.
    fn add_provider(&mut self, id: Id, name: &str, version: Option<&str>, serves_any: bool) -> Result<()> {
        let version = version.map(|version| self.add_text(version)).transpose()?;
        let any = serves_any.then(|| format!("{name}:any"));
        for name in any.as_deref().into_iter().chain([name]) {
            let name = self.add_name(name)?;
            self.providers.push(name, Provider { id, version });
        }
        Ok(())
    }

    /// `field` is `NAME`, `NAME (VERSION)` or empty. What it leaves out is as in the package itself.
    fn add_source(&mut self, field: &str, name: &str, version: &str) -> Result<(Name, Name)> {
        let (name, version) = match field.split_once('(') {
            Some((name, version)) => (name.trim_ascii(), version.trim_end_matches(')')),
            None if field.is_empty() => (name, version),
            None => (field, version),
        };
        Ok((self.add_text(name)?, self.add_text(version)?))
    }

    fn add_name(&mut self, name: &str) -> Result<Name> {
        limits::NAME.check(name.len() as u64)?;
        limits::HELD.check(self.held_bytes() as u64)?;
        let name = self.without_architecture(name);
        Ok(self.names.add(name))
    }

    fn add_text(&mut self, text: &str) -> Result<Name> {
        limits::NAME.check(text.len() as u64)?;
        Ok(self.texts.add(text))
    }

    fn offer(&mut self, id: Id, rank: Rank) {
        let entry = &mut self.entries[id.0 as usize];
        entry.rank = entry.rank.max(Some(rank));
        let name = entry.name;
        self.preferred.resize(self.names.count(), None);
        let beats = |rival| self.entry(id).rank.cmp(&self.entry(rival).rank).then(self.compare(id, rival)).is_gt();
        if self.preferred(name).is_none_or(beats) {
            self.preferred[name.place()] = Some(id);
        }
    }

    fn held_bytes(&self) -> usize {
        const BY_VERSION_BYTES: usize = 32;
        let entries = self.entries.len() * (size_of::<Entry>() + BY_VERSION_BYTES);
        let names = self.names.held_bytes() + self.texts.held_bytes();
        entries + names + size_of_val(&self.relations[..]) + self.providers.held_bytes()
    }

    /// `name`, without a suffix that names the index's own architecture.
    pub fn without_architecture<'a>(&self, name: &'a str) -> &'a str {
        match name.rsplit_once(':') {
            Some((bare, suffix)) if suffix == self.architecture || suffix == "native" => bare,
            _ => name,
        }
    }

    pub fn entry(&self, id: Id) -> &Entry {
        &self.entries[id.0 as usize]
    }

    pub fn name_of(&self, id: Id) -> &str {
        self.names.text(self.entry(id).name)
    }

    pub fn version_of(&self, id: Id) -> &str {
        self.texts.text(self.entry(id).version)
    }

    pub fn compare(&self, one: Id, other: Id) -> std::cmp::Ordering {
        version::compare(self.version_of(one), self.version_of(other))
    }

    /// A package's relations, in groups of which any one will do. No group is empty.
    pub fn groups(&self, id: Id) -> impl Iterator<Item = &[Relation]> {
        let Range { start, end } = self.entry(id).relations;
        self.relations[start as usize..end as usize].split_inclusive(|relation| !relation.has_alternative)
    }

    pub fn providers(&self, name: Name) -> impl Iterator<Item = Provider> {
        self.providers.of(name)
    }

    /// The packages that really have this name.
    pub fn versions(&self, name: Name) -> impl Iterator<Item = Id> {
        self.providers(name).map(|provider| provider.id).filter(move |&id| self.entry(id).name == name)
    }

    pub fn preferred(&self, name: Name) -> Option<Id> {
        self.preferred.get(name.place()).copied().flatten()
    }

    pub fn all_preferred(&self) -> impl Iterator<Item = Id> {
        self.preferred.iter().copied().flatten()
    }

    /// As in `a (>= 2) | b`.
    pub fn spell(&self, group: &[Relation]) -> String {
        let spell = |relation: &Relation| {
            let name = self.names.text(relation.target);
            match relation.bound {
                Some((operator, version)) => format!("{name} ({} {})", operator.spelling(), self.texts.text(version)),
                None => name.to_owned(),
            }
        };
        format!("{:.200}", Vec::from_iter(group.iter().map(spell)).join(" | "))
    }
}

fn number(field: &str, name: &str) -> Result<Option<u64>> {
    let parsed = Some(field).filter(|field| !field.is_empty()).map(str::parse).transpose();
    parsed.ok().with_context(|| format!("its {name} is `{field:.40}`, which is not a whole number"))
}
