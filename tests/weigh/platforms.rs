//! Which image is picked from an index, and what is refused by name.

use serde_json::{Value, json};

use crate::rig::*;

fn attestation(store: &mut Store) -> Value {
    let statement = Image { layers: vec![("application/vnd.in-toto+json", b"{}".to_vec())], ..Image::weighing(0) };
    store.add(&statement.on("unknown/unknown"))
}

/// One build for each platform, whose installed bytes are its place in the list, and an attestation.
pub fn builds(platforms: &[&str]) -> Store {
    let mut store = Store::default();
    let mut entries = vec![attestation(&mut store)];
    entries.extend(platforms.iter().zip(1..).map(|(platform, size)| store.add(&Image::weighing(size).on(platform))));
    let index = store.index(&entries);
    store.tag("latest", index);
    store
}

#[test]
fn the_platform_picks_a_build_and_only_that_manifest_is_fetched() {
    let server = Server::of(builds(&["linux/amd64", "linux/arm/v6", "linux/arm64/v8", "freebsd/amd64"]));
    let on = |platform| Home::new().weigh(&[&server.image(), "--platform", platform]);
    assert_eq!(on("linux/arm64").parcel()["installed_bytes"], 3);
    assert_eq!(server.requests("/manifests/").len(), 2);
    assert_eq!(on("linux/arm/v7").parcel()["platform"], "linux/arm/v6");
    assert_eq!(on(" FreeBSD/x86_64").parcel()["installed_bytes"], 4);
    on("linux/arm/v5").failed("only for linux/amd64, linux/arm/v6, linux/arm64/v8, freebsd/amd64");
    assert_eq!(Home::new().command(&[&server.image(), "--platform", "arm64"]).output().unwrap().status.code(), Some(2));
}

#[test]
fn without_a_platform_it_is_this_machines_or_else_linux() {
    let server = Server::of(builds(&["linux/mips", "linux/amd64", "linux/arm64"]));
    let run = Home::new().weigh(&[&server.image()]);
    assert_eq!(run.parcel()["installed_bytes"], if cfg!(target_arch = "aarch64") { 3 } else { 2 });
    assert_eq!(run.shows("so this is its build for linux/"), !is_linux());
    Home::new().weigh(&[&Server::of(builds(&["linux/mips", "plan9/386"])).image()]).failed("--platform picks one of");
}

#[test]
fn a_lone_image_is_weighed_whatever_its_platform_unless_another_is_asked_for() {
    for store in [builds(&["plan9/mips"]), Store::of(&Image::weighing(1).on("plan9/mips"))] {
        let server = Server::of(store);
        assert_eq!(Home::new().weigh(&[&server.image()]).parcel()["platform"], "plan9/mips");
        Home::new().weigh(&[&server.image(), "--platform", "linux/amd64"]).failed("no build for linux/amd64");
    }
}

#[test]
fn a_layout_that_lists_every_platform_gives_the_one_that_it_holds() {
    let (home, mut store) = (Home::new(), builds(&["linux/amd64", "linux/arm64", "linux/mips"]));
    store.blobs.remove(&digest(&Image::weighing(1).layers[0].1));
    let manifest = store.add(&Image::weighing(2).on("linux/arm64"));
    store.blobs.remove(manifest["digest"].as_str().unwrap());
    store.write(&home.path("layout"));
    assert_eq!(home.weigh(&["oci:layout"]).parcel()["platform"], "linux/mips");
    home.weigh(&["oci:layout", "--platform", "linux/arm64"]).failed("holds the blobs only of linux/mips");
}

#[test]
fn what_is_not_an_image_is_refused_by_name() {
    let mut store = Store::edited(&Image::weighing(1), |it| {
        it["config"]["mediaType"] = "application/vnd.cncf.helm.config.v1+json".into()
    });
    let statement = attestation(&mut store);
    let schema_1 = store.put(MANIFEST, json!({"schemaVersion": 1, "fsLayers": []}).to_string());
    store.tag("old", schema_1);
    let server = Server::of(store);
    let weigh = |version: &str| Home::new().weigh(&[&format!("{}{version}", server.image())]);
    weigh("").failed("not an image but an artifact of the type application/vnd.cncf.helm");
    weigh(&format!("@{}", statement["digest"].as_str().unwrap())).failed("not an image but an attestation");
    weigh(":old").failed("schema 1");
}
