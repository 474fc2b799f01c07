//! The packages of all repositories and of the base, holding only what a plan needs.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;

use super::dependency::{Dependency, Operator};
use crate::Watch;
use crate::record::Bytes;
use crate::weigh::install::names::{Lists, Name, Names};
use crate::weigh::install::{limits, paragraphs};

/// One version of one package. One that was read earlier is less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(u32);

impl Id {
    pub fn place(self) -> usize {
        self.0 as usize
    }
}

pub(super) struct Entry {
    pub name: Name,
    pub version: Name,
    pub architecture: Name,
    /// Breaks ties among the providers of a name.
    pub priority: u64,
    /// A repository has it, and not only a base.
    pub is_offered: bool,
    pub download_bytes: Option<Bytes>,
    pub installed_bytes: Option<Bytes>,
    depends: Range<u32>,
    /// Its own name comes first.
    provides: Range<u32>,
    install_if: Range<u32>,
}

/// A package that has a name or provides it.
#[derive(Clone, Copy)]
pub(super) struct Provider {
    pub id: Id,
    pub version: Option<Name>,
}

#[derive(Default)]
pub(super) struct Index {
    /// Names, versions and architectures.
    pub names: Names,
    entries: Vec<Entry>,
    conditions: Vec<Dependency<Name>>,
    providers: Lists<Provider>,
    /// For each name, the packages that depend on it.
    dependants: Lists<(Id, Dependency<Name>)>,
    /// For each name, the packages whose `install_if` mentions it.
    companions: Lists<Id>,
    by_version: HashMap<(Name, Name), Id>,
}

impl Index {
    /// Adds what an `APKINDEX` offers.
    pub fn read_offered(&mut self, records: impl Read, watch: &dyn Watch) -> Result<()> {
        paragraphs::each(records, watch, |paragraph| {
            let id = self.add(paragraph)?;
            self.entries[id.place()].is_offered = true;
            Ok(())
        })
    }

    /// The packages of a base's database. They are added, but no repository offers them for that.
    pub fn read_installed(&mut self, database: &[u8], watch: &dyn Watch) -> Result<Vec<Id>> {
        let mut installed = Vec::new();
        paragraphs::each(database, watch, |paragraph| self.add(paragraph).map(|id| installed.push(id)))?;
        Ok(installed)
    }

    fn add(&mut self, paragraph: &str) -> Result<Id> {
        let [name, version, architecture, size, installed_size, priority, depends, provides, install_if] =
            fields(paragraph, *b"PVASIkDpi")?;
        ensure!(!name.is_empty(), "it names no package");
        ensure!(!version.is_empty(), "{name:.100} has no version");
        let key = (self.add_name(name)?, self.add_name(version)?);
        if let Some(&id) = self.by_version.get(&key) {
            return Ok(id);
        }
        let entry = Entry {
            name: key.0,
            version: key.1,
            architecture: self.add_name(architecture)?,
            priority: number(priority)?.unwrap_or(0),
            is_offered: false,
            download_bytes: number(size)?.map(Bytes),
            installed_bytes: number(installed_size)?.map(Bytes),
            depends: self.add_conditions(depends)?,
            provides: self.add_provides(key, provides)?,
            install_if: self.add_conditions(install_if)?,
        };
        let id = Id(self.entries.len() as u32);
        for &dependency in within(&self.conditions, &entry.depends).iter().filter(|it| !it.is_conflict) {
            self.dependants.push(dependency.name, (id, dependency));
        }
        for provided in within(&self.conditions, &entry.provides) {
            self.providers.push(provided.name, Provider { id, version: provided.bound.map(|(_, version)| version) });
        }
        for condition in within(&self.conditions, &entry.install_if) {
            self.companions.push(condition.name, id);
        }
        self.entries.push(entry);
        self.by_version.insert(key, id);
        limits::PACKAGES.check(self.entries.len() as u64)?;
        Ok(id)
    }

    fn add_provides(&mut self, (name, version): (Name, Name), field: &str) -> Result<Range<u32>> {
        let first = self.conditions.len() as u32;
        self.conditions.push(Dependency { name, bound: Some((Operator::EQUAL, version)), is_conflict: false });
        Ok(first..self.add_conditions(field)?.end)
    }

