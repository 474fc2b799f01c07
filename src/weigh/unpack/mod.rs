//! Writes a weighed parcel's root to disk.
//!
//! Weighing has already applied every whiteout and followed every link, in memory. So only the finished tree is
//! written: all directories first, and then each file once, under a path that passes through no symlink. Nothing on
//! disk is ever replaced or followed, which is why no tar can lead outside.

mod copy;
mod extract;
pub(super) mod plan;
mod root;
pub(super) mod sink;
mod startup;
mod user;
mod xattrs;

use std::cmp::Reverse;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};

use super::analyze::needed::ProcessConfig;
use super::fs::layer::Covers;
use super::image::OpenImage;
use super::image::platform::Platform;
use super::image::source::{Contents, NotTheBlob};
use super::io::crew::Crew;
use super::io::spool::Slice;
use super::opened::Opened;
use crate::Watch;
use crate::spec::Unpacked;
use crate::sys::scratch;
use extract::Promise;
use plan::{Item, Plan};
use root::Root;
use sink::Sink;

pub(super) struct Target<'a> {
    pub dir: &'a Path,
    /// The parent of `dir`.
    pub scratch: &'a Path,
    /// The parcel's.
    pub name: &'a str,
    pub watch: &'a dyn Watch,
}

pub(super) fn write(opened: &Opened, target: &Target) -> Result<Unpacked> {
    let Target { dir, watch, .. } = *target;
    let no_process = ProcessConfig::default();
    let (process, platform) = match opened {
        Opened::Image(open) => (&open.image.process, open.image.platform.as_ref()),
        _ => (&no_process, None),
    };
    ensure!(!platform.is_some_and(Platform::is_windows), "a Windows image cannot be unpacked");
    if let Opened::Directory(open) = opened
        && let Some(first) = open.listing.unreadable.first()
    {
        bail!("cannot read {first}");
    }
    let tree = opened.tree(watch)?.context("it has foreign layers, which are kept elsewhere")?;
    let plan = Plan::of(&tree, |_| true)?;
    plan.demand.check(target.scratch)?;

    DirBuilder::new().mode(0o700).create(dir).with_context(|| format!("cannot make {}", dir.display()))?;
    let fill = || {
        let root = Root::begin(dir, &plan, watch)?;
        write_files(opened, &plan, &root, target)?;
        let startup = startup::of(process, &tree, dir)?;
        Ok(Unpacked {
            dir: dir.to_owned(),
            os: platform.map(|platform| platform.os().to_owned()),
            architecture: platform.map(|platform| platform.architecture().to_owned()),
            startup,
            withheld: root.finish()?,
        })
    };
    fill().inspect_err(|_| {
        if let Err(error) = scratch::remove_tree(dir) {
            watch.notice(&format!("{error:#}"));
        }
    })
}

/// Reads the items of `plan` from the parcel again.
pub(super) fn write_files(opened: &Opened, plan: &Plan, root: &impl Sink, target: &Target) -> Result<()> {
    match opened {
        Opened::Image(open) => write_layers(open, plan, root, target),
        Opened::Archive(open) => {
            let promise = Promise { digest: &open.digest, covers: Covers::Stored, size: open.summary.stored_bytes };
            extract::layer(Slice { file: &open.file, offset: 0 }, &promise, &plan.items, root, target.watch)
        }
        Opened::Directory(open) => copy::directory(&open.disk, &plan.items, root, target.watch),
        Opened::Plan { .. } | Opened::Unread => bail!("it has no files to unpack"),
    }
}

/// No two layers write the same path, so they need no order. One of which nothing is left is not read again.
fn write_layers(open: &OpenImage, plan: &Plan, root: &impl Sink, target: &Target) -> Result<()> {
    let index_of = |items: &[Item]| usize::from(items[0].origin.layer);
    let size_of = |items: &[Item]| open.image.layers[index_of(items)].size;
    let mut jobs: Vec<&[Item]> = plan.items.chunk_by(|a, b| a.origin.layer == b.origin.layer).collect();
    jobs.sort_by_key(|items| Reverse(size_of(items)));
    let total_bytes: u64 = jobs.iter().map(|items| size_of(items)).sum();
    let done_bytes = AtomicU64::new(0);

    Crew::run(&jobs, target.watch, |items, watch| {
        let blob = &open.image.layers[index_of(items)];
        let promise = Promise { digest: &blob.digest, covers: blob.covers, size: blob.size };
        let write_layer = || match open.store.layer(blob)? {
            Some(Contents::Stream(stream)) => extract::layer(stream, &promise, items, root, watch),
            Some(Contents::Outside(stream)) => {
                let outcome = extract::layer(stream, &promise, items, root, watch);
                outcome.map_err(|error| if error.is::<extract::Changed>() { NotTheBlob.into() } else { error })
            }
            Some(Contents::Scanned(_)) | None => bail!("its blob is missing"),
        };
        write_layer().with_context(|| blob.label(index_of(items)))?;
        let done = done_bytes.fetch_add(blob.size, Relaxed) + blob.size;
        target.watch.progress(target.name, done as f64 / total_bytes.max(1) as f64);
        Ok(())
    })
}
