//! Keeps what declares each language package that still has a file, since a scanner knows such code by nothing else.
//! Java archives, and Go and Rust programs, declare their own packages.

use std::io;

use crate::record::Ecosystem;
use crate::sys::trace::touches::Reach;
use crate::weigh::analyze::breakdown::languages::files::Around;
use crate::weigh::fs::declared::Role;
use crate::weigh::fs::tree::{NodeId, Tree};
use crate::weigh::used::selection::Selection;

/// Beside a Python package's manifest, these tell which files are its own.
const PYTHON_LISTS: [&[u8]; 3] = [b"RECORD", b"installed-files.txt", b"top_level.txt"];

pub(super) fn add_manifests(selection: &mut Selection) -> io::Result<()> {
    let tree = selection.tree;
    let present = selection.files();
    let mut around = Around::new(tree);
    for (manifest, _) in tree.names() {
        let Some(ecosystem) = declared_by(tree, manifest) else { continue };
        tree.check_effort()?;
        // A directory that packages share keeps them all.
        around.release_directories();
        let files = around.files_of(ecosystem, manifest);
        files.iter().flatten().try_for_each(|_| tree.spend(0))?;
        // One with no list of its files may have some here.
        if files.is_some_and(|files| !files.iter().any(|file| present.contains(file))) {
            continue;
        }
        selection.add(&tree.path(manifest), Reach::Name);
        let lists = PYTHON_LISTS.into_iter().filter_map(|name| tree.child(tree.parent(manifest), name));
        for list in lists.map(|list| tree.path(list)).filter(|list| Role::of(list).is_some()) {
            selection.add(&list, Reach::Name);
        }
    }
    Ok(())
}

/// By its path, so that one which isoprof cannot read is still kept for a scanner that can.
fn declared_by(tree: &Tree, file: NodeId) -> Option<Ecosystem> {
    match Role::of(&tree.path(file))? {
        Role::PythonMetadata => Some(Ecosystem::Python),
        Role::NpmManifest => Some(Ecosystem::Npm),
        Role::Gemspec => Some(Ecosystem::Ruby),
        Role::PythonRecord | Role::PythonLines | Role::JavaArchive | Role::OsRelease => None,
    }
}
