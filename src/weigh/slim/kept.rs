//! What `--keep` adds: each path with all that is in it, what its symlinks lead to, and its programs' libraries.

use anyhow::{Result, ensure};
use foldhash::HashSet;

use crate::record::Parcel;
use crate::sys::trace::touches::Reach;
use crate::weigh::analyze::needed::{self, ProcessConfig};
use crate::weigh::fs::tree::{Leaf, NodeId, Tree};
use crate::weigh::io::path;
use crate::weigh::used::selection::Selection;

pub(super) fn select<'t>(tree: &'t Tree<'t>, process: &ProcessConfig, keep: &[String]) -> Result<Selection<'t>> {
    let mut selection = Selection::empty(tree);
    if keep.is_empty() {
        return Ok(selection);
    }
    let mut roots = keep.to_vec();
    roots.extend(add_with_targets(&mut selection, &process.directory, keep)?);

    let (environment, directory) = (process.environment.clone(), process.directory.clone());
    let idle = ProcessConfig { environment, directory, ..ProcessConfig::default() };
    let mut findings = Parcel::default();
    let reached = needed::find(tree, &idle, &roots, &mut findings);
    let found = findings.needed.map(|needed| needed.roots).unwrap_or_default();
    for path in keep {
        ensure!(found.iter().any(|root| root == path.trim()), "the parcel does not hold {path}, which --keep names");
    }

    let mut programs = Selection::empty(tree);
    for (node, _) in tree.names().into_iter().filter(|(_, file)| reached.contains(file)) {
        selection.add(&tree.path(node), Reach::Name);
        if tree.program(node)?.is_some() {
            programs.add(&tree.path(node), Reach::Name);
        }
    }
    if !programs.files().is_empty() {
        add_ways_to(&programs, &mut selection)?;
    }
    Ok(selection)
}

/// Returns the paths of all that `keep` and the symlinks in it lead to.
fn add_with_targets(selection: &mut Selection, working_dir: &str, keep: &[String]) -> Result<Vec<String>> {
    let tree = selection.tree;
    let mut pending: Vec<_> = keep.iter().map(|it| path::join(working_dir.as_bytes(), it.trim().as_bytes())).collect();
    let mut seen = HashSet::default();
    let mut targets = Vec::new();
    while let Some(path) = pending.pop() {
        tree.check_effort()?;
        let Some(top) = selection.add(&path, Reach::Target).filter(|&top| seen.insert(top)) else { continue };
        targets.push(path::text(&tree.path(top)).into_owned());
        let unseen = selection.add_beneath(top).into_iter().filter(|&node| seen.insert(node));
        pending.extend(unseen.filter(|&node| is_symlink(tree, node)).map(|node| tree.path(node)));
    }
    Ok(targets)
}

/// A loader finds a library through its cache, and under the name of a symlink to it or to its directory.
fn add_ways_to(programs: &Selection, selection: &mut Selection) -> Result<()> {
    let tree = selection.tree;
    for node in tree.walk() {
        tree.check_effort()?;
        let path = tree.path(node);
        let leads_there = || tree.find(&path).ok().flatten().is_some_and(|target| programs.contains(target));
        if needed::is_loader_file(&path) || (is_symlink(tree, node) && leads_there()) {
            selection.add(&path, Reach::Target);
        }
    }
    Ok(())
}

fn is_symlink(tree: &Tree, node: NodeId) -> bool {
    matches!(tree.leaf(node), Some(Leaf::Symlink(_)))
}
