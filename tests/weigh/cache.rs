//! The cache of layer summaries and manifests.

use std::fs::{self, File};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::rig::*;
use crate::{platforms, sample};

fn entries(home: &Home) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(home.path("")).into_iter().flatten().filter(|it| it.file_type().is_file());
    files.map(walkdir::DirEntry::into_path).collect()
}

fn downloads(server: &Server) -> usize {
    sample::image().layers.iter().map(|(_, blob)| server.requests(&digest(blob)).len()).sum()
}

#[test]
fn a_repeat_downloads_no_layer_and_a_damaged_entry_is_ignored() {
    let (home, server, layers) = (Home::new(), Server::of(Store::of(&sample::image())), sample::layers().len());
    let first = home.weigh(&[&server.image()]);
    assert_eq!(home.weigh(&[&server.image()]).parcel(), first.parcel());
    assert_eq!(downloads(&server), layers);

    let entries = entries(&home);
    assert_eq!(entries[0].parent().unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    let mut flipped = fs::read(&entries[0]).unwrap();
    flipped[10] ^= 1;
    fs::copy(&entries[0], &entries[1]).unwrap();
    fs::write(&entries[0], flipped).unwrap();
    fs::write(&entries[2], "").unwrap();
    assert_eq!(tree_figures(home.weigh(&[&server.image()]).parcel()), tree_figures(first.parcel()));
    assert_eq!(downloads(&server), layers + 3);
}

#[test]
fn no_cache_neither_writes_nor_reads_yet_fetches_a_shared_layer_once() {
    let (home, server, layers) = (Home::new(), Server::of(Store::of(&sample::image())), sample::layers().len());
    home.weigh(&[&server.image(), &server.image(), "--no-cache"]).parcel();
    assert_eq!((downloads(&server), entries(&home).len()), (layers, 0));
    home.weigh(&[&server.image()]).parcel();
    home.weigh(&[&server.image(), "--no-cache"]).parcel();
    assert_eq!(downloads(&server), 3 * layers);
}

#[test]
fn the_cache_hides_neither_damage_on_disk_nor_a_false_size() {
    let (home, image) = (Home::new(), Image::weighing(900));
    Store::of(&image).write(&home.path("layout"));
    home.weigh(&["oci:layout", &Server::of(Store::of(&image)).image()]).parcel();
    let mut blob = image.layers[0].1.clone();
    let path = format!("layout/{}", blob_path(&digest(&blob)));
    blob[500] ^= 1;
    home.write(&path, blob);
    home.weigh(&["oci:layout"]).failed("do not match its digest");
    let liar = Server::of(Store::edited(&image, |manifest| manifest["layers"][0]["size"] = 5.into()));
    home.weigh(&[&liar.image()]).failed("stated size");
}

#[test]
fn concurrent_runs_share_it_and_an_unusable_one_costs_only_time() {
    let (home, server) = (Home::new(), Server::of(Store::of(&sample::image())));
    let expected = tree_figures(home.weigh(&[&server.image(), "--no-cache"]).parcel());
    let runs: Vec<_> =
        (0..12).map(|_| home.command(&[&server.image()]).stdout(Stdio::piped()).spawn().unwrap()).collect();
    for run in runs {
        assert_eq!(tree_figures(Weighed::from(run.wait_with_output().unwrap()).parcel()), expected);
    }
    assert_eq!(entries(&home).len(), sample::layers().len());

    let blocked = Home::new();
    blocked.write("cache", "a file");
    assert_eq!(tree_figures(blocked.weigh(&[&server.image()]).parcel()), expected);
}

/// The directory that holds the cache's sections, once a run has stored a summary.
fn root(home: &Home) -> PathBuf {
    let summary = entries(home).into_iter().find(|path| path.parent().unwrap().ends_with("isoprof/layers")).unwrap();
    summary.ancestors().nth(2).unwrap().to_owned()
}

fn set_age(path: &Path, days: u64) {
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60)).unwrap();
}

/// A sparse file, which takes no room.
fn plant(path: PathBuf, bytes: u64, days: u64) -> PathBuf {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap()).unwrap();
    File::create(&path).unwrap().set_len(bytes).unwrap();
    set_age(&path, days);
    path
}

