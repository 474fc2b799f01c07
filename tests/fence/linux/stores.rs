//! `weigh` on the local stores of a real Docker daemon and a real Podman, each of this test's own.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::dockerd::Dockerd;
use crate::support::{self, is_root, need, need_programs};

/// Copies the sample image into a store, and weighs it there. `variable` leads every tool to that store.
fn assert_weighs_the_sample(home: &Path, engine: &str, prefix: &str, variable: (&str, &str)) {
    let run = |mut command: Command, arguments: &[&str]| {
        command.current_dir(home).env(variable.0, variable.1).args(arguments).output().unwrap()
    };
    let tool = |name: &str, arguments: &[&str]| {
        let output = run(support::isolated(Path::new(name), home), arguments);
        assert!(output.status.success(), "{name}: {output:?}");
    };
    let weigh = |name: &str| run(support::isoprof(home), &["weigh", name, "--format=json"]);
    let sample = format!("oci:{}", support::project_file("fixtures/sample-image").display());
    tool("skopeo", &["--insecure-policy", "copy", &sample, "docker-archive:sample.tar:localhost/sample:latest"]);
    tool(engine, &["load", "--input", "sample.tar"]);
    tool(engine, &["tag", "localhost/sample:latest", "localhost/sample:other"]);

    let figures = |record: Value| {
        let parcel = &record["parcels"][0];
        assert!(parcel["installed_bytes"].is_u64(), "{parcel}");
        ["installed_bytes", "executables", "needed", "privileged", "platform"].map(|field| parcel[field].clone())
    };
    let stored = weigh(&format!("{prefix}:localhost/sample"));
    assert!(stored.status.success(), "{}", support::stderr(&stored));
    assert_eq!(figures(support::json(&stored)), figures(support::json(&weigh(&sample))));

    let absent = weigh(&format!("{prefix}:localhost/absent"));
    assert_eq!(absent.status.code(), Some(1));
    assert!(support::stderr(&absent).contains(&format!("{engine} could not save it")), "{absent:?}");
}

#[test]
fn an_image_is_weighed_in_dockers_store() {
    let Some(dockerd) = need_programs(&["skopeo"]).then(Dockerd::start).flatten() else { return };
    assert_weighs_the_sample(dockerd.dir.path(), "docker", "docker-daemon", ("DOCKER_HOST", &dockerd.host));
}

#[test]
fn an_image_is_weighed_in_podmans_store() {
    if !need("root", is_root()) || !need_programs(&["skopeo", "podman"]) {
        return;
    }
    let home = tempfile::tempdir().unwrap();
    let (place, settings) = (home.path().display(), home.path().join("storage.conf"));
    let storage = format!("[storage]\ndriver = \"vfs\"\ngraphroot = \"{place}/graph\"\nrunroot = \"{place}/run\"\n");
    std::fs::write(&settings, storage).unwrap();
    let variable = ("CONTAINERS_STORAGE_CONF", settings.to_str().unwrap());
    assert_weighs_the_sample(home.path(), "podman", "containers-storage", variable);
}
