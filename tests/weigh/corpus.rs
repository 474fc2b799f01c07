//! Other people's images and manifests.

use std::fs;

use serde_json::{Value, json};

use crate::rig::*;
use crate::support::corpus;

#[test]
fn every_image_and_root_weighs_what_was_expected() {
    let Some(corpus) = corpus() else { return };
    let table = fs::read_to_string(corpus.join("expected.tsv")).unwrap();
    let rows = table.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|row| row[0].starts_with("images/") || row[0].starts_with("dir:")).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let run = Weighed::of(Home::new().command(&[row[0]]).current_dir(&corpus));
        if row[2] == "refused" {
            assert!(run.failed("diff_id")["installed_bytes"].is_null());
            continue;
        }
        for (expected, field) in
            row[2..].iter().zip(["/packages/count", "/executables/count", "/download_bytes", "/installed_bytes"])
        {
            assert!(
                expected.is_empty() || run.parcel().pointer(field) == Some(&expected.parse().unwrap()),
                "{} {field}",
                row[0]
            );
        }
    }
}

#[test]
fn real_manifests_lead_to_the_right_build() {
    let Some(corpus) = corpus() else { return };
    let read = |name| fs::read(corpus.join("manifests").join(name)).unwrap();
    let serve = |name| {
        let mut store = Store::default();
        let entry = store.put(INDEX, read(name));
        store.tag("latest", entry);
        Server::of(store)
    };
    for (name, wanted, platform) in [
        ("busybox.index.json", "linux/arm64", json!({"os": "linux", "architecture": "arm64", "variant": "v8"})),
        ("busybox.index.json", "linux/arm", json!({"os": "linux", "architecture": "arm", "variant": "v7"})),
        ("schema2list.json", "linux/arm/v7", json!({"os": "linux", "architecture": "arm", "variant": "v6"})),
    ] {
        let (server, index) = (serve(name), serde_json::from_slice::<Value>(&read(name)).unwrap());
        let entry = index["manifests"].as_array().unwrap().iter().find(|entry| entry["platform"] == platform).unwrap();
        Home::new().weigh(&[&server.image(), "--platform", wanted]).failed("is missing");
        assert!(server.requests("/manifests/")[1].path.ends_with(entry["digest"].as_str().unwrap()));
    }
    Home::new().weigh(&[&serve("schema1-signed.json").image()]).failed("schema 1");

    let config = serde_json::from_slice(&read("nginx.docker-config.json")).unwrap();
    let image = Image { config, ..Image::of([Tar::new(), Tar::new().program("usr/sbin/nginx", ""), Tar::new()]) };
    let run = weigh_image(&image, &[]);
    assert_eq!(run.parcel()["needed"]["roots"], json!(["/usr/sbin/nginx"]));
    assert!(run.parcel()["layers"][2]["instruction"].as_str().unwrap().starts_with("RUN ln -sf"));
}