#[test]
fn an_entry_is_used_for_thirty_days() {
    let (home, server, layers) = (Home::new(), Server::of(Store::of(&sample::image())), sample::layers().len());
    home.weigh(&[&server.image()]).parcel();
    for (days, expected) in [(29, layers), (31, 2 * layers)] {
        entries(&home).iter().for_each(|entry| set_age(entry, days));
        home.weigh(&[&server.image()]).parcel();
        assert_eq!(downloads(&server), expected);
    }
}

#[test]
fn any_run_removes_what_has_expired_and_nothing_that_isoprof_did_not_write() {
    let home = Home::new();
    home.weigh(&[&Server::of(Store::of(&Image::weighing(7))).image()]).parcel();
    let (root, hash) = (root(&home), "a".repeat(64));
    let old = |path: &str| plant(root.join(path), 1, 40);
    let ours =
        [old(&format!("layers/{hash}")), old(&format!("catalogues/{hash}")), old("layers/.isoprof-unfinished-1")];
    let theirs = [old("layers/notes.txt"), old(&hash), old(&format!("mine/{hash}")), old(&format!("linked/{hash}"))];
    fs::remove_dir(root.join("manifests")).unwrap();
    symlink("linked", root.join("manifests")).unwrap();
    let link = root.join("layers").join("b".repeat(64));
    symlink("notes.txt", &link).unwrap();

    home.write("root/file", "x");
    home.weigh(&["dir:root", "--no-cache"]).parcel();
    assert!(ours.iter().all(|path| path.exists()));
    home.weigh(&["dir:root"]).parcel();
    assert!(!ours.iter().any(|path| path.exists()));
    assert!(theirs.iter().chain([&link]).all(|path| path.exists()));
}

#[test]
fn the_oldest_entries_go_when_there_is_more_than_a_gibibyte() {
    let (home, server) = (Home::new(), Server::of(Store::of(&sample::image())));
    home.weigh(&[&server.image()]).parcel();
    let root = root(&home);
    let entry = |section: &str, days: u64| plant(root.join(section).join(format!("{days:064}")), 400 << 20, days);
    let large = [entry("layers", 1), entry("catalogues", 2), entry("layers", 3), entry("manifests", 4)];
    home.weigh(&[&server.image()]).parcel();
    assert_eq!(large.map(|path| path.exists()), [true, true, false, false]);
    home.weigh(&[&server.image()]).parcel();
    assert_eq!(downloads(&server), sample::layers().len());
}

/// What Docker Hub would count.
fn pulls(server: &Server) -> usize {
    server.requests("/manifests/").iter().filter(|request| request.method == "GET").count()
}

#[test]
fn an_unchanged_image_costs_no_pull_by_tag_or_by_digest() {
    let store = platforms::builds(&["linux/amd64", "linux/arm64"]);
    let index = store.entries[0]["digest"].as_str().unwrap().to_owned();
    let (home, server) = (Home::new(), Server::meddling(store, "/manifests/", |_, reply| reply.with_digest()));
    let weigh = |name: &str, option| home.weigh(&[name, "--platform=linux/arm64", option]);
    let first = weigh(&server.image(), "--timeout=20s");
    assert_eq!(pulls(&server), 2);
    assert_eq!(weigh(&server.image(), "--timeout=20s").parcel(), first.parcel());
    assert_eq!(
        weigh(&format!("{}@{index}", server.image()), "--wire-only").parcel()["digest"],
        first.parcel()["digest"]
    );
    assert_eq!(pulls(&server), 2);
    weigh(&server.image(), "--no-cache").parcel();
    assert_eq!(pulls(&server), 4);
}

#[test]
fn a_cached_manifest_hides_neither_a_moved_tag_nor_a_refusal() {
    let served = Arc::new(Mutex::new(Some(Store::of(&Image::weighing(7)))));
    let current = Arc::clone(&served);
    let server = Server::start(move |request| match &*current.lock().unwrap() {
        Some(store) => store.answer(request).with_digest(),
        None => Reply::new(403, "it was withdrawn"),
    });
    let home = Home::new();
    assert_eq!(home.weigh(&[&server.image()]).parcel()["installed_bytes"], 7);
    *served.lock().unwrap() = Some(Store::of(&Image::weighing(8)));
    let moved = home.weigh(&[&server.image()]);
    assert_eq!(moved.parcel()["installed_bytes"], 8);

    *served.lock().unwrap() = None;
    let by_digest = format!("{}@{}", server.image(), moved.parcel()["digest"].as_str().unwrap());
    for name in [server.image(), by_digest] {
        home.weigh(&[&name]).failed("it was withdrawn");
    }
}
