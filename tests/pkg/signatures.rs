//! Which catalogues are trusted, and which give no figures.

use std::fs;

use serde_json::json;

use crate::repository::{Repository, data, envelope, record, sha256, with_altered_size};
use crate::run::{Weighed, weigh_at_home};
use crate::server::Server;
use crate::signer::{Signer, listing};
use crate::support;

fn payload(size: u64) -> Vec<u8> {
    data(&[record("app", json!({ "pkgsize": size }))])
}

fn holding(archive: Vec<u8>) -> Repository {
    let repository = Repository::empty();
    repository.write("data.pkg", archive);
    repository
}

fn with_keys(archive: Vec<u8>, signer: &Signer) -> Weighed {
    holding(archive).weigh(&["pkg:app", "--pkg-keys", signer.home.path()])
}

#[test]
fn a_key_is_unknown_trusted_or_revoked() {
    let Some(signer) = Signer::rsa() else { return };
    let (payload, fingerprint) = (payload(100), sha256(&signer.public));
    let archive = signer.archive(&payload, &payload);
    let unknown = holding(archive.clone()).weigh(&["pkg:app"]).succeeded();
    assert!(unknown.parcel["repository"]["signed_by"].is_null());
    assert!(unknown.gaps("repository.signed_by", "note").contains(&format!("unknown key {fingerprint}")));

    signer.list_as("trusted");
    let trusted = with_keys(archive.clone(), &signer).succeeded();
    assert_eq!(trusted.parcel["repository"]["signed_by"], fingerprint);
    assert_eq!(trusted.parcel["digest"], format!("sha256:{}", sha256(&payload)));
    assert_eq!(trusted.gaps("repository.signed_by", "note"), "");
    signer.list_as("revoked");
    with_keys(archive.clone(), &signer).refused("revoked");
    signer.home.write("revoked/key", format!("fingerprnt: {fingerprint}"));
    with_keys(archive, &signer).refused("revoked/key holds no SHA-256 fingerprint");
}

#[test]
fn an_altered_catalogue_gives_no_figures() {
    let Some(signer) = Signer::rsa() else { return };
    let (signed, altered) = (payload(100), payload(1));
    let (signature, key) = (signer.sign(&signed), ("data.pub", &signer.public[..]));
    let relabelled = [b"$PKGSIGN:ecdsa$", &signature[..]].concat();
    for (members, words) in [
        (vec![("data.sig", &signature[..]), key, ("data", &altered)], "is bad"),
        (vec![("data", &altered[..]), ("data.sig", &signature), key], "is bad"),
        (vec![("data.sig", &relabelled[..]), key, ("data", &altered)], "is bad"),
        (vec![("data.sig", &signature[..]), ("data.pub", b"no key"), ("data", &signed)], "is bad"),
        (vec![("data.sig", &signature[..]), key, ("data", &signed), ("./data", &altered)], "twice"),
    ] {
        holding(envelope(&members)).weigh(&["pkg:app"]).refused(words);
    }
}

#[test]
fn a_catalogue_that_no_trusted_key_signed_is_noted_or_with_pkg_keys_refused() {
    let (Some(owner), Some(stranger)) = (Signer::rsa(), Signer::ecdsa("secp256k1")) else { return };
    owner.list_as("trusted");
    let payload = payload(1);
    let beside = |members: &[(&str, &[u8])]| envelope(&[members, &[("data", &payload)]].concat());
    for (archive, words) in [
        (beside(&[]), "is not signed"),
        (beside(&[("data.pub", &owner.public)]), "is not signed"),
        (beside(&[("signature", b"by a key that the client holds")]), "does not come with its key"),
        (beside(&[("data.sig", b"$PKGSIGN:new$"), ("data.pub", &owner.public)]), "cannot check"),
        (stranger.archive(&payload, &payload), "unknown key"),
    ] {
        let repository = holding(archive);
        let noted = repository.weigh(&["pkg:app"]).succeeded();
        assert!(noted.gaps("repository.signed_by", "note").contains(words), "{}", noted.parcel);
        for flag in ["--wire-only", "--budget=download=1MB"] {
            repository.weigh(&["pkg:app", flag, "--pkg-keys", owner.home.path()]).refused(words);
        }
    }
}

