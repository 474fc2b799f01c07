//! How layers are decoded, checked and laid over one another.

use serde_json::json;
use tar::EntryType;

use crate::rig::*;

fn installed(layers: impl IntoIterator<Item = Tar>) -> u64 {
    weigh_image(&Image::of(layers), &[]).parcel()["installed_bytes"].as_u64().unwrap()
}

#[test]
fn an_opaque_marker_hides_only_lower_layers_wherever_it_sits() {
    let lower = Tar::new().sized("a/old", 1).sized("a/sub/old", 2).sized("b", 4);
    let early = Tar::new().sized("a/.wh..wh..opq", 0).sized("a/sub/new", 8);
    let late = Tar::new().sized("a/sub/new", 8).sized("a/.wh..wh..opq", 0);
    assert_eq!(installed([lower.clone(), early]), 12);
    assert_eq!(installed([lower, late]), 12);
}

#[test]
fn markers_are_never_files_and_spare_their_own_layer() {
    let only = Tar::new().sized("bin/kept", 1).program("bin/.wh.kept", "xx").program("bin/.wh..wh..opq", "xxxx");
    let run = weigh_image(&Image::of([only]), &[]);
    assert_eq!(run.parcel()["installed_bytes"], 1);
    assert_eq!(run.parcel()["executables"]["count"], 0);
}

#[test]
fn a_directory_that_was_just_replaced_or_deleted_is_made_again() {
    let through_link = Tar::new().symlink("d/link", ".").sized("d/link/a", 1).sized("d/link/link", 2);
    assert_eq!(installed([through_link.sized("d/link/b", 4)]), 5);
    assert_eq!(installed([Tar::new().sized("d/a", 1), Tar::new().sized(".wh.d", 0).sized("d/b", 2)]), 2);
}

#[test]
fn a_hard_link_keeps_the_file_that_its_own_layer_saw_and_counts_once() {
    let lower = Tar::new().program("bin/a", [0; 100]).hard_link("bin/b", "bin/a").hard_link("bin/c", "./bin/a");
    let run = weigh_image(&Image::of([lower, Tar::new().sized("bin/a", 7)]), &[]);
    assert_eq!(run.parcel()["installed_bytes"], 107);
    assert_eq!(run.parcel()["executables"]["count"], 2);
    assert_eq!(run.parcel()["layers"][0]["hidden_bytes"], 0);
}

#[test]
fn paths_and_links_stay_inside_the_image() {
    let tar = Tar::new().symlink("up", "../../..").sized("../../a", 1).sized("/up/a", 2).symlink("bin", "/usr/bin");
    let run = weigh_image(&Image::of([tar]), &["--keep", "/up/etc/passwd"]);
    let parcel = run.failed("does not hold /up/etc/passwd");
    assert_eq!(json!([parcel["installed_bytes"], parcel["executables"]["count"]]), json!([2, 0]));
    weigh_image(&Image::of([Tar::new().hard_link("a", "../../etc/passwd")]), &[]).failed("hard link to /etc/passwd");
}

#[test]
fn every_codec_is_known_by_its_magic_whatever_its_label() {
    let tar = Tar::new().noise("a", 3000).noise("b", 5000).plain();
    let (front, back) = tar.split_at(2000);
    let skippable = b"\x50\x2a\x4d\x18\x03\0\0\0toc".to_vec();
    let blobs = [
        tar.clone(),
        [gzip(front), gzip(back), gzip(b"")].concat(),
        [skippable.clone(), zstd(front), skippable.clone(), zstd(back), skippable].concat(),
        liblzma::encode_all(&tar[..], 0).unwrap(),
    ];
    let labels = ["application/vnd.oci.image.layer.v1.tar", "application/vnd.docker.image.rootfs.diff.tar.zstd"];
    for (blob, label) in blobs.iter().flat_map(|blob| labels.map(|label| (blob, label))) {
        let image = Image { layers: vec![(label, blob.clone())], ..Image::of([Tar::new()]) };
        let run = weigh_image(&image, &[]);
        assert_eq!(run.parcel()["installed_bytes"], 8000);
        assert_eq!(run.parcel()["download_bytes"], blob.len());
    }
}

