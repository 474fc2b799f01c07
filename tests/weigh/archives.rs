//! Saved images in every wrapping.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::json;

use crate::rig::*;
use crate::sample;
use crate::support::need_programs;

fn piped(home: &Home, name: &str, archive: &[u8]) -> Weighed {
    let mut command = home.command(&[name]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(archive).unwrap();
    child.wait_with_output().unwrap().into()
}

/// As `docker save` wrote them before version 25: one layer for each image, and the manifest last.
fn docker_save(images: &[(&[&str], &Tar)]) -> Tar {
    let (mut archive, mut listing) = (Tar::new(), Vec::new());
    for (number, (tags, layer)) in images.iter().enumerate() {
        let (config, path) = (format!("{number}.json"), format!("{number}/layer.tar"));
        archive = archive.file(&config, Image::of([(*layer).clone()]).config.to_string()).file(&path, layer.plain());
        listing.push(json!({"Config": config, "RepoTags": tags, "Layers": [path]}));
    }
    archive.file("manifest.json", json!(listing).to_string())
}

#[test]
fn an_archive_weighs_the_same_compressed_or_not_from_a_file_or_a_pipe() {
    let (home, store) = (Home::new(), Store::of(&sample::image()));
    store.write(&home.path("layout"));
    let expected = tree_figures(home.weigh(&["layout/"]).parcel());
    for archive in [store.archive(), gzip(&store.archive()), zstd(&store.archive())] {
        let path = home.write("saved", &archive);
        for name in ["saved", "./saved:latest", "oci-archive:saved", "docker-archive:~/saved:latest"] {
            assert_eq!(tree_figures(home.weigh(&[name]).parcel()), expected, "{name}");
        }
        assert_eq!(tree_figures(piped(&home, "-", &archive).parcel()), expected);
        assert_eq!(tree_figures(Weighed::of(home.command(&["-"]).stdin(File::open(path).unwrap())).parcel()), expected);
    }
}

#[test]
fn an_archive_with_only_some_layers_compressed_says_so() {
    let (home, layers) = (Home::new(), [1, 2].map(|size| Tar::new().sized("a", size)));
    let listing = json!([{"Config": "config.json", "Layers": ["0.tar", "1.tar"]}]);
    let archive = Tar::new().file("config.json", Image::of(layers.clone()).config.to_string());
    let archive = archive.file("0.tar", layers[0].plain()).file("1.tar", gzip(&layers[1].plain()));
    home.write("mixed.tar", archive.file("manifest.json", listing.to_string()).plain());
    let gaps = home.weigh(&["mixed.tar"]).parcel()["gaps"].to_string();
    assert!(gaps.contains("1 of 2 layers are saved uncompressed and the rest compressed"), "{gaps}");
}

#[test]
fn among_several_images_the_user_chooses() {
    let home = Home::new();
    let layers = [1, 2, 3].map(|size| Tar::new().sized("a", size));
    let archive =
        docker_save(&[(&["app:1"], &layers[0]), (&["localhost/db:latest"], &layers[1]), (&[], &layers[2])]).plain();
    home.write("all.tar", &archive);
    home.weigh(&["all.tar"]).failed("one of app:1, localhost/db:latest, @2");
    assert!(
        home.weigh(&["all.tar:db"]).shows("uncompressed")
            && home.weigh(&["all.tar:db", "--wire-only"]).shows("uncompressed")
    );
    home.weigh(&["all.tar:web"]).failed("no image named web");
    for (choice, size) in [("app:1", 1), ("docker.io/library/app:1", 1), ("db", 2), ("@2", 3)] {
        assert_eq!(home.weigh(&[&format!("all.tar:{choice}")]).parcel()["installed_bytes"], size, "{choice}");
    }
    assert_eq!(piped(&home, "docker-archive:-:db", &archive).parcel()["installed_bytes"], 2);

    let mut store = Store::of(&Image::weighing(1));
    store.tag("alias", store.entries[0].clone());
    store.write(&home.path("layout"));
    assert_eq!(home.weigh(&["oci:layout"]).parcel()["installed_bytes"], 1);
    let other = store.add(&Image::weighing(2));
    store.tag("v2", other);
    store.write(&home.path("layout"));
    home.weigh(&["oci:layout"]).failed("one of latest, v2");
    assert_eq!(home.weigh(&["oci:layout:v2"]).parcel()["installed_bytes"], 2);
}

#[test]
fn a_legacy_layer_is_checked_against_its_diff_id_through_links_and_compression() {
    let (home, layer) = (Home::new(), Tar::new().sized("a", 9));
    let with_layer =
        |bytes: Vec<u8>| docker_save(&[(&[], &layer)]).file("real", bytes).symlink("0/layer.tar", "../real").plain();
    for wrap in [<[u8]>::to_vec, gzip] {
        home.write("image.tar", wrap(&with_layer(gzip(&layer.plain()))));
        assert_eq!(home.weigh(&["image.tar"]).parcel()["installed_bytes"], 9);
        home.write("image.tar", wrap(&with_layer(Tar::new().sized("a", 8).plain())));
        home.weigh(&["image.tar"]).failed("do not match its digest");
    }
}

#[test]
fn what_is_not_a_saved_image_is_refused_with_the_cause() {
    let home = Home::new();
    let archive = Store::of(&Image::weighing(9000)).archive();
    for (contents, words) in [
        (Vec::new(), "it is empty"),
        (b"<html>".repeat(200), "not a valid tar archive"),
        (archive[..5000].to_vec(), "cut short"),
        (gzip(&archive)[..5000].to_vec(), "cannot read it as a saved image"),
        (Tar::new().program("bin/sh", "").plain(), "no index.json or manifest.json"),
    ] {
        home.write("image.tar", contents);
        home.weigh(&["image.tar"]).failed(words);
    }
    home.weigh(&["missing.tar.gz"]).failed("cannot open missing.tar.gz");
    home.weigh(&["./"]).failed("dir:PATH weighs a root directory");
}

#[test]
fn no_path_or_digest_leads_outside() {
    let (home, layer) = (Home::new(), Tar::new().sized("a", 9));
    let outside = home.write("outside.tar", layer.plain());
    let outside = outside.to_str().unwrap();
    let listing = |path| json!([{"Config": "0.json", "Layers": [path]}]).to_string();
    let saved = || docker_save(&[(&[], &layer)]);
    for archive in [saved().symlink("0/layer.tar", outside), saved().file("manifest.json", listing("../outside.tar"))] {
        home.write("in/image.tar", archive.plain());
        home.weigh(&["in/image.tar"]).failed("is missing");
    }
    home.write("in/0.json", Image::of([layer.clone()]).config.to_string());
    home.write("in/manifest.json", listing("../outside.tar"));
    home.weigh(&["oci:in"]).failed("is missing");

    let image = Image::of([layer]);
    Store::edited(&image, |it| it["layers"][0]["digest"] = "sha256:../../../blob".into()).write(&home.path("other"));
    home.weigh(&["oci:other"]).failed("manifest is not valid");
}

#[test]
fn a_blob_may_be_a_symlink_to_anywhere_but_only_the_true_blob_is_told_of() {
    let (home, store) = (Home::new(), Store::of(&Image::weighing(700)));
    store.write(&home.path("layout"));
    fs::rename(home.path("layout/blobs"), home.path("blobs")).unwrap();
    symlink("../blobs", home.path("layout/blobs")).unwrap();
    assert_eq!(home.weigh(&["oci:layout"]).parcel()["installed_bytes"], 700);

    store.write(&home.path("bazel"));
    for (number, digest) in store.blobs.keys().enumerate() {
        let (path, top) = (blob_path(digest), if number == 0 { home.path("") } else { "../../..".into() });
        fs::remove_file(home.path("bazel").join(&path)).unwrap();
        symlink(top.join(&path), home.path("bazel").join(&path)).unwrap();
    }
    assert_eq!(home.weigh(&["oci:bazel"]).parcel()["installed_bytes"], 700);

    for (name, blob) in &store.blobs {
        let path = home.path(&blob_path(name));
        let same_size = format!("{:1$}", "\"hunter2\"", blob.len());
        for secret in ["\"hunter2\"", &same_size] {
            fs::write(&path, secret).unwrap();
            let run = home.weigh(&["oci:bazel", "--no-cache"]);
            run.failed("leads outside the layout");
            assert!(!run.shows("hunter2") && !run.shows(&digest(secret.as_bytes())) && !run.shows("9 bytes"));
        }
        fs::remove_file(&path).unwrap();
        nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
        home.weigh(&["oci:bazel"]).failed("leads outside the layout");
        fs::remove_file(&path).unwrap();
        fs::write(&path, blob).unwrap();
    }
    fs::rename(home.path("bazel/index.json"), home.path("index.json")).unwrap();
    symlink("../index.json", home.path("bazel/index.json")).unwrap();
    home.weigh(&["oci:bazel"]).failed("leads outside");
}

#[test]
fn whatever_skopeo_writes_weighs_the_same() {
    if !need_programs(&["skopeo"]) {
        return;
    }
    let home = Home::new();
    Store::of(&sample::image()).write(&home.path("layout"));
    let expected = tree_figures(home.weigh(&["oci:layout"]).parcel());
    for (destination, options, name) in [
        ("docker-archive:docker.tar:hello:1", &[][..], "docker.tar:hello:1"),
        ("oci-archive:oci.tar:1", &[], "oci.tar"),
        ("dir:plain", &["--format=v2s2"], "plain"),
        ("oci:zstd:1", &["--dest-compress-format=zstd"], "oci:zstd:1"),
        ("oci:chunked:1", &["--dest-compress-format=zstd:chunked"], "oci:chunked"),
    ] {
        skopeo_copy(&home, "oci:layout:latest", destination, options);
        assert_eq!(tree_figures(home.weigh(&[name]).parcel()), expected, "{destination}");
    }
}

#[test]
fn whatever_podman_saves_weighs_the_same() {
    if !need_programs(&["podman"]) || !crate::support::need("root", crate::support::is_root()) {
        return;
    }
    let home = Home::new();
    Store::of(&sample::image()).write(&home.path("layout"));
    let expected = tree_figures(home.weigh(&["oci:layout"]).parcel());
    let own_storage = ["root", "runroot", "tmpdir"].map(|it| format!("--{it}={}", home.path(it).display()));
    let podman = |arguments: &str| {
        let settings = own_storage.iter().map(String::as_str).chain(["--storage-driver=vfs", "--events-backend=none"]);
        home.run("podman", &settings.chain(arguments.split(' ')).collect::<Vec<_>>())
    };
    let id = podman("pull -q oci:layout:latest");
    for format in ["docker-archive", "oci-archive", "oci-dir", "docker-dir"] {
        podman(&format!("save -q --format {format} -o saved.{format} {}", id.trim()));
        assert_eq!(tree_figures(home.weigh(&[&format!("saved.{format}")]).parcel()), expected, "{format}");
    }
}