    fn add_conditions(&mut self, field: &str) -> Result<Range<u32>> {
        let first = self.conditions.len() as u32;
        for word in field.split_ascii_whitespace() {
            let condition = self.condition(word)?;
            self.conditions.push(condition);
        }
        Ok(first..self.conditions.len() as u32)
    }

    /// Reads a word such as `nginx>=1.28`.
    pub fn condition(&mut self, word: &str) -> Result<Dependency<Name>> {
        let Dependency { name, bound, is_conflict } = Dependency::parse(word)?;
        let bound = match bound {
            Some((operator, version)) => Some((operator, self.add_name(version)?)),
            None => None,
        };
        Ok(Dependency { name: self.add_name(name)?, bound, is_conflict })
    }

    fn add_name(&mut self, name: &str) -> Result<Name> {
        limits::NAME.check(name.len() as u64)?;
        limits::HELD.check(self.held_bytes() as u64)?;
        Ok(self.names.add(name))
    }

    fn held_bytes(&self) -> usize {
        const BY_VERSION_BYTES: usize = 32;
        let entries = self.entries.len() * (size_of::<Entry>() + BY_VERSION_BYTES);
        let lists = self.providers.held_bytes() + self.dependants.held_bytes() + self.companions.held_bytes();
        entries + lists + self.names.held_bytes() + size_of_val(&self.conditions[..])
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = Id> + use<> {
        (0..self.entries.len() as u32).map(Id)
    }

    pub fn entry(&self, id: Id) -> &Entry {
        &self.entries[id.place()]
    }

    pub fn name_of(&self, id: Id) -> &str {
        self.names.text(self.entry(id).name)
    }

    pub fn version_of(&self, id: Id) -> &str {
        self.names.text(self.entry(id).version)
    }

    pub fn depends(&self, id: Id) -> &[Dependency<Name>] {
        within(&self.conditions, &self.entry(id).depends)
    }

    pub fn install_if(&self, id: Id) -> &[Dependency<Name>] {
        within(&self.conditions, &self.entry(id).install_if)
    }

    /// Its own name, and then those that it provides.
    pub fn provides(&self, id: Id) -> impl Iterator<Item = (Name, Provider)> {
        let provided = within(&self.conditions, &self.entry(id).provides).iter();
        provided.map(move |it| (it.name, Provider { id, version: it.bound.map(|(_, version)| version) }))
    }

    pub fn providers(&self, name: Name) -> impl Iterator<Item = Provider> {
        self.providers.of(name)
    }

    pub fn dependants(&self, name: Name) -> impl Iterator<Item = (Id, Dependency<Name>)> {
        self.dependants.of(name)
    }

    pub fn companions(&self, name: Name) -> impl Iterator<Item = Id> {
        self.companions.of(name)
    }

    /// Whether a provider of a dependency's name is in order with it. A name without a version is within no bound.
    pub fn suits(&self, provider: Provider, dependency: Dependency<Name>) -> bool {
        let is_within = match (dependency.bound, provider.version) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some((operator, bound)), Some(version)) => {
                operator.allows(self.names.text(version), self.names.text(bound))
            }
        };
        is_within != dependency.is_conflict
    }

    pub fn spell(&self, dependency: Dependency<Name>) -> String {
        let name = self.names.text(dependency.name);
        match dependency.bound {
            Some((operator, version)) => format!("{name}{operator}{}", self.names.text(version)),
            None => name.to_owned(),
        }
    }
}

fn within<'a, T>(all: &'a [T], range: &Range<u32>) -> &'a [T] {
    &all[range.start as usize..range.end as usize]
}

/// The values of the lines that begin with these letters, in that order. One that is absent is empty.
fn fields<const N: usize>(paragraph: &str, letters: [u8; N]) -> Result<[&str; N]> {
    let mut values = [""; N];
    for line in paragraph.lines().map(str::trim_ascii).filter(|line| !line.is_empty()) {
        let [letter, b':', ..] = line.as_bytes() else { bail!("`{line:.60}` is not a field") };
        if let Some(place) = letters.iter().position(|known| known == letter) {
            ensure!(values[place].is_empty(), "it has the field {} twice", &line[..1]);
            values[place] = line[2..].trim_ascii();
        }
    }
    Ok(values)
}

fn number(field: &str) -> Result<Option<u64>> {
    let parsed = Some(field).filter(|field| !field.is_empty()).map(str::parse).transpose();
    parsed.ok().with_context(|| format!("`{field:.40}` is not a whole number"))
}