/// Streams that GNU tar or the `tar` crate would stop at, and the bytes of the files in each.
pub fn odd_streams() -> Vec<(&'static str, Vec<u8>, u64)> {
    let one = || Tar::new().sized("a", 5);
    let pax = |records: &str| Tar::new().entry(EntryType::XHeader, "pax", "", 0, records.as_bytes());
    let mut blank_numbers = header(EntryType::Regular, "b", "", 0, 0);
    (blank_numbers.as_old_mut().mode, blank_numbers.as_old_mut().size) = ([b' '; 8], [0; 12]);
    blank_numbers.set_cksum();
    let mut old_directory = header(EntryType::Regular, "d/", "", 0o755, 0);
    old_directory.as_old_mut().linkflag = [0];
    old_directory.set_cksum();
    vec![
        ("no end marker", one().0, 5),
        ("no padding", one().0[..517].to_vec(), 5),
        ("half an end marker", [one().0, vec![0; 512]].concat(), 5),
        ("bytes after the end", [one().plain(), vec![7; 600_000]].concat(), 5),
        ("nothing at all", Vec::new(), 0),
        ("a link with a size", one().raw(&header(EntryType::Link, "b", "a", 0, 5), b"").sized("c", 1).plain(), 6),
        (
            "a directory with a size",
            Tar::new().raw(&header(EntryType::Directory, "d", "", 0o755, 4096), b"").sized("c", 1).plain(),
            1,
        ),
        ("blank numbers", one().raw(&blank_numbers, b"").plain(), 5),
        ("a directory known by its slash", Tar::new().raw(&old_directory, b"").sized("d/c", 1).plain(), 1),
        ("a newline in an extended name", pax("12 path=a\nb\n").sized("a", 2).sized("a", 1).plain(), 3),
        (
            "a size in an extended header",
            pax("10 size=3\n").raw(&header(EntryType::Regular, "a", "", 0o644, 0), b"xyz").plain(),
            3,
        ),
    ]
}

#[test]
fn odd_streams_are_read_as_runtimes_read_them() {
    for (what, stream, bytes) in odd_streams() {
        assert_eq!(weigh_image(&Image::of_streams([stream]), &[]).parcel()["installed_bytes"], bytes, "{what}");
    }
}

#[test]
fn a_damaged_layer_is_named_and_the_other_parcels_are_still_weighed() {
    let home = Home::new();
    let image = Image::of([Tar::new().sized("a", 1), Tar::new().noise("b", 9000)]);
    Store::of(&Image::weighing(10)).write(&home.path("sound"));
    let weigh_with = |damage: fn(&mut Vec<u8>)| {
        let mut store = Store::of(&image);
        damage(store.blobs.get_mut(&digest(&image.layers[1].1)).unwrap());
        store.write(&home.path("damaged"));
        let run = home.weigh(&["oci:damaged", "oci:sound"]);
        assert!(run.failed("layer 2")["installed_bytes"].is_null());
        assert_eq!(run.record["parcels"][1]["installed_bytes"], 10);
        assert_eq!(run.stderr().lines().count(), 1);
        run
    };
    weigh_with(|blob| blob[4000] ^= 1).failed("do not match its digest");
    assert!(weigh_with(|blob| blob.truncate(4000)).failed("stated size")["download_bytes"].is_null());
    weigh_with(|blob| blob.push(0)).failed("longer than its stated size");
    weigh_image(&Image::of_streams([vec![1; 2000]]), &[]).failed("not a valid tar archive");
    weigh_image(&Image::of_streams([Tar::new().sized("a", 900).0[..1000].to_vec()]), &[]).failed("cut short");
}

#[test]
fn a_foreign_layer_is_tried_in_the_registry_and_otherwise_counted_unopened() {
    let elsewhere = Server::start(|_| Reply::new(404, ""));
    let image = Image::of([Tar::new().noise("base", 500), Tar::new().sized("app", 5)]);
    let mut store = Store::edited(&image, |manifest| {
        manifest["layers"][0]["mediaType"] = "application/vnd.docker.image.rootfs.foreign.diff.tar.gzip".into();
        manifest["layers"][0]["urls"] = json!([format!("http://{}/base", elsewhere.host())]);
    });
    assert_eq!(Home::new().weigh(&[&Server::of(store.clone()).image()]).parcel()["installed_bytes"], 505);

    store.blobs.remove(&digest(&image.layers[0].1));
    let run = Home::new().weigh(&[&Server::of(store).image()]);
    assert_eq!(run.parcel()["download_bytes"], image.download_bytes());
    assert!(run.parcel()["installed_bytes"].is_null() && run.parcel()["packages"].is_null());
    assert!(run.shows("were not opened: layer 1"));
    assert!(elsewhere.requests("").is_empty());
}
