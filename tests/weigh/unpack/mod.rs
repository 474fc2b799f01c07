//! Writing a parcel's root to disk, as `serve` does. These tests call the library.

mod beside_umoci;
mod escapes;
mod plain_user;
mod sources;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use isoprof::Watch;
use isoprof::record::Parcel;
use isoprof::spec::Unpacked;
use isoprof::weigh::{self, Error, Options};

use crate::rig::*;

/// `cap_net_raw=ep`.
const CAPABILITY: [u8; 20] = [1, 0, 0, 2, 0, 0x20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

/// Unpacks to `scratch/root`, and checks that nothing else is left in `scratch`.
fn try_unpack(home: &Home, name: &str, watch: &dyn Watch) -> Result<(Parcel, Unpacked), Error> {
    let scratch = home.path("scratch");
    let _ = fs::remove_dir_all(&scratch);
    fs::create_dir(&scratch).unwrap();
    let mut options = Options::new([name]);
    options.cache = false;
    let outcome = weigh::unpack(name, &options, &scratch.join("root"), watch);
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), usize::from(outcome.is_ok()), "{outcome:?}");
    outcome
}

fn unpack(home: &Home, name: &str) -> Unpacked {
    try_unpack(home, name, &()).unwrap().1
}

/// Writes the image, and returns its name.
fn layout(home: &Home, image: &Image) -> String {
    let _ = fs::remove_dir_all(home.path("layout"));
    Store::of(image).write(&home.path("layout"));
    format!("oci:{}", home.path("layout").display())
}

#[derive(Clone, Debug, PartialEq)]
struct OnDisk {
    /// With the type.
    mode: u32,
    owner: (u32, u32),
    modified: (i64, i64),
    /// A digest, or a symlink's target.
    contents: String,
    /// The first of its hard links.
    first_name: PathBuf,
    xattrs: BTreeMap<String, Vec<u8>>,
}

/// Everything beneath `root`, and the root itself, by the system's own account.
fn survey(root: &Path) -> BTreeMap<PathBuf, OnDisk> {
    let mut first_names = BTreeMap::new();
    let mut found = BTreeMap::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let (metadata, name) = (path.symlink_metadata().unwrap(), path.strip_prefix(root).unwrap().to_owned());
        let contents = match fs::read_link(&path) {
            Ok(target) => target.display().to_string(),
            Err(_) if metadata.is_file() => digest(&fs::read(&path).unwrap()),
            Err(_) => String::new(),
        };
        let xattr = |name: std::ffi::OsString| (name.display().to_string(), xattr::get(&path, &name).unwrap().unwrap());
        let on_disk = OnDisk {
            mode: metadata.mode(),
            owner: (metadata.uid(), metadata.gid()),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            contents,
            first_name: first_names.entry(metadata.ino()).or_insert(name.clone()).clone(),
            xattrs: xattr::list(&path).into_iter().flatten().map(xattr).collect(),
        };
        found.insert(name, on_disk);
    }
    found
}

#[track_caller]
fn assert_same(found: &BTreeMap<PathBuf, OnDisk>, expected: &BTreeMap<PathBuf, OnDisk>, context: &str) {
    for path in found.keys().chain(expected.keys()) {
        assert_eq!(found.get(path), expected.get(path), "{context}: /{}", path.display());
    }
}
