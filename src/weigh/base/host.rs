//! The base system of a FreeBSD host, on which `pkg:` stands when no other is named.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;
use walkdir::WalkDir;

use crate::Watch;
use crate::record::{Base, Bytes, Parcel, ParcelKind, Weight};
use crate::weigh::image::platform::Platform;
use crate::weigh::io::interruptible;

/// What `base.txz` fills, but for `/boot`, `/etc` and `/var`, where a host has much of its own.
const DIRECTORIES: [&str; 12] = [
    "bin",
    "lib",
    "libexec",
    "rescue",
    "sbin",
    "usr/bin",
    "usr/include",
    "usr/lib",
    "usr/libdata",
    "usr/libexec",
    "usr/sbin",
    "usr/share",
];
/// These come in archives of their own.
const DEBUG_FILES: &str = "usr/lib/debug";

/// Whether the parcel's packages are for this machine's system.
pub(super) fn is_base_of(parcel: &Parcel) -> bool {
    let platform = parcel.platform.as_ref().and_then(|platform| platform.parse::<Platform>().ok());
    let is_for_this_machine = platform.is_some_and(|platform| Platform::host().runs(&platform));
    cfg!(target_os = "freebsd") && parcel.kind == ParcelKind::Pkg && is_for_this_machine
}

/// `None` if part of it cannot be read.
pub(super) fn base(watch: &dyn Watch) -> Result<Option<Base>> {
    let size = size_beneath(Path::new("/"), watch);
    interruptible::check(watch)?;
    Ok(size.ok().map(|size| Base {
        name: "this host's base system".into(),
        inferred: true,
        layers: None,
        weight: Weight { installed_bytes: Some(size), ..Weight::default() },
    }))
}

fn size_beneath(root: &Path, watch: &dyn Watch) -> io::Result<Bytes> {
    let debug_files = root.join(DEBUG_FILES);
    let mut seen = HashSet::default();
    let mut size = Bytes(0);
    for directory in DIRECTORIES.map(|name| root.join(name)).into_iter().filter(|path| path.exists()) {
        for entry in WalkDir::new(directory).into_iter().filter_entry(|entry| entry.path() != debug_files) {
            interruptible::check(watch)?;
            let metadata = entry?.path().symlink_metadata()?;
            if metadata.is_file() && seen.insert((metadata.dev(), metadata.ino())) {
                size += Bytes(metadata.len());
            }
        }
    }
    Ok(size)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_the_base_systems_files_count_and_each_once() {
        let root = tempfile::tempdir().unwrap();
        for (path, size) in [("bin/sh", 1), ("usr/lib/libc", 20), ("usr/lib/debug/sh", 300), ("usr/local/bin/a", 4000)]
        {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, vec![0; size]).unwrap();
        }
        fs::hard_link(root.path().join("bin/sh"), root.path().join("usr/lib/sh")).unwrap();
        assert_eq!(size_beneath(root.path(), &()).unwrap(), Bytes(21));
    }
}
