//! Lists the language packages that a tree's files declare, and shares the files out among them.

pub(in crate::weigh) mod files;

use std::io;

use foldhash::HashSet;

use super::advice;
use super::claims::Claims;
use crate::record::{Bytes, Ecosystem, Field, Gap, LanguagePackage, LanguagePackages, Parcel};
use crate::weigh::fs::declared::{Declared, Named};
use crate::weigh::fs::tree::{FileId, NodeId, Tree};
use crate::weigh::io::{limits, path};
use files::Around;

struct Listing<'t, 'a> {
    tree: &'t Tree<'a>,
    claims: &'t Claims<'t>,
    /// The files that some language package has counted.
    counted: HashSet<FileId>,
    items: Vec<LanguagePackage>,
    /// The files of which nothing could be read.
    unread: Vec<String>,
    text_bytes: u64,
    unread_count: usize,
    first_unread: Option<String>,
}

/// `links` are further names of `files`. Returns the files that the packages count, unless there is no list.
pub(super) fn list(
    tree: &Tree,
    files: &[(NodeId, FileId)],
    links: &[(NodeId, FileId)],
    claims: &Claims,
    parcel: &mut Parcel,
) -> Option<HashSet<FileId>> {
    let mut listing = Listing {
        tree,
        claims,
        counted: HashSet::default(),
        items: Vec::new(),
        unread: Vec::new(),
        text_bytes: 0,
        unread_count: 0,
        first_unread: None,
    };
    if let Err(error) = listing.add_all(files, links) {
        parcel.gaps.push(Gap::absent(Field::LanguagePackages, error.to_string()));
        return None;
    }
    let Listing { counted, mut items, unread, unread_count, first_unread, .. } = listing;
    if let Some(first) = first_unread {
        let reason = format!("language packages may be missing, since {first} ({unread_count} unread in all)");
        parcel.gaps.push(Gap::note(Field::LanguagePackages, reason));
    }
    if items.iter().any(|package| package.installed_bytes.is_none()) {
        let reason = "a package that is built into another's file, or that lists no files, has no size";
        parcel.gaps.push(Gap::absent(Field::LanguageSizes, reason));
    }
    items.sort_by(|a, b| (a.ecosystem, &a.name, &a.version, &a.path).cmp(&(b.ecosystem, &b.name, &b.version, &b.path)));
    parcel.language_packages = Some(LanguagePackages { count: items.len() as u64, items, unread });
    Some(counted)
}

impl Listing<'_, '_> {
    /// The packages that are directories come first, so that a wheel keeps the programs and archives in it.
    fn add_all(&mut self, files: &[(NodeId, FileId)], links: &[(NodeId, FileId)]) -> io::Result<()> {
        let tree = self.tree;
        let mut around = Around::new(tree);
        let mut composed = Vec::new();
        let mut listed = HashSet::default();
        // uv installs by hard link, and what stays in its cache is then no second package.
        let linked: HashSet<FileId> = links.iter().map(|&(_, file)| file).collect();
        let is_cached = |&(node, file): &(NodeId, FileId)| linked.contains(&file) && advice::is_in_cache(tree, node);
        let cached: Vec<_> = files.iter().chain(links).filter(|name| is_cached(name)).collect();
        for name @ &(node, file) in files.iter().chain(links).filter(|name| !is_cached(name)).chain(cached) {
            let Some(declared) = tree.declared(node) else { continue };
            match &*declared {
                Declared::Package(ecosystem, named) => {
                    if listed.insert(file) || !is_cached(name) {
                        let size = around.files_of(*ecosystem, node).map(|own| self.count(file, own));
                        self.add(*ecosystem, named, node, size, self.claims.claimant(file))?;
                    }
                }
                Declared::Contents { .. } => composed.extend(listed.insert(file).then_some((node, file, declared))),
                Declared::Unread(reason) => self.add_unread(node, reason)?,
                Declared::InStore(_) | Declared::Paths(_) | Declared::System(_) => {}
            }
        }
        for (node, file, declared) in composed {
            let Declared::Contents { ecosystem, parts, unread } = &*declared else { continue };
            if let Some(reason) = unread {
                self.note_unread(node, reason);
            }
            let has_size = parts.iter().any(|(_, share)| share.is_some()) && self.counted.insert(file);
            for (named, share) in parts {
                self.add(*ecosystem, named, node, share.filter(|_| has_size), self.claims.claimant(file))?;
            }
        }
        Ok(())
    }

    /// The bytes of those of `files` that nothing else counts, unless it also counts the `manifest`.
    fn count(&mut self, manifest: FileId, mut files: Vec<FileId>) -> Bytes {
        let is_claimed = self.claims.claimant(manifest).is_some();
        files.retain(|&file| self.claims.claimant(file).is_some() == is_claimed && self.counted.insert(file));
        files.iter().map(|&file| self.tree.file(file).size).sum()
    }

    fn add(
        &mut self,
        ecosystem: Ecosystem,
        named: &Named,
        node: NodeId,
        installed_bytes: Option<Bytes>,
        counted_in: Option<&str>,
    ) -> io::Result<()> {
        let Named { name, version } = named.clone();
        let path = path::text(&self.tree.path(node)).into_owned();
        let texts = [Some(name.as_str()), Some(path.as_str()), version.as_deref(), counted_in];
        self.text_bytes +=
            (size_of::<LanguagePackage>() + texts.into_iter().flatten().map(str::len).sum::<usize>()) as u64;
        limits::LISTED.check(self.text_bytes)?;
        let counted_in = counted_in.map(str::to_owned);
        self.items.push(LanguagePackage { ecosystem, name, version, path, installed_bytes, counted_in });
        Ok(())
    }

    fn add_unread(&mut self, node: NodeId, reason: &str) -> io::Result<()> {
        let path = path::text(&self.tree.path(node)).into_owned();
        self.text_bytes += (size_of::<String>() + path.len()) as u64;
        self.unread.push(path);
        self.note_unread(node, reason);
        limits::LISTED.check(self.text_bytes)
    }

    fn note_unread(&mut self, node: NodeId, reason: &str) {
        self.unread_count += 1;
        self.first_unread
            .get_or_insert_with(|| format!("{:.200} was not read: {reason}", path::text(&self.tree.path(node))));
    }
}
