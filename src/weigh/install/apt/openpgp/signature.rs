//! One signature, and whether it holds.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use ring::digest::{self, digest};
use ring::signature::{self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey};

use super::key::{Key, Material};
use super::packet::Fields;

const SHA256: u8 = 8;
const SHA384: u8 = 9;
const SHA512: u8 = 10;
/// A subpacket with this bit must be understood.
const CRITICAL: u8 = 0x80;
const KEY_ID_BYTES: usize = 8;
const RSA_BYTES: std::ops::RangeInclusive<usize> = 256..=1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    SignsBytes,
    /// It signs text as if its lines ended in CR LF.
    SignsText,
    /// It ties a user's name or a subkey to a primary key.
    Certifies,
    Revokes,
    Other,
}

pub(crate) enum Verdict {
    Good,
    Bad,
    /// It uses this, which is too weak or is not implemented.
    Unchecked(&'static str),
}

pub(crate) struct Signature {
    pub(super) purpose: Purpose,
    pub(super) created: Duration,
    pub(super) key_lifetime: Option<Duration>,
    lifetime: Option<Duration>,
    /// The fingerprint of its key, or the end of that.
    issuer: Vec<u8>,
    hash: u8,
    has_unknown_condition: bool,
    /// The part of the packet that is signed along with the message.
    covered: Vec<u8>,
    integers: Vec<u8>,
}

impl Signature {
    /// `None` for a signature of another version than 4.
    pub(super) fn parse(body: &[u8]) -> Result<Option<Self>> {
        let mut fields = Fields(body);
        if fields.byte()? != 4 {
            return Ok(None);
        }
        let purpose = match fields.byte()? {
            0x00 => Purpose::SignsBytes,
            0x01 => Purpose::SignsText,
            0x10..=0x13 | 0x18 => Purpose::Certifies,
            0x20 | 0x28 => Purpose::Revokes,
            _ => Purpose::Other,
        };
        let _key_algorithm = fields.byte()?;
        let hash = fields.byte()?;
        let signed = fields.counted(2)?;
        let covered = body[..body.len() - fields.0.len()].to_vec();
        let unsigned = fields.counted(2)?;
        let _start_of_digest = fields.bytes(2)?;
        let mut signature = Self {
            purpose,
            created: Duration::ZERO,
            key_lifetime: None,
            lifetime: None,
            issuer: Vec::new(),
            hash,
            has_unknown_condition: false,
            covered,
            integers: fields.0.to_vec(),
        };
        signature.read_subpackets(signed, true)?;
        signature.read_subpackets(unsigned, false)?;
        Ok(Some(signature))
    }

    /// Anybody can change what is not signed, so that may only hint at the key.
    fn read_subpackets(&mut self, area: &[u8], is_signed: bool) -> Result<()> {
        let mut area = Fields(area);
        while !area.0.is_empty() {
            let length = area.length(u8::MAX)?;
            let mut value = Fields(area.bytes(length)?);
            let kind = value.byte()?;
            let seconds = |mut value: Fields| value.number(4).map(|seconds| Duration::from_secs(seconds as u64));
            match kind & !CRITICAL {
                16 if self.issuer.is_empty() => self.issuer = value.0.to_vec(),
                33 => self.issuer = value.0.get(1..).unwrap_or_default().to_vec(),
                _ if !is_signed => {}
                2 => self.created = seconds(value)?,
                3 => self.lifetime = Some(seconds(value)?).filter(|time| !time.is_zero()),
                9 => self.key_lifetime = Some(seconds(value)?).filter(|time| !time.is_zero()),
                16 => {}
                _ => self.has_unknown_condition |= kind & CRITICAL != 0,
            }
        }
        Ok(())
    }

    pub fn issuer_name(&self) -> String {
        format!("{:.64}", hex::encode_upper(&self.issuer))
    }

    /// Whether it claims to be.
    pub fn is_by(&self, key: &Key) -> bool {
        self.issuer.len() >= KEY_ID_BYTES && key.fingerprint.ends_with(&self.issuer)
    }

    pub fn expires(&self) -> Option<SystemTime> {
        self.lifetime.map(|lifetime| SystemTime::UNIX_EPOCH + self.created + lifetime)
    }

    pub fn verify(&self, key: &Key, document: &[u8]) -> Verdict {
        let message = match self.purpose {
            Purpose::SignsBytes => document.to_vec(),
            Purpose::SignsText => with_crlf(document),
            _ => return Verdict::Bad,
        };
        match self.holds(&key.material, &self.with_trailer(message)) {
            Ok(true) if self.has_unknown_condition => Verdict::Unchecked("a critical subpacket of an unknown kind"),
            Ok(true) => Verdict::Good,
            Ok(false) => Verdict::Bad,
            Err(what) => Verdict::Unchecked(what),
        }
    }

    pub(super) fn binds(&self, subkey: &Key, primary: &Key) -> bool {
        let both = [&primary.framed[..], &subkey.framed].concat();
        self.holds(&primary.material, &self.with_trailer(both)) == Ok(true)
    }

    fn with_trailer(&self, mut message: Vec<u8>) -> Vec<u8> {
        message.extend(&self.covered);
        message.extend([4, 0xff]);
        message.extend((self.covered.len() as u32).to_be_bytes());
        message
    }

    fn holds(&self, material: &Material, message: &[u8]) -> Result<bool, &'static str> {
        let (hash, rsa) = match self.hash {
            SHA256 => (&digest::SHA256, &algorithms::RSA_PKCS1_2048_8192_SHA256),
            SHA384 => (&digest::SHA384, &algorithms::RSA_PKCS1_2048_8192_SHA384),
            SHA512 => (&digest::SHA512, &algorithms::RSA_PKCS1_2048_8192_SHA512),
            _ => return Err("a hash other than SHA-256, SHA-384 and SHA-512"),
        };
        let outcome = match (material, self.hash) {
            (Material::Rsa { modulus, exponent }, _) if RSA_BYTES.contains(&modulus.len()) => {
                RsaPublicKeyComponents { n: modulus, e: exponent }.verify(rsa, message, &self.padded(1, modulus.len()))
            }
            (Material::Ed25519(point), _) => {
                let key = UnparsedPublicKey::new(&algorithms::ED25519, point);
                key.verify(digest(hash, message).as_ref(), &self.padded(2, 32))
            }
            (Material::P256(point), SHA256) => {
                UnparsedPublicKey::new(&algorithms::ECDSA_P256_SHA256_FIXED, point).verify(message, &self.padded(2, 32))
            }
            (Material::P384(point), SHA384) => {
                UnparsedPublicKey::new(&algorithms::ECDSA_P384_SHA384_FIXED, point).verify(message, &self.padded(2, 48))
            }
            _ => return Err("a key of this kind or size"),
        };
        Ok(outcome.is_ok())
    }

    /// Its `count` integers in a row, each of `width` bytes. If they are damaged the length is wrong, and no check holds.
    fn padded(&self, count: usize, width: usize) -> Vec<u8> {
        let mut fields = Fields(&self.integers);
        let mut joined = Vec::new();
        for integer in (0..count).map_while(|_| fields.integer().ok()) {
            joined.resize(joined.len() + width.saturating_sub(integer.len()), 0);
            joined.extend(integer);
        }
        joined
    }
}

fn with_crlf(text: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for &byte in text {
        if byte == b'\n' && converted.last() != Some(&b'\r') {
            converted.push(b'\r');
        }
        converted.push(byte);
    }
    converted
}
