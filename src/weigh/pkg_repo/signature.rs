//! Checks the signatures that come with a catalogue.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use ring::digest::{SHA256, digest};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use webpki::RawPublicKeyEntity;

use super::keys::Keys;
use crate::weigh::digest::Digest;

/// Who vouches for a catalogue.
pub(super) enum Signer {
    /// The trusted key with this fingerprint.
    Trusted(String),
    /// Nobody that we know, for this reason.
    Unknown(String),
}

/// Fails if a signature is wrong or its key is revoked.
pub(super) fn check(payload: &Digest, enclosures: &BTreeMap<String, Vec<u8>>, keys: &Keys) -> Result<Signer> {
    let payload = payload.to_string();
    let message = payload.trim_start_matches("sha256:");
    let mut trusted = None;
    let mut doubt = "is not signed".to_owned();
    for (name, signature) in enclosures.iter().filter(|(name, _)| *name == "signature" || name.ends_with(".sig")) {
        let Some(key) = name.strip_suffix(".sig").and_then(|stem| enclosures.get(&format!("{stem}.pub"))) else {
            doubt = "is signed, but does not come with its key, so the signature was not checked".into();
            continue;
        };
        let fingerprint = hex::encode(digest(&SHA256, key));
        ensure!(!keys.revoked.contains(&fingerprint), "its signature is by the revoked key {fingerprint}");
        let signature = signature.strip_prefix(b"$PKGSIGN:rsa$").unwrap_or(signature);
        let key = SubjectPublicKeyInfoDer::from_pem_slice(key);
        // The label is not signed, so it cannot excuse an RSA key.
        if signature.starts_with(b"$PKGSIGN:") && !key.as_ref().is_ok_and(|key| is_rsa(key)) {
            doubt = "has an ECDSA or EdDSA signature, which isoprof does not check".into();
            continue;
        }
        let holds = key.is_ok_and(|key| verify_rsa(&key, message, signature).is_ok());
        ensure!(holds, "its signature by the key {fingerprint} is bad: the catalogue is damaged or has been altered");
        if keys.trusted.contains(&fingerprint) {
            trusted = Some(fingerprint);
        } else {
            doubt = format!("has a good signature by the unknown key {fingerprint}; --pkg-keys names keys to trust");
        }
    }
    Ok(trusted.map_or_else(|| Signer::Unknown(format!("the catalogue {doubt}")), Signer::Trusted))
}

/// Only an RSA key gets as far as finding that an empty RSA signature is wrong.
fn is_rsa(key: &SubjectPublicKeyInfoDer) -> bool {
    verify_rsa(key, "", b"") == Err(webpki::Error::InvalidSignatureForPublicKey)
}

fn verify_rsa(key: &SubjectPublicKeyInfoDer, message: &str, signature: &[u8]) -> Result<(), webpki::Error> {
    let algorithm = webpki::ring::RSA_PKCS1_2048_8192_SHA256;
    RawPublicKeyEntity::try_from(key)?.verify_signature(algorithm, message.as_bytes(), signature)
}
