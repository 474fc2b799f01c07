//! One signature, in any of pkg's three schemes.

use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use webpki::RawPublicKeyEntity;

use super::elliptic::{self, UnsupportedCurve};

/// With a scheme's name and a `$` after it, this may stand before a signature or a key.
const LABEL: &[u8] = b"$PKGSIGN:";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scheme {
    Rsa,
    Ecdsa,
    Eddsa,
    Unknown,
}

pub(super) enum Verdict {
    Good,
    Bad,
    /// It uses this, which isoprof does not implement.
    Unchecked(String),
}

/// The scheme that a member of a catalogue's archive names, and what follows the name.
pub(super) fn split_label(member: &[u8]) -> (Scheme, &[u8]) {
    let Some(labelled) = member.strip_prefix(LABEL) else { return (Scheme::Rsa, member) };
    let Some(end) = memchr::memchr(b'$', labelled) else { return (Scheme::Rsa, member) };
    let scheme = match &labelled[..end] {
        b"rsa" => Scheme::Rsa,
        b"ecdsa" => Scheme::Ecdsa,
        b"eddsa" | b"ecc" => Scheme::Eddsa,
        _ => Scheme::Unknown,
    };
    (scheme, &labelled[end + 1..])
}

pub(super) fn verify(scheme: Scheme, key: &[u8], message: &[u8], signature: &[u8]) -> Verdict {
    let outcome = match scheme {
        Scheme::Rsa => Ok(rsa_holds(key, message, signature)),
        Scheme::Ecdsa => elliptic::ecdsa_holds(key, message, signature),
        Scheme::Eddsa => Ok(elliptic::eddsa_holds(key, message, signature)),
        Scheme::Unknown => return Verdict::Unchecked("a scheme other than RSA, ECDSA and EdDSA".into()),
    };
    match outcome {
        Ok(true) => Verdict::Good,
        Ok(false) => Verdict::Bad,
        Err(UnsupportedCurve(name)) => Verdict::Unchecked(format!("the curve {name:.40}")),
    }
}

fn rsa_holds(key: &[u8], message: &[u8], signature: &[u8]) -> bool {
    let Ok(key) = SubjectPublicKeyInfoDer::from_pem_slice(key) else { return false };
    let Ok(key) = RawPublicKeyEntity::try_from(&key) else { return false };
    let holds = |bytes| key.verify_signature(webpki::ring::RSA_PKCS1_2048_8192_SHA256, message, bytes).is_ok();
    // pkg ends the signatures that it makes itself with a zero byte.
    holds(signature) || signature.strip_suffix(b"\0").is_some_and(holds)
}
