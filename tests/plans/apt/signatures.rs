//! Release files that gpg has signed, and each way in which trust in one can fail.

use std::fs;
use std::process::Command;

use super::rig::{Archive, PACKAGES, stanzas};
use crate::repository::Repository;
use crate::run::{Weighed, weigh};
use crate::support;

const RELEASE: &str = "dists/stable/Release";
const INLINE: &str = "dists/stable/InRelease";

/// A fresh key in a home of its own.
struct Gpg {
    home: Repository,
    /// When it believes it is.
    time: &'static str,
}

impl Gpg {
    fn new(algorithm: &str) -> Option<Self> {
        Self::at("20240101T000000!", algorithm, "never")
    }

    fn at(time: &'static str, algorithm: &str, lifetime: &str) -> Option<Self> {
        let gpg = Self { home: support::need_programs(&["gpg", "gpg-agent"]).then(Repository::empty)?, time };
        gpg.run(&["--quick-generate-key", "test@example.org", algorithm, "sign", lifetime]);
        Some(gpg)
    }

    fn run(&self, arguments: &[&str]) -> Vec<u8> {
        let mut gpg = Command::new("gpg");
        gpg.args(["--homedir", self.home.path(), "--batch", "--passphrase=", "--faked-system-time", self.time]);
        let output = gpg.args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output.stdout
    }

    fn fingerprint(&self) -> String {
        let listing = String::from_utf8(self.run(&["--with-colons", "--list-keys"])).unwrap();
        listing.lines().find_map(|line| line.strip_prefix("fpr")).unwrap().replace(':', "")
    }

    /// Writes a keyring, and returns its path.
    fn export(&self, flags: &[&str]) -> String {
        self.home.write("keys/key", self.run(&[flags, &["--export"]].concat()));
        format!("{}/keys/key", self.home.path())
    }

    fn sign(&self, archive: &Archive, file: &str, flags: &[&str]) {
        let release = archive.top.file(RELEASE);
        archive.top.write(file, self.run(&[flags, &["--output=-", release.to_str().unwrap()]].concat()));
    }

    fn signed_archive(&self) -> Archive {
        let archive = Archive::of(&["app"]);
        self.sign(&archive, INLINE, &["--clear-sign"]);
        archive
    }

    fn demand(&self, archive: &Archive) -> Weighed {
        archive.weigh(&["apt:app", "--apt-keys", &self.export(&[])])
    }
}

impl Drop for Gpg {
    fn drop(&mut self) {
        let _ = Command::new("gpgconf").args(["--homedir", self.home.path(), "--kill", "gpg-agent"]).status();
    }
}

fn edit(archive: &Archive, file: &str, change: impl Fn(String) -> String) {
    archive.top.write(file, change(fs::read_to_string(archive.top.file(file)).unwrap()));
}

#[test]
fn each_kind_of_key_holds_until_the_release_or_the_index_changes() {
    for algorithm in ["rsa2048", "ed25519", "nistp256", "nistp384"] {
        let Some(gpg) = Gpg::new(algorithm) else { return };
        let archive = gpg.signed_archive();
        assert_eq!(gpg.demand(&archive).succeeded().parcel["repository"]["signed_by"], gpg.fingerprint());
        edit(&archive, &format!("dists/stable/{PACKAGES}"), |index| index.replace("Size: 100", "Size: 101"));
        gpg.demand(&archive).refused("the release file has another digest");
        edit(&archive, INLINE, |release| release.replace("Origin: Test", "Origin: Best"));
        gpg.demand(&archive).refused("is bad");
    }
}

#[test]
fn keys_and_signatures_work_in_each_form() {
    let Some(gpg) = Gpg::new("ed25519") else { return };
    gpg.run(&["--quick-add-key", &gpg.fingerprint(), "ed25519", "sign"]);
    let archive = Archive::of(&["app"]);
    for flags in [&["--detach-sign"][..], &["--detach-sign", "--armor", "--textmode", "--digest-algo=SHA512"]] {
        gpg.sign(&archive, "dists/stable/Release.gpg", flags);
        assert_eq!(gpg.demand(&archive).succeeded().parcel["repository"]["signed_by"], gpg.fingerprint());
    }
    let archive = gpg.signed_archive();
    edit(&archive, INLINE, |release| format!("\u{feff}{}", release.replace('\n', " \r\n")));
    let key = gpg.export(&["--armor"]);
    archive.weigh(&["apt:app", "--apt-keys", key.trim_end_matches("/key")]).succeeded();
    let line = format!("deb [arch=amd64 signed-by={key}] file://{} stable main", archive.top.path());
    assert_eq!(
        weigh(["apt:app", "--apt-repo", &line]).succeeded().parcel["repository"]["signed_by"],
        gpg.fingerprint()
    );
    archive.weigh(&["apt:app", "--apt-keys", archive.top.file(RELEASE).to_str().unwrap()]).refused("is not a keyring");
}

