//! The cache of layer summaries.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use crate::rig::*;
use crate::sample;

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
