//! Indexes that are signed, on a server, damaged and oversized.

use std::process::Command;

use super::rig::{INDEX, Shelf, archive, gzip, records};
use crate::repository::{Entry, Repository, header, sha256, tar};
use crate::run::{Weighed, weigh, weigh_at_home, weigh_capped};
use crate::server::Server;
use crate::support;

/// A fresh key, whose public half is `keys/own.rsa.pub`.
struct Signer(Repository);

impl Signer {
    fn new() -> Option<Self> {
        let signer = Self(support::need_programs(&["openssl"]).then(Repository::empty)?);
        signer.openssl("genrsa -out private 2048");
        signer.0.write("keys/own.rsa.pub", signer.openssl("rsa -in private -pubout"));
        Some(signer)
    }

    fn openssl(&self, arguments: &str) -> Vec<u8> {
        let output = Command::new("openssl").args(arguments.split(' ')).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }

    /// The gzip member that goes before `index`.
    fn sign(&self, scheme: &str, hash: &str, index: &[u8]) -> Vec<u8> {
        self.0.write("message", index);
        let signature = self.openssl(&format!("dgst -{hash} -sign private message"));
        let member = tar(&[(&format!(".SIGN.{scheme}.own.rsa.pub"), Entry::File(0o644, &signature))]);
        gzip(&member[..member.len() - 1024])
    }

    fn keys(&self) -> String {
        format!("--apk-keys={}/keys", self.0.path())
    }
}

fn index_of(package: &str) -> Vec<u8> {
    archive(records(&[package]).as_bytes())
}

fn reading(index: &[u8]) -> Weighed {
    let shelf = Shelf::holding(index);
    weigh_capped([vec!["apk:app".into()], shelf.flags()].concat())
}

#[test]
fn each_scheme_holds_until_the_index_changes() {
    let Some(signer) = Signer::new() else { return };
    let demand = |members: &[&[u8]]| Shelf::holding(&members.concat()).weigh(&["apk:app", &signer.keys()]);
    let (index, other) = (index_of("app"), index_of("app 2"));
    let fingerprint = sha256(&signer.openssl("rsa -in private -pubout"));
    for (scheme, hash) in [("RSA", "sha1"), ("RSA256", "sha256"), ("RSA512", "sha512")] {
        let signature = signer.sign(scheme, hash, &index);
        assert_eq!(demand(&[&signature, &index]).succeeded().parcel["repository"]["signed_by"], fingerprint);
        demand(&[&signature, &other]).refused("is bad");
        demand(&[&signature, &index, &other]).refused("is bad");
        demand(&[&other, &signature, &index]).refused("is not signed");
    }
    demand(&[&signer.sign("DSA", "sha1", &index), &index]).refused("isoprof cannot check");
}

#[test]
fn what_no_trusted_key_has_signed_is_a_caveat_until_keys_are_given() {
    let Some(signer) = Signer::new() else { return };
    let index = index_of("app");
    let signed = Shelf::holding(&[signer.sign("RSA", "sha1", &index), index.clone()].concat());
    std::fs::rename(signer.0.file("keys/own.rsa.pub"), signer.0.file("keys/another.rsa.pub")).unwrap();
    for (shelf, doubt) in [(Shelf::holding(&index), "the index is not signed"), (signed, "unknown key own.rsa.pub")] {
        assert!(shelf.weigh(&["apk:app"]).succeeded().gaps("repository.signed_by", "note").contains(doubt));
        shelf.weigh(&["apk:app", &signer.keys()]).refused(doubt).refused("--apk-keys asks for a signature");
        shelf.weigh(&["apk:app", "--apk-keys", signer.0.file("private").to_str().unwrap()]).refused("not a public key");
    }
}

#[test]
fn a_cached_index_is_judged_on_every_run() {
    let Some(signer) = Signer::new() else { return };
    let shelf = Shelf::of(&["app"]);
    let (server, home) = (Server::start(shelf.top.path(), 404), tempfile::tempdir().unwrap());
    let run =
        |flag: &str| weigh_at_home(home.path(), ["apk:app", "--platform=linux/amd64", "--apk-repo", &server.url, flag]);
    run("--wire-only").succeeded();
    run("--wire-only").succeeded();
    run(&signer.keys()).refused("is not signed");
    assert_eq!(server.answers_for(INDEX), [200, 304, 304, 200]);
}

#[test]
fn an_index_reads_the_same_however_it_was_saved() {
    let untidy = format!("\u{feff}\n\n{}", records(&["app; D: lib ", "lib"]).trim_end().replace('\n', "\r\n"));
    assert_eq!(reading(&archive(untidy.as_bytes())).succeeded().each("name"), "app lib");
}

#[test]
fn damage_is_named() {
    let sound = index_of("app");
    reading(b"").refused("not compressed with gzip");
    reading(b"<html>").refused("a web page");
    reading(&sound[..sound.len() - 3]).refused("APKINDEX.tar.gz");
    reading(&gzip(&tar(&[]))).refused("holds no file named APKINDEX");
    reading(&gzip(&[header("APKINDEX", 99).as_bytes(), &b"P:app\nV:1\n"[..]].concat())).refused("cut short");
    reading(&archive(b"P:app\nV:1\n\nwhat\n")).refused("the record at line 4: `what` is not a field");
    reading(&archive(b"P:app\nV:1\nP:b\n")).refused("the field P twice");
    reading(&index_of("app; D:lib>=")).refused("`lib>=` is not a dependency");
    let shelf = Shelf::holding(&sound);
    weigh(["apk:app", "--apk-repo", shelf.top.path(), "--platform=linux/arm64"]).refused("no aarch64/APKINDEX.tar.gz");
}

#[test]
fn each_limit_is_named() {
    reading(&index_of(&"x".repeat(2000))).refused("1 KiB for a name");
    reading(&gzip(header("APKINDEX", 2 << 30).as_bytes())).refused("1 GiB for an index");
    let endless = [gzip(header("APKINDEX", 900 << 20).as_bytes()), gzip(&[b'x'; 1 << 20]).repeat(900)].concat();
    reading(&endless).refused("32 MiB for one package's record");
    reading(&gzip(&tar(&[(".SIGN.RSA.key", Entry::File(0o644, b"x")); 65]))).refused("64 signatures");
    let links = (0..3000).map(|at| format!("p{at}; D:p{}", (at + 1) % 3000));
    assert_eq!(Shelf::of(&Vec::from_iter(links)).weigh(&["apk:p0"]).succeeded().parcel["packages"]["count"], 3000);
}
