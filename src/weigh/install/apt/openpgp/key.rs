//! A public key or subkey.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::packet::Fields;

const ED25519: &[u8] = &[0x2b, 0x06, 0x01, 0x04, 0x01, 0xda, 0x47, 0x0f, 0x01];
const NIST_P256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
const NIST_P384: &[u8] = &[0x2b, 0x81, 0x04, 0x00, 0x22];
/// Stands before a point that is in its curve's own encoding.
const NATIVE_POINT: &[u8] = &[0x40];

pub(super) enum Material {
    Rsa { modulus: Vec<u8>, exponent: Vec<u8> },
    Ed25519(Vec<u8>),
    P256(Vec<u8>),
    P384(Vec<u8>),
    Other,
}

pub(crate) struct Key {
    /// The fingerprint of its primary key, by which people know it.
    pub owner: String,
    pub is_revoked: bool,
    pub expires: Option<SystemTime>,
    pub(super) fingerprint: Vec<u8>,
    /// Its packet, as a signature covers it.
    pub(super) framed: Vec<u8>,
    pub(super) created: SystemTime,
    pub(super) material: Material,
}

impl Key {
    /// `None` for a key of another version than 4.
    pub(super) fn parse(body: &[u8]) -> Result<Option<Self>> {
        let mut fields = Fields(body);
        if fields.byte()? != 4 {
            return Ok(None);
        }
        let created = SystemTime::UNIX_EPOCH + Duration::from_secs(fields.number(4)? as u64);
        let material = match fields.byte()? {
            1 | 3 => Material::Rsa { modulus: fields.integer()?.into(), exponent: fields.integer()?.into() },
            19 | 22 => match (fields.counted(1)?, fields.integer()?) {
                (ED25519, point) => Material::Ed25519(point.strip_prefix(NATIVE_POINT).unwrap_or(point).into()),
                (NIST_P256, point) => Material::P256(point.into()),
                (NIST_P384, point) => Material::P384(point.into()),
                _ => Material::Other,
            },
            _ => Material::Other,
        };
        let framed = [&[0x99][..], &(body.len() as u16).to_be_bytes(), body].concat();
        let fingerprint = digest(&SHA1_FOR_LEGACY_USE_ONLY, &framed).as_ref().to_vec();
        let owner = hex::encode_upper(&fingerprint);
        Ok(Some(Self { owner, is_revoked: false, expires: None, fingerprint, framed, created, material }))
    }
}
