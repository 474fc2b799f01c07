//! Signs catalogues with openssl, as a signing command of `pkg repo` does.

use std::process::Command;

use crate::repository::{Repository, envelope, sha256};
use crate::support;

/// A fresh key, and a directory for `--pkg-keys`.
pub struct Signer {
    pub home: Repository,
    pub public: Vec<u8>,
    label: &'static [u8],
}

impl Signer {
    pub fn rsa() -> Option<Self> {
        let home = support::need_programs(&["openssl"]).then(Repository::empty)?;
        openssl(&home, "genrsa -out private 2048");
        Some(Self { public: openssl(&home, "rsa -in private -pubout"), home, label: b"" })
    }

    pub fn ecdsa(curve: &str) -> Option<Self> {
        let home = support::need_programs(&["openssl"]).then(Repository::empty)?;
        openssl(&home, &format!("ecparam -name {curve} -genkey -out private"));
        let public = openssl(&home, "pkey -in private -pubout -outform DER");
        Some(Self { public, home, label: b"$PKGSIGN:ecdsa$" })
    }

    pub fn sign(&self, payload: &[u8]) -> Vec<u8> {
        self.home.write("message", sha256(payload));
        [self.label, &openssl(&self.home, "dgst -sha256 -sign private message")].concat()
    }

    /// A `data.pkg` that holds `payload`, with the signature for `signed`.
    pub fn archive(&self, signed: &[u8], payload: &[u8]) -> Vec<u8> {
        let key = [self.label, &self.public].concat();
        envelope(&[("data.sig", &self.sign(signed)), ("data.pub", &key), ("data", payload)])
    }

    /// Lists the key as `trusted` or `revoked`.
    pub fn list_as(&self, standing: &str) {
        self.home.write(&format!("{standing}/key"), listing(&self.public));
    }
}

/// The fingerprint file for `key`, as an editor on Windows might save it.
pub fn listing(key: &[u8]) -> String {
    format!("\u{feff}function: sha256\r\n\r\n fingerprint: \"{}\" \r\n", sha256(key))
}

pub fn openssl(directory: &Repository, arguments: &str) -> Vec<u8> {
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(directory.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}
