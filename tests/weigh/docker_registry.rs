//! Against the real registry.

use serde_json::json;

use crate::rig::*;
use crate::support::need_programs;
use crate::{platforms, sample};

/// A home whose registry storage holds the sample as `app`, and the sample's figures.
fn stocked() -> (Home, serde_json::Value) {
    let home = Home::new();
    Store::of(&sample::image()).write(&home.path("layout"));
    Distribution::start(&home, json!({})).push(&home, "oci:layout:latest", "app", &[]);
    let expected = tree_figures(home.weigh(&["oci:layout", "--no-cache"]).parcel());
    (home, expected)
}

#[test]
fn indexes_docker_manifests_and_zstd() {
    if !need_programs(&["docker-registry", "skopeo"]) {
        return;
    }
    let (home, expected) = stocked();
    let registry = Distribution::start(&home, json!({}));
    for (name, option) in [("docker", "--format=v2s2"), ("zstd", "--dest-compress-format=zstd")] {
        skopeo_copy(&home, "oci:layout:latest", &format!("dir:{name}"), &[option, "--dest-compress"]);
        let name = registry.push(&home, &format!("dir:{name}"), name, &["--preserve-digests"]);
        let run = home.weigh(&[&name, "--no-cache"]);
        assert_eq!(tree_figures(run.parcel()), expected);
        let manifest = home.run("skopeo", &["inspect", "--raw", "--tls-verify=false", &format!("docker://{name}")]);
        assert_eq!(manifest.contains("+zstd"), name.ends_with("zstd"));
        assert_eq!(run.parcel()["digest"], digest(manifest.as_bytes()));
        home.weigh(&[&format!("docker://{name}@{}", digest(manifest.as_bytes()))]).parcel();
    }

    platforms::builds(&["linux/amd64", "linux/arm64"]).write(&home.path("builds"));
    let name = registry.push(&home, "oci:builds:latest", "builds:1.0", &["--all", "--preserve-digests"]);
    assert_eq!(home.weigh(&[&name, "--platform=linux/arm64"]).parcel()["installed_bytes"], 2);
    home.weigh(&[&format!("{name}1")]).failed("the nearest is 1.0");
    home.weigh(&[&format!("{}/none", registry.host)]).failed("no image named none");
}

#[test]
fn a_repeat_asks_for_no_manifest_but_by_head() {
    if !need_programs(&["docker-registry", "skopeo"]) {
        return;
    }
    let home = Home::new();
    platforms::builds(&["linux/amd64", "linux/arm64"]).write(&home.path("builds"));
    let registry = Distribution::start(&home, json!({}));
    let name = registry.push(&home, "oci:builds:latest", "builds", &["--all", "--preserve-digests"]);
    let first = home.weigh(&[&name, "--platform=linux/arm64"]);

    assert_eq!(home.weigh(&[&name, "--platform=linux/arm64"]).parcel(), first.parcel());
    let log = std::fs::read_to_string(home.path(&format!("{}.log", registry.host))).unwrap();
    let count = |request| log.lines().filter(|line| line.contains(request) && line.contains("isoprof/")).count();
    // The first run fetched the index and one manifest.
    assert_eq!((count("GET /v2/builds/manifests/"), count("HEAD /v2/builds/manifests/")), (2, 1), "{log}");
}

#[test]
fn passwords() {
    if !need_programs(&["docker-registry", "skopeo", "htpasswd"]) {
        return;
    }
    let (home, expected) = stocked();
    home.run("htpasswd", &["-Bbc", "users", "me", "hunter2"]);
    let registry =
        Distribution::start(&home, json!({"auth": {"htpasswd": {"realm": "test", "path": home.path("users")}}}));
    let name = format!("{}/app", registry.host);
    home.weigh(&[&name]).failed("needs a login");
    home.write(".docker/config.json", login(&registry.host, "me:wrong"));
    home.weigh(&[&name]).failed("was refused");
    home.run("skopeo", &["login", "--tls-verify=false", "-u", "me", "-p", "hunter2", &registry.host]);
    assert_eq!(tree_figures(home.weigh(&[&name]).parcel()), expected);
}

#[test]
fn bearer_tokens() {
    if !need_programs(&["docker-registry", "skopeo", "openssl"]) {
        return;
    }
    let (home, expected) = stocked();
    let (issuer, settings) = token_issuer(&home);
    let registry = Distribution::start(&home, settings);
    assert_eq!(tree_figures(home.weigh(&[&format!("{}/app", registry.host)]).parcel()), expected);
    assert_eq!(issuer.requests("").len(), 1);
}

#[test]
fn tls_with_a_private_authority_and_a_client_certificate() {
    if !need_programs(&["docker-registry", "skopeo", "openssl"]) {
        return;
    }
    let (home, expected) = stocked();
    certificate(&home, "ca", "");
    certificate(&home, "server", SIGNED_BY_CA);
    let mut tls = json!({"certificate": home.path("server.crt"), "key": home.path("server.key")});
    let registry = Distribution::start(&home, json!({"http": {"tls": tls}}));
    let name = format!("{}/app", registry.host);
    home.weigh(&[&name]).failed("--ca-file");
    home.weigh(&[&name, "--ca-file=ca.key"]).failed("holds no PEM certificate");
    assert_eq!(tree_figures(home.weigh(&[&name, "--ca-file=ca.crt", "--no-cache"]).parcel()), expected);
    Weighed::of(home.command(&[&name, "--no-cache"]).env("SSL_CERT_FILE", "ca.crt")).parcel();

    certificate(&home, "client", SIGNED_BY_CA);
    tls["clientcas"] = json!([home.path("ca.crt")]);
    let registry = Distribution::start(&home, json!({"http": {"tls": tls}}));
    home.weigh(&[&format!("{}/app", registry.host), "--ca-file=ca.crt"]).failed("wants a client certificate");
    for (from, to) in [("ca.crt", "ca.crt"), ("client.crt", "client.cert"), ("client.key", "client.key")] {
        home.write(
            &format!(".config/containers/certs.d/{}/{to}", registry.host),
            std::fs::read(home.path(from)).unwrap(),
        );
    }
    assert_eq!(tree_figures(home.weigh(&[&format!("{}/app", registry.host)]).parcel()), expected);
}
