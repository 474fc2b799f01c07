//! Whose signature a catalogue must bear, and whether it does.

use std::fmt;

use anyhow::{Context, Result, ensure};

use super::envelope::Seal;
use super::keys::{self, Keys};
use super::signature::{self, Scheme, Verdict};
use crate::weigh::install::signer::{Signer, Tally};

#[derive(Default)]
pub(super) struct Trust {
    pub keys: Keys,
    /// The one key of pkg's `pubkey` mode. In its `fingerprints` mode the keys come with the catalogue.
    pub public_key: Option<Vec<u8>>,
    /// Without one, a catalogue that nobody known has signed is read all the same.
    pub requirement: Option<Requirement>,
}

/// Why a catalogue must have a good signature by a trusted key.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Requirement {
    FreeBsdRepository,
    KeysGiven,
    /// The host's configuration asks for it, in the entry of this name.
    Configured(String),
}

/// A signature, with what it takes to check it.
struct Claim<'a> {
    scheme: Scheme,
    signature: &'a [u8],
    key: &'a [u8],
    message: &'a [u8],
}

impl Trust {
    /// Fails if a key is revoked, if a signature is bad, or if one that is required is missing.
    pub fn check(&self, seal: &Seal) -> Result<Signer> {
        let claims = match &self.public_key {
            Some(key) => claim_for(key, seal)?.into_iter().collect(),
            None => enclosed_claims(seal),
        };
        let signer = if claims.is_empty() { Signer::Unknown(self.why_no_claim(seal)) } else { self.judge(&claims)? };
        signer.meeting(self.requirement.as_ref())
    }

    /// As with pkg, one good signature by a trusted key is enough, unless any key is revoked.
    fn judge(&self, claims: &[Claim]) -> Result<Signer> {
        let mut tally = Tally::default();
        for claim in claims {
            let fingerprint = keys::fingerprint(claim.key);
            ensure!(!self.keys.revoked.contains(&fingerprint), "its signature is by the revoked key {fingerprint}");
            match signature::verify(claim.scheme, claim.key, claim.message, claim.signature) {
                Verdict::Good if self.keys.trusted.contains(&fingerprint) => tally.trusted = Some(fingerprint),
                Verdict::Good => {
                    tally.doubt = Some(format!("the catalogue has a good signature by the unknown key {fingerprint}"));
                }
                Verdict::Bad => tally.bad = Some(fingerprint),
                Verdict::Unchecked(what) => {
                    tally.doubt = Some(format!("the catalogue is signed with {what}, which isoprof cannot check"));
                }
            }
        }
        tally.signer("the catalogue")
    }

    fn why_no_claim(&self, seal: &Seal) -> String {
        let is_signed = seal.enclosures.keys().any(|name| name == "signature" || name.ends_with(".sig"));
        let why = match (is_signed, &self.public_key) {
            (false, _) => "is not signed",
            (true, None) => "is signed, but does not come with its key",
            (true, Some(_)) => "is signed for pkg's fingerprints mode and not its pubkey mode",
        };
        format!("the catalogue {why}")
    }
}

/// Each `NAME.sig` that has a `NAME.pub`. What is signed is the payload's SHA-256, as hexadecimal text.
fn enclosed_claims(seal: &Seal) -> Vec<Claim<'_>> {
    let mut claims = Vec::new();
    for (name, member) in &seal.enclosures {
        let Some(stem) = name.strip_suffix(".sig") else { continue };
        let Some(key) = seal.enclosures.get(&format!("{stem}.pub")) else { continue };
        let (scheme, signature) = signature::split_label(member);
        let (_, key) = signature::split_label(key);
        claims.push(Claim { scheme, signature, key, message: seal.sha256.hex().as_bytes() });
    }
    claims
}

/// The member `signature`. Here the elliptic schemes sign the payload's BLAKE2b.
fn claim_for<'a>(key: &'a [u8], seal: &'a Seal) -> Result<Option<Claim<'a>>> {
    let Some(member) = seal.enclosures.get("signature") else { return Ok(None) };
    let (scheme, signature) = signature::split_label(member);
    let message = match scheme {
        Scheme::Rsa => seal.sha256.hex().as_bytes(),
        _ => seal.blake2b.as_ref().context("the catalogue's BLAKE2b was not computed")?.as_bytes(),
    };
    Ok(Some(Claim { scheme, signature, key, message }))
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FreeBsdRepository => f.write_str("FreeBSD's own repository must be signed by one of FreeBSD's keys"),
            Self::KeysGiven => f.write_str("--pkg-keys asks for a signature by one of its keys"),
            Self::Configured(name) => {
                write!(f, "pkg's configuration of {name} asks for a signature by one of its keys")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::weigh::install::freebsd::envelope::{self, Payload};
    use crate::weigh::io::digest::{Digest, SHA256};

    macro_rules! fixture {
        ($name:literal) => {
            &include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/signed-catalogues/", $name))[..]
        };
    }

    #[test]
    fn signatures_of_pkgs_pubkey_mode_hold_until_the_catalogue_changes() {
        for (key, archive) in [
            (fixture!("rsa.pub"), fixture!("rsa-pubkey.pkg")),
            (fixture!("ecdsa.pub"), fixture!("ecdsa-pubkey.pkg")),
            (fixture!("eddsa.pub"), fixture!("eddsa-pubkey.pkg")),
        ] {
            let keys = Keys { trusted: [keys::fingerprint(key)].into(), ..Keys::default() };
            let requirement = Some(Requirement::Configured("own".into()));
            let trust = Trust { keys, public_key: Some(key.to_vec()), requirement };
            let payload = Payload { name: "data", wants_blake2b: true };
            let mut seal = envelope::open(archive, payload, &(), |_| Ok(())).unwrap().seal;
            assert!(matches!(trust.check(&seal).unwrap(), Signer::Trusted(_)));

            seal.sha256 = Digest::of(SHA256, b"another catalogue");
            seal.blake2b = Some(blake2b_simd::blake2b(b"another catalogue"));
            assert!(trust.check(&seal).err().unwrap().to_string().contains("is bad"));
            seal.enclosures.clear();
            assert!(trust.check(&seal).err().unwrap().to_string().contains("is not signed"));
        }
    }
}
