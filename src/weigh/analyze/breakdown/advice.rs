//! Measures the clutter in a tree. Each file counts toward one piece of advice at most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::build_tools;
use super::claims::Claims;
use super::clutter::{self, Clutter};
use crate::record::{Advice, AdviceKind, Bytes};
use crate::weigh::analyze::packages::Installed;
use crate::weigh::fs::tree::{FileId, Leaf, NodeId, ROOT, Tree};
use crate::weigh::io::path;

const MOST_PLACES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Directory(NodeId),
    /// By its place in the inventory.
    Package(usize),
}

type Finding = (&'static Clutter, Place);

struct Tally {
    clutter: &'static Clutter,
    files: u64,
    by_place: BTreeMap<Place, Bytes>,
    by_layer: BTreeMap<usize, Bytes>,
}

/// Largest first. The files that no package owns are added to `claims`.
pub(super) fn give(
    tree: &Tree,
    installed: &[Installed],
    needed: &HashSet<FileId>,
    has_layers: bool,
    claims: &mut Claims,
) -> Vec<Advice> {
    let needed_packages: HashSet<usize> = needed.iter().filter_map(|&file| claims.system_package(file)).collect();
    let is_spare_tool =
        |index: &usize| build_tools::includes(tree, &installed[*index]) && !needed_packages.contains(index);
    let tools: HashSet<usize> = (0..installed.len()).filter(is_spare_tool).collect();

    let mut tallies = BTreeMap::new();
    for (file, in_directory) in by_directory(tree) {
        let finding = match (claims.system_package(file), in_directory) {
            (Some(package), _) if tools.contains(&package) => Some((&clutter::BUILD_TOOLS, Place::Package(package))),
            (Some(_), Some((clutter, _))) if clutter.kind.is_outside_packages() => None,
            _ => in_directory,
        };
        let size = tree.file(file).size;
        let Some((clutter, place)) = finding.filter(|_| size.0 > 0 && !needed.contains(&file)) else { continue };
        if clutter.kind.is_outside_packages() {
            claims.add_clutter(file, clutter.name);
        }
        let empty = || Tally { clutter, files: 0, by_place: BTreeMap::new(), by_layer: BTreeMap::new() };
        let tally = tallies.entry(clutter.name).or_insert_with(empty);
        tally.files += 1;
        *tally.by_place.entry(place).or_default() += size;
        *tally.by_layer.entry(tree.layer_of(file)).or_default() += size;
    }
    let mut advice: Vec<_> = tallies.into_values().map(|tally| describe(tree, installed, tally, has_layers)).collect();
    advice.sort_by_key(|advice| Reverse(advice.bytes));
    advice
}

/// Every file, with the clutter that it lies in. Deleting one name of a file saves nothing while it has another.
fn by_directory(tree: &Tree) -> HashMap<FileId, Option<Finding>> {
    let mut found: HashMap<FileId, Option<Finding>> = HashMap::default();
    let mut pending: Vec<(NodeId, Option<Finding>)> = vec![(ROOT, None)];
    while let Some((node, around)) = pending.pop() {
        match tree.leaf(node) {
            None => {
                let around = around.or_else(|| Some((clutter_at(tree, node)?, Place::Directory(node))));
                pending.extend(tree.children(node).map(|child| (child, around)));
            }
            Some(Leaf::File(file)) => {
                let finding = of_file(tree, node, around);
                let earlier = found.entry(file).or_insert(finding);
                *earlier = earlier
                    .zip(finding)
                    .and_then(|(one, other)| std::ptr::eq(one.0, other.0).then_some((one.0, one.1.min(other.1))));
            }
            Some(_) => {}
        }
    }
    found
}

fn of_file(tree: &Tree, node: NodeId, around: Option<Finding>) -> Option<Finding> {
    let (name, directory) = (tree.name(node), tree.parent(node));
    match around {
        Some((clutter, _)) if clutter.kind == AdviceKind::Documentation && clutter::is_licence(name) => None,
        None if name.ends_with(b".gem") && tree.name(directory) == b"cache" => {
            tree.child(tree.parent(directory), b"specifications")?;
            Some((&clutter::GEM_CACHE, Place::Directory(directory)))
        }
        around => around,
    }
}

pub(super) fn is_in_cache(tree: &Tree, node: NodeId) -> bool {
    let ancestry = std::iter::successors(Some(tree.parent(node)), |&node| Some(tree.parent(node)));
    let mut around = ancestry.take_while(|&node| node != ROOT).filter_map(|directory| clutter_at(tree, directory));
    around.any(|clutter| clutter.kind == AdviceKind::Cache)
}

fn clutter_at(tree: &Tree, directory: NodeId) -> Option<&'static Clutter> {
    let is_end_of_path = |ending: &&str| {
        // The root's name is empty, like what comes before a leading slash.
        let ancestry = std::iter::successors(Some(directory), |&node| Some(tree.parent(node)));
        // The first test is much the quicker, and nearly always settles it.
        ending.as_bytes().ends_with(tree.name(directory))
            && ending.as_bytes().rsplit(|&byte| byte == b'/').zip(ancestry).all(|(name, node)| tree.name(node) == name)
    };
    clutter::IN_DIRECTORIES.iter().find(|clutter| clutter.directories.iter().any(is_end_of_path))
}

fn describe(tree: &Tree, installed: &[Installed], tally: Tally, has_layers: bool) -> Advice {
    let mut places = Vec::from_iter(tally.by_place);
    places.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let name_of = |&(place, _): &(Place, Bytes)| match place {
        Place::Directory(node) => path::text(&tree.path(node)).into_owned(),
        Place::Package(index) => installed[index].name.clone(),
    };
    let heaviest_layer = tally.by_layer.iter().max_by_key(|(_, bytes)| **bytes).map(|(layer, _)| layer + 1);
    Advice {
        kind: tally.clutter.kind,
        name: tally.clutter.name.to_owned(),
        bytes: places.iter().map(|&(_, bytes)| bytes).sum(),
        files: tally.files,
        places: places.iter().take(MOST_PLACES).map(name_of).collect(),
        added_by: heaviest_layer.filter(|_| has_layers),
        change: tally.clutter.change.to_owned(),
    }
}
