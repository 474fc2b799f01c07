//! Weighs a tar of a root directory, such as FreeBSD's `base.txz`.

use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::analyze;
use super::analyze::needed::ProcessConfig;
use super::fs::layer::{Allowances, Covers, Scan, Scanner, Summary, Threads, Wanted};
use super::fs::tree::Tree;
use super::image::source::Request;
use super::io::digest::{Digest, SHA256};
use super::io::interruptible::Interruptible;
use super::io::{input, spool};
use crate::Watch;
use crate::record::{Bytes, Field, Gap, Parcel};

/// An archive that has been read.
pub(super) struct OpenArchive {
    pub file: File,
    pub digest: Digest,
    pub summary: Arc<Summary>,
}

/// Gives nothing back if it was not read.
pub(super) fn weigh(
    path: &Path,
    request: &Request,
    keep: &[String],
    parcel: &mut Parcel,
) -> Result<Option<OpenArchive>> {
    let watch = request.watch;
    let mut file = input::open(path, "pipe a tar in, as in `docker export NAME | isoprof weigh rootfs:-`")?;
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "it is a directory; dir:{} weighs it as a root", path.display());
    parcel.gaps.push(Gap::absent(Field::Platform, "a tar of a root directory has no manifest"));
    if request.wire_only && metadata.is_file() {
        parcel.download_bytes = Some(Bytes(metadata.len()));
        parcel.gaps.push(Gap::absent(Field::Digest, "--wire-only does not read the archive"));
        analyze::omit(parcel, "--wire-only does not read the archive");
        return Ok(None);
    }
    if let Some(scratch) = request.scratch.filter(|_| !metadata.is_file()) {
        file = spool::whole(Interruptible { input: &file, give_up: || watch.stop_requested() }, scratch)?;
    }

    let first_scan = scan(&file, &Wanted::named(analyze::reads_whole), watch)?;
    let mut summary = first_scan.summary()?;
    let digest = first_scan.digest().context("it could not be hashed")?.clone();
    ensure!(!summary.entries.is_empty(), "it holds no files");
    parcel.digest = Some(digest.to_string());
    parcel.download_bytes = Some(Bytes(summary.stored_bytes));
    if !summary.compressed {
        parcel.gaps.push(Gap::uncompressed_root());
    }

    let missed = Tree::of_root(&summary.entries, None, watch)?.missed_contents(analyze::reads_whole);
    if !missed.paths.is_empty() && file.metadata()?.is_file() {
        summary = scan(&file, &missed, watch)?.accept(&digest, summary.stored_bytes)?;
    }
    let tree = Tree::of_root(&summary.entries, None, watch)?;
    if tree.find(b"manifest.json")?.is_some() || tree.find(b"oci-layout")?.is_some() {
        let reason = "these may be the files of a saved image, which is weighed without the prefix rootfs:";
        parcel.gaps.push(Gap::note(Field::InstalledBytes, reason));
    }
    analyze::tree(&tree, &ProcessConfig::default(), keep, parcel)?;
    parcel.unpack_ms = Some(summary.unpack_ms);
    Ok(Some(OpenArchive { file, digest, summary }))
}

fn scan(mut file: &File, wanted: &Wanted, watch: &dyn Watch) -> Result<Scan> {
    if file.metadata()?.is_file() {
        file.rewind()?;
    }
    let input = Interruptible { input: file, give_up: || watch.stop_requested() };
    let scanner = Scanner { threads: Threads::One, allowances: &Allowances::default(), wanted, watch };
    Ok(scanner.scan(input, SHA256, Covers::Stored)?)
}
