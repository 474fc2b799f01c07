//! Finds the files whose contents are stored more than once.

use std::cmp::Reverse;
use std::io;

use crate::record::{Bytes, Duplicate, Duplicates, Place};
use crate::weigh::fs::fingerprint::Fingerprint;
use crate::weigh::fs::tree::{FileId, NodeId, Tree};
use crate::weigh::io::{limits, path};

const MOST_NAMED: usize = 10;
const MOST_PLACES: usize = 4;

struct Candidate {
    size: Bytes,
    fingerprint: Option<Fingerprint>,
    node: NodeId,
    file: FileId,
}

pub(super) fn find(tree: &Tree, files: &[(NodeId, FileId)], has_layers: bool) -> io::Result<Duplicates> {
    let mut candidates = of_equal_size(tree, files);
    if tree.is_on_disk() {
        limits::COMPARED.check(candidates.iter().map(|candidate| candidate.size).sum::<Bytes>().0)?;
    }
    for candidate in &mut candidates {
        candidate.fingerprint = tree.fingerprint(candidate.node, candidate.file)?;
    }
    candidates.retain(|candidate| candidate.fingerprint.is_some());
    candidates.sort_unstable_by_key(|candidate| (candidate.size, candidate.fingerprint, candidate.node));

    let alike = candidates.chunk_by(|one, other| (one.size, one.fingerprint) == (other.size, other.fingerprint));
    let mut groups: Vec<&[Candidate]> = alike.filter(|copies| copies.len() > 1).collect();
    let spare_bytes = |copies: &&[Candidate]| copies[1..].iter().map(|copy| copy.size).sum::<Bytes>();
    groups.sort_by_cached_key(|copies| Reverse(spare_bytes(copies)));
    let place = |copy: &Candidate| Place {
        path: path::text(&tree.path(copy.node)).into_owned(),
        added_by: has_layers.then(|| tree.layer_of(copy.file) + 1),
    };
    let describe = |copies: &&[Candidate]| Duplicate {
        bytes: copies[0].size,
        copies: copies.len() as u64,
        places: copies.iter().take(MOST_PLACES).map(place).collect(),
    };
    Ok(Duplicates {
        files: groups.iter().map(|copies| copies.len() as u64 - 1).sum(),
        bytes: groups.iter().map(spare_bytes).sum(),
        largest: groups.iter().take(MOST_NAMED).map(describe).collect(),
    })
}

/// Only these can have a copy, so in a directory no other is read.
fn of_equal_size(tree: &Tree, files: &[(NodeId, FileId)]) -> Vec<Candidate> {
    let size = |&(_, file): &(NodeId, FileId)| tree.file(file).size;
    let mut large: Vec<_> = files.iter().copied().filter(|file| size(file).0 >= Fingerprint::SMALLEST_FILE).collect();
    large.sort_unstable_by_key(size);
    let shared = large.chunk_by(|one, other| size(one) == size(other)).filter(|files| files.len() > 1).flatten();
    shared.map(|&(node, file)| Candidate { size: tree.file(file).size, fingerprint: None, node, file }).collect()
}
