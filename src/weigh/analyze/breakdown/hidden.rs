//! Names the files that are downloaded and never seen.

use std::cmp::Reverse;

use crate::record::{Bytes, Fate, Hidden, HiddenFile};
use crate::weigh::fs::tree::{Buried, FileId, Tree};
use crate::weigh::io::path;

const MOST_NAMED: usize = 20;

pub(super) fn find(tree: &Tree, layers: usize) -> Hidden {
    let size = |buried: &Buried| tree.file(buried.file).size;
    let mut buried = tree.buried();
    let (files, bytes) = (buried.len() as u64, buried.iter().map(size).sum());
    let mut hidden_by_layer = vec![Bytes(0); layers];
    for buried in &buried {
        if let Some(bytes) = hidden_by_layer.get_mut(buried.by_layer) {
            *bytes += size(buried);
        }
    }
    buried.retain(|buried| size(buried).0 > 0);
    buried.sort_by_key(|buried| Reverse(size(buried)));
    buried.truncate(MOST_NAMED);
    let describe = |(buried, successor): (&Buried, Option<FileId>)| HiddenFile {
        path: path::text(&tree.path(buried.node)).into_owned(),
        bytes: size(buried),
        added_by: tree.layer_of(buried.file) + 1,
        hidden_by: buried.by_layer + 1,
        fate: fate(tree, buried.file, successor),
    };
    let largest = buried.iter().zip(tree.successors(&buried)).map(describe).collect();
    Hidden { files, bytes, largest, hidden_by_layer }
}

fn fate(tree: &Tree, file: FileId, successor: Option<FileId>) -> Fate {
    let Some(successor) = successor else { return Fate::Deleted };
    let (old, new) = (tree.file(file), tree.file(successor));
    let is_same = old.size == new.size && old.fingerprint.is_some() && old.fingerprint == new.fingerprint;
    if is_same { Fate::Rewritten } else { Fate::Replaced }
}