#[test]
fn an_older_form_of_the_catalogue_is_no_way_round() {
    let Some(signer) = Signer::rsa() else { return };
    signer.list_as("trusted");
    let lines = record("app", json!({})).to_string().into_bytes();
    let member = ("packagesite.yaml", &lines[..]);
    let repository = Repository::empty();
    let weigh = || repository.weigh(&["pkg:app", "--pkg-keys", signer.home.path()]);
    repository.write("packagesite.pkg", envelope(&[member]));
    weigh().refused("is not signed");
    let signed =
        envelope(&[("packagesite.yaml.sig", &signer.sign(&lines)), ("packagesite.yaml.pub", &signer.public), member]);
    repository.write("packagesite.pkg", signed);
    weigh().succeeded();
    repository.publish(&[record("app", json!({}))]);
    weigh().refused("data.pkg: the catalogue is not signed");
}

#[test]
fn a_cached_catalogue_is_judged_anew_and_a_refused_one_is_not_cached() {
    let Some(signer) = Signer::rsa() else { return };
    signer.list_as("trusted");
    let repository = holding(envelope(&[("data", &payload(1))]));
    let (server, home) = (Server::start(repository.path(), 404), tempfile::tempdir().unwrap());
    let weigh = |flags: &[&str]| weigh_at_home(home.path(), [&["pkg:app", "--pkg-repo", &server.url], flags].concat());
    let keys = ["--pkg-keys", signer.home.path()];
    let answers = || server.answers_for("data.pkg");

    weigh(&keys).refused("is not signed");
    weigh(&[]).succeeded();
    assert_eq!(answers(), [200, 200]);
    weigh(&keys).refused("is not signed");
    assert_eq!(answers(), [304, 200]);

    repository.write("data.pkg", signer.archive(&payload(100), &payload(100)));
    weigh(&keys).succeeded();
    assert_eq!(weigh(&keys).succeeded().parcel["download_bytes"], 100);
    assert_eq!(answers(), [200, 304]);
    signer.list_as("revoked");
    weigh(&keys).refused("revoked");
}

#[test]
fn ecdsa_holds_on_each_curve() {
    let curves = "secp256k1 secp384r1 secp521r1 brainpoolP256r1 brainpoolP256t1 brainpoolP384r1 brainpoolP384t1";
    for curve in curves.split(' ') {
        let Some(signer) = Signer::ecdsa(curve) else { return };
        signer.list_as("trusted");
        let signed = with_keys(signer.archive(&payload(100), &payload(100)), &signer).succeeded();
        assert_eq!(signed.parcel["repository"]["signed_by"], sha256(&signer.public), "{curve}");
        with_keys(signer.archive(&payload(100), &payload(1)), &signer).refused("is bad");
    }
    let Some(signer) = Signer::ecdsa("brainpoolP512r1") else { return };
    signer.list_as("trusted");
    with_keys(signer.archive(&payload(1), &payload(1)), &signer).refused("brainpoolP512r1, which isoprof cannot check");
}

#[test]
fn signatures_made_by_pkg_itself_hold() {
    for scheme in ["rsa", "ecdsa", "eddsa"] {
        let (key, archive) = made_by_pkg(scheme, "fingerprints");
        let keys = Repository::empty();
        keys.write("trusted/key", listing(&key));
        let weigh = |archive| holding(archive).weigh(&["pkg:hello", "--pkg-keys", keys.path()]);
        weigh(with_altered_size(&archive)).refused("is bad");
        assert_eq!(weigh(archive).succeeded().parcel["repository"]["signed_by"], sha256(&key), "{scheme}");
    }
}

/// A public key, and the sample repository's `data.pkg` as pkg signed it.
pub fn made_by_pkg(scheme: &str, mode: &str) -> (Vec<u8>, Vec<u8>) {
    let read = |name: String| fs::read(support::project_file("fixtures/signed-catalogues").join(name)).unwrap();
    (read(format!("{scheme}.pub")), read(format!("{scheme}-{mode}.pkg")))
}
