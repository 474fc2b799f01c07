//! As much of OpenPGP (RFC 9580) as it takes to check a release file: keys and signatures of version 4.
//!
//! As with gpgv, every primary key of a keyring is trusted. The cryptography is ring's.

mod armor;
mod key;
mod keyring;
mod packet;
mod signature;

use anyhow::Result;

pub(super) use armor::clear_signed;
pub(super) use key::Key;
pub(super) use keyring::keyring;
use packet::Tag;
pub(super) use signature::{Signature, Verdict};

use crate::weigh::install::limits;

/// The signatures in a file, armored or not. Those of another version than 4 are left out.
pub(super) fn signatures(file: &[u8]) -> Result<Vec<Signature>> {
    let mut signatures = Vec::new();
    packet::each(&armor::decode(file)?, |tag, body| {
        if tag == Tag::Signature {
            signatures.extend(Signature::parse(body)?);
        }
        Ok(limits::SIGNATURES.check(signatures.len() as u64)?)
    })?;
    Ok(signatures)
}