#[test]
fn what_no_trusted_key_has_signed_is_a_caveat_until_keys_are_given() {
    let (Some(gpg), Some(stranger)) = (Gpg::new("ed25519"), Gpg::new("ed25519")) else { return };
    let bare = Archive::of(&["app"]);
    fs::remove_file(bare.top.file(RELEASE)).unwrap();
    for (archive, doubt) in [
        (Archive::of(&["app"]), "the release file is not signed"),
        (stranger.signed_archive(), "signed by the unknown key"),
        (bare, "has no release file"),
    ] {
        let read = archive.weigh(&["apt:app"]).succeeded();
        assert!(read.gaps("repository.signed_by", "note").contains(doubt), "{}", read.parcel);
        gpg.demand(&archive).refused(doubt).refused("--apt-keys asks for a signature");
    }
}

#[test]
fn text_around_the_signed_part_counts_for_nothing() {
    let Some(gpg) = Gpg::new("ed25519") else { return };
    let archive = gpg.signed_archive();
    let signed = fs::read_to_string(archive.top.file(INLINE)).unwrap();
    archive.publish("stable", "", PACKAGES, stanzas(&["app 2"], "").as_bytes());
    let forged = fs::read_to_string(archive.top.file(RELEASE)).unwrap();
    archive.top.write(INLINE, format!("{forged}\n{signed}"));
    gpg.demand(&archive).refused("is not signed");
    archive.top.write(INLINE, format!("{signed}\n{forged}"));
    gpg.demand(&archive).refused("another digest");
    archive.top.write(INLINE, signed.replacen("Hash:", &format!("{forged}Hash:"), 1));
    gpg.demand(&archive).refused("another digest");
}

#[test]
fn a_good_signature_is_not_always_enough() {
    let (Some(gpg), Some(brief)) = (Gpg::new("rsa2048"), Gpg::at("20200101T000000!", "ed25519", "1y")) else { return };
    brief.demand(&brief.signed_archive()).refused("has expired");
    for (fields, flag, words) in [
        ("Valid-Until: Mon, 8 Jan 2024 00:00:00 UTC\n", "--armor", "expired on Mon, 08 Jan 2024"),
        ("", "--digest-algo=SHA1", "a hash other than"),
        ("", "--default-sig-expire=1d", "has expired"),
        ("", "--sig-notation=!a@example.org=b", "a critical subpacket"),
    ] {
        let archive = Archive::empty().with_suite("stable", fields, &["app"]);
        gpg.sign(&archive, INLINE, &[flag, "--clear-sign"]);
        gpg.demand(&archive).refused(words);
    }
    let archive = Archive::of(&["app"]);
    edit(&archive, RELEASE, |release| release.replace("SHA256:", "MD5Sum:"));
    gpg.sign(&archive, INLINE, &["--clear-sign"]);
    gpg.demand(&archive).refused("no SHA-256");

    let archive = gpg.signed_archive();
    let certificate =
        fs::read_to_string(gpg.home.file(&format!("openpgp-revocs.d/{}.rev", gpg.fingerprint()))).unwrap();
    gpg.home.write("revocation", certificate.replace(":-----BEGIN", "-----BEGIN"));
    gpg.run(&["--import", gpg.home.file("revocation").to_str().unwrap()]);
    gpg.demand(&archive).refused("revoked key");
}

#[test]
fn a_subkey_counts_only_if_its_primary_key_has_signed_it() {
    let Some(gpg) = Gpg::new("ed25519") else { return };
    gpg.run(&["--quick-add-key", &gpg.fingerprint(), "ed25519", "sign"]);
    let archive = gpg.signed_archive();
    let path = gpg.export(&[]);
    archive.weigh(&["apt:app", "--apt-keys", &path]).succeeded();
    // The signature that binds the subkey comes last.
    let mut keyring = fs::read(&path).unwrap();
    let in_the_binding = keyring.len() - 2;
    keyring[in_the_binding] ^= 1;
    fs::write(&path, keyring).unwrap();
    archive.weigh(&["apt:app", "--apt-keys", &path]).refused("signed by the unknown key");
}
