//! Catalogues signed by openssl, as `pkg repo` has them signed.

use std::process::Command;

use serde_json::json;

use crate::repository::{Repository, data, envelope, record, sha256};
use crate::support;

/// A fresh key, and a directory for `--pkg-keys`.
pub struct Signer {
    pub home: Repository,
    pub public: Vec<u8>,
}

impl Signer {
    pub fn new() -> Option<Self> {
        let home = support::need_programs(&["openssl"]).then(Repository::empty)?;
        openssl(&home, "genrsa -out private 2048");
        Some(Self { public: openssl(&home, "rsa -in private -pubout"), home })
    }

    pub fn sign(&self, payload: &[u8]) -> Vec<u8> {
        self.home.write("message", sha256(payload));
        openssl(&self.home, "dgst -sha256 -sign private message")
    }

    /// Lists the key as `trusted` or `revoked`.
    pub fn list_as(&self, standing: &str) {
        let text = format!("\u{feff}function: sha256\r\n\r\n fingerprint: \"{}\" \r\n", sha256(&self.public));
        self.home.write(&format!("{standing}/key"), text);
    }
}

fn openssl(directory: &Repository, arguments: &str) -> Vec<u8> {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(directory.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

fn holding(members: &[(&str, &[u8])]) -> Repository {
    let repository = Repository::empty();
    repository.write("data.pkg", envelope(members));
    repository
}

#[test]
fn a_key_is_unknown_trusted_or_revoked() {
    let Some(signer) = Signer::new() else { return };
    let (payload, fingerprint) = (data(&[record("app", json!({}))]), sha256(&signer.public));
    let repository = holding(&[("data.sig", &signer.sign(&payload)), ("data.pub", &signer.public), ("data", &payload)]);
    let unknown = repository.weigh(&["pkg:app"]).succeeded();
    assert!(unknown.parcel["repository"]["signed_by"].is_null());
    assert!(unknown.gaps("repository.signed_by", "note").contains(&format!("unknown key {fingerprint}")));

    let with_keys = || repository.weigh(&["pkg:app", "--pkg-keys", signer.home.path()]);
    signer.list_as("trusted");
    let trusted = with_keys().succeeded();
    assert_eq!(trusted.parcel["repository"]["signed_by"], fingerprint);
    assert_eq!(trusted.parcel["digest"], format!("sha256:{}", sha256(&payload)));
    assert_eq!(trusted.gaps("repository.signed_by", "note"), "");
    signer.list_as("revoked");
    with_keys().failed("*", "revoked");
}

#[test]
fn an_altered_catalogue_gives_no_figures() {
    let Some(signer) = Signer::new() else { return };
    let [signed, altered] = [100, 1].map(|size| data(&[record("app", json!({ "pkgsize": size }))]));
    let (signature, key) = (signer.sign(&signed), ("data.pub", &signer.public[..]));
    let relabelled = [b"$PKGSIGN:ecdsa$", &signature[..]].concat();
    for (members, words) in [
        (vec![("data.sig", &signature[..]), key, ("data", &altered)], "is bad"),
        (vec![("data", &altered[..]), ("data.sig", &signature), key], "is bad"),
        (vec![("data.sig", &relabelled[..]), key, ("data", &altered)], "is bad"),
        (vec![("data.sig", &signature[..]), ("data.pub", b"no key"), ("data", &signed)], "is bad"),
        (vec![("data.sig", &signature[..]), key, ("data", &signed), ("./data", &altered)], "twice"),
    ] {
        assert!(holding(&members).weigh(&["pkg:app"]).failed("*", words).parcel["download_bytes"].is_null());
    }
}

#[test]
fn a_signature_that_cannot_be_checked_is_noted() {
    let payload = data(&[record("app", json!({}))]);
    for (beside, words) in [
        (vec![], "is not signed"),
        (vec![("signature", &b"by a key that the client holds"[..])], "does not come with its key"),
        (vec![("data.sig", &b"$PKGSIGN:eddsa$..."[..]), ("data.pub", b"0*")], "ECDSA or EdDSA"),
    ] {
        let weighed = holding(&[beside, vec![("data", &payload)]].concat()).weigh(&["pkg:app"]).succeeded();
        assert!(weighed.gaps("repository.signed_by", "note").contains(words), "{}", weighed.parcel);
    }
}
