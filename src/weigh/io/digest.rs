//! Content digests, and reading while hashing.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use anyhow::{Result, ensure};
use ring::digest;

pub(crate) type Algorithm = &'static digest::Algorithm;
pub(crate) const SHA256: Algorithm = &digest::SHA256;

/// A digest that is well formed and can be checked, and so is also safe in a path or a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Digest(String);

impl Digest {
    pub(crate) fn of(algorithm: Algorithm, bytes: &[u8]) -> Self {
        Self::from(digest::digest(algorithm, bytes))
    }

    pub(crate) fn algorithm(&self) -> Algorithm {
        if self.0.starts_with("sha512") { &digest::SHA512 } else { SHA256 }
    }

    pub(crate) fn hex(&self) -> &str {
        self.0.split_once(':').unwrap_or_default().1
    }

    /// Where an OCI layout keeps the blob.
    pub(crate) fn blob_path(&self) -> String {
        format!("blobs/{}", self.0.replace(':', "/"))
    }

    pub(crate) fn from_blob_path(path: &str) -> Option<Self> {
        let beneath_blobs = path.trim_start_matches("./").strip_prefix("blobs/")?;
        beneath_blobs.replace('/', ":").parse().ok()
    }

    pub(crate) fn check(&self, found: &Self) -> Result<()> {
        ensure!(self == found, "it is damaged: its contents do not match its digest, and hash to {found}");
        Ok(())
    }

    pub(crate) fn check_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.check(&Self::of(self.algorithm(), bytes))
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum WrongSize {
    #[error("it is damaged: it is longer than its stated size of {promised} bytes")]
    Longer { promised: u64 },
    #[error("it is damaged: it has {found} bytes, but its stated size is {promised}")]
    Shorter { found: u64, promised: u64 },
}

pub(crate) fn check_size(found: u64, promised: u64) -> Result<()> {
    ensure!(found <= promised, WrongSize::Longer { promised });
    ensure!(found == promised, WrongSize::Shorter { found, promised });
    Ok(())
}

impl From<digest::Digest> for Digest {
    fn from(hash: digest::Digest) -> Self {
        let name = if hash.algorithm() == SHA256 { "sha256" } else { "sha512" };
        Self(format!("{name}:{}", hex::encode(hash)))
    }
}

impl FromStr for Digest {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        check_form(text)?;
        let (name, _) = text.split_once(':').unwrap_or_default();
        ensure!(matches!(name, "sha256" | "sha512"), "the digest algorithm {name:.50} is not supported");
        Ok(Self(text.to_owned()))
    }
}

/// Fails unless `text` is a digest by the grammar of the OCI image specification, of whatever algorithm.
pub(crate) fn check_form(text: &str) -> Result<()> {
    let (name, encoded) = text.split_once(':').unwrap_or_default();
    let is_hex = consists_of(encoded, |c| matches!(c, '0'..='9' | 'a'..='f'));
    let is_word = |word| consists_of(word, |c| c.is_ascii_digit() || c.is_ascii_lowercase());
    let name_fits = name.split(['+', '.', '_', '-']).all(is_word);
    let encoding_fits = match name {
        "sha256" => is_hex && encoded.len() == 2 * digest::SHA256_OUTPUT_LEN,
        "sha512" => is_hex && encoded.len() == 2 * digest::SHA512_OUTPUT_LEN,
        _ => consists_of(encoded, |c| c.is_ascii_alphanumeric() || "=_-".contains(c)),
    };
    ensure!(name_fits && encoding_fits, "`{text:.150}` is not a digest, such as sha256: and 64 hex digits");
    Ok(())
}

fn consists_of(text: &str, allowed: fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(allowed)
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Counts what passes through it, and hashes it if given an algorithm.
pub(crate) struct Hashed<R> {
    inner: R,
    context: Option<digest::Context>,
    bytes: u64,
    failed: bool,
}

impl<R> Hashed<R> {
    pub(crate) fn new(inner: R, algorithm: Option<Algorithm>) -> Self {
        Self { inner, context: algorithm.map(digest::Context::new), bytes: 0, failed: false }
    }

    pub(crate) fn count(&self) -> u64 {
        self.bytes
    }

    /// Whether the stream beneath failed, as opposed to whatever read from this one.
    pub(crate) fn failed(&self) -> bool {
        self.failed
    }

    pub(crate) fn finish(self) -> Option<Digest> {
        self.context.map(|context| context.finish().into())
    }
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer).inspect_err(|_| self.failed = true)?;
        self.bytes += count as u64;
        if let Some(context) = &mut self.context {
            context.update(&buffer[..count]);
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_sha256_or_sha512_in_lower_case_is_a_digest() {
        let parse = |name: &str, unit: &str, count| format!("{name}{}", unit.repeat(count)).parse::<Digest>();
        assert_eq!(parse("sha256:", "0f", 32).unwrap().algorithm(), SHA256);
        assert_eq!(parse("sha512:", "0f", 64).unwrap().algorithm(), &digest::SHA512);
        assert!(parse("blake3:", "0f", 32).unwrap_err().to_string().contains("blake3 is not supported"));
        for (name, unit, count) in [
            ("sha256:", "0f", 64),
            ("sha512:", "0f", 32),
            ("sha256:", "0F", 32),
            ("sha256:", "../a", 16),
            ("", "0f", 32),
        ] {
            assert!(parse(name, unit, count).unwrap_err().to_string().contains("is not a digest"), "{name}{unit}");
        }
    }
}
