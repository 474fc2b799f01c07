//! The figures beyond a parcel's size: by layer, by package, and across images.

use serde_json::json;
use tar::EntryType;

use crate::rig::*;

#[test]
fn bytes_are_shared_out_among_layers_and_packages() {
    let base = Tar::new().symlink("bin", "usr/bin").program("usr/bin/sh", [0; 100]).sized("tmp/junk", 5000);
    let app = Tar::new().entry(EntryType::Regular, "usr/bin/app", "", 0o6755, &[0; 30]).sized("opt/stray", 4000);
    let app = app.dpkg(&[("app", &["/usr", "/usr/bin/app", "/usr/share/doc/gone"]), ("shell", &["/bin", "/bin/sh"])]);
    let mut image = Image::of([base, app, Tar::new().sized("tmp/.wh.junk", 0)]).with("Cmd", json!(["app"]));
    image.config["history"] = json!([
        {"created_by": "/bin/sh -c #(nop) ADD base /"},
        {"created_by": "ARG TOKEN=hunter2", "comment": "buildkit.dockerfile.v0", "empty_layer": true},
        {"created_by": "RUN |1 TOKEN=hunter2 /bin/sh -c install # buildkit"},
        {"created_by": "/bin/sh -c rm junk"},
    ]);
    let run = weigh_image(&image, &[]);
    let (layers, packages) = (&run.parcel()["layers"], &run.parcel()["packages"]["items"]);
    assert_eq!(
        json!([layers[0]["file_bytes"], layers[0]["hidden_bytes"], layers[1]["hidden_bytes"]]),
        json!([5100, 5000, 0])
    );
    assert_eq!(
        json!([0, 1, 2].map(|it| &layers[it]["instruction"])),
        json!(["ADD base /", "RUN install", "RUN rm junk"])
    );

    let figures =
        |index: usize| json!(["name", "installed_bytes", "reship_bytes", "needed"].map(|it| &packages[index][it]));
    assert_eq!(figures(0), json!(["app", 30, image.download_bytes() - image.layers[0].1.len(), true]));
    assert_eq!(figures(1), json!(["shell", 100, image.download_bytes(), false]));
    assert_eq!(run.parcel()["needed"]["packages"], 1);
    assert_eq!(run.parcel()["unowned"]["files"], 4);
    assert_eq!(run.parcel()["unowned"]["largest"][0], json!({"path": "/opt/stray", "bytes": 4000}));
    assert_eq!(run.parcel()["privileged"], json!([{"path": "/usr/bin/app", "setuid": true, "setgid": true}]));
}

#[test]
fn executables_are_the_files_with_an_execute_bit_directly_in_the_six_directories() {
    let tar = Tar::new().symlink("bin", "usr/bin").symlink("usr/sbin", "bin").program("usr/bin/a", "a");
    let tar = tar.hard_link("usr/local/sbin/b", "bin/a").symlink("bin/c", "a").file("usr/bin/notes", "n");
    let tar =
        tar.program("usr/bin/sub/d", "d").program("opt/bin/e", "e").entry(EntryType::Fifo, "sbin/f", "", 0o755, b"");
    assert_eq!(weigh_image(&Image::of([tar]), &[]).parcel()["executables"], json!({"count": 2, "symlinks": 1}));
}

#[test]
fn no_database_is_zero_packages_and_a_damaged_one_is_null() {
    assert_eq!(weigh_image(&Image::weighing(1), &[]).parcel()["packages"]["count"], 0);
    let run = weigh_image(&Image::of([Tar::new().noise("var/lib/rpm/rpmdb.sqlite", 5000)]), &[]);
    let parcel = run.failed("rpm");
    assert!(parcel["packages"].is_null());
    assert_eq!(parcel["installed_bytes"], 5000);
}

#[test]
fn a_database_that_is_a_link_to_an_earlier_file_is_still_read() {
    let status = "Package: a\nStatus: install ok installed\nVersion: 1\n";
    let objects = Tar::new().file("sysroot/objects/5e/1f.file", status);
    let hard = objects.clone().hard_link("var/lib/dpkg/status", "sysroot/objects/5e/1f.file");
    let soft = Tar::new().symlink("var/lib/dpkg/status", "/sysroot/objects/5e/1f.file");
    assert_eq!(weigh_image(&Image::of([hard]), &[]).parcel()["packages"]["count"], 1);
    assert_eq!(weigh_image(&Image::of([objects, soft]), &[]).parcel()["packages"]["count"], 1);
}

#[test]
fn images_share_layers_and_each_blob_counts_once() {
    let home = Home::new();
    let base = Tar::new().noise("base", 5000);
    let one = Image::of([base.clone(), Tar::new().noise("a", 100)]);
    let other = Image::of([base.clone(), Tar::new().sized(".wh.base", 0), base]);
    Store::of(&one).write(&home.path("one"));
    Store::of(&other).write(&home.path("other"));
    let run = home.weigh(&["oci:one", "oci:other"]);
    let shared = one.layers[0].1.len();
    assert_eq!(run.record["parcels"][1]["download_bytes"], other.download_bytes() - shared);
    assert_eq!(run.record["parcels"][1]["installed_bytes"], 5000);
    let total = one.download_bytes() + other.layers[1].1.len();
    assert_eq!(run.record["sharing"], json!({"shared_bytes": shared, "total_download_bytes": total}));
}

#[test]
fn wire_only_reads_no_layer_and_explains_each_null() {
    let image = Image::weighing(900);
    let server = Server::of(Store::of(&image));
    let run = Home::new().weigh(&[&server.image(), "--wire-only"]);
    assert_eq!(run.parcel()["download_bytes"], image.download_bytes());
    assert!(server.requests(&digest(&image.layers[0].1)).is_empty());
    for (field, _) in run.parcel().as_object().unwrap().iter().filter(|(_, value)| value.is_null()) {
        assert!(run.parcel()["gaps"].as_array().unwrap().iter().any(|gap| gap["field"] == *field), "{field}");
    }
    assert!(run.parcel()["installed_bytes"].is_null());
}
