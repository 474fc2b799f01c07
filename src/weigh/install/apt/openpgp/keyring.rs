//! The keys of a keyring, with what its signatures say of their lifetimes.

use anyhow::Result;

use super::armor;
use super::key::Key;
use super::packet::{self, Tag};
use super::signature::{Purpose, Signature};

/// Every primary key, and every subkey that is bound to one.
pub(crate) fn keyring(file: &[u8]) -> Result<Vec<Key>> {
    // Each key's packet, with the signatures that follow it.
    let mut blocks: Vec<(Tag, Option<Key>, Vec<Signature>)> = Vec::new();
    packet::each(&armor::decode(file)?, |tag, body| {
        match (tag, blocks.last_mut()) {
            (Tag::PrimaryKey | Tag::Subkey, _) => blocks.push((tag, Key::parse(body)?, Vec::new())),
            (Tag::Signature, Some((_, _, signatures))) => signatures.extend(Signature::parse(body)?),
            _ => {}
        }
        Ok(())
    })?;

    let mut keys: Vec<Key> = Vec::new();
    let mut primary = None;
    for (tag, key, signatures) in blocks {
        if tag == Tag::PrimaryKey {
            primary = key.as_ref().map(|_| keys.len());
        }
        let (Some(mut key), Some(primary)) = (key, primary) else { continue };
        let primary = keys.get(primary);
        let is_own = |it: &&Signature| it.purpose == Purpose::Certifies && it.is_by(primary.unwrap_or(&key));
        // People check a primary key's fingerprint, so a subkey that it has not signed must not pass under that name.
        let is_sound = |it: &&Signature| primary.is_none_or(|primary| it.binds(&key, primary));
        let newest = signatures.iter().filter(is_own).filter(is_sound).max_by_key(|signature| signature.created);
        key.expires = newest.and_then(|signature| signature.key_lifetime).map(|lifetime| key.created + lifetime);
        key.is_revoked = signatures.iter().any(|signature| signature.purpose == Purpose::Revokes);
        if let Some(primary) = primary {
            if newest.is_none() {
                continue;
            }
            key.owner.clone_from(&primary.owner);
            key.is_revoked |= primary.is_revoked;
            key.expires = [key.expires, primary.expires].into_iter().flatten().min();
        }
        keys.push(key);
    }
    Ok(keys)
}
