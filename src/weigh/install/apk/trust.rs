//! Whose signature an index must bear, and whether it does.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Reader};
use ring::signature::{self as algorithms, UnparsedPublicKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

use super::archive::Signature;
use crate::weigh::install::download::{Attempt, Downloader};
use crate::weigh::install::location::Location;
use crate::weigh::install::session::Session;
use crate::weigh::install::signer::{Signer, Tally};
use crate::weigh::install::{limits, local_file};
use crate::weigh::io::digest::{Digest, SHA256};

/// Where an Alpine host keeps the keys that it trusts.
const ON_HOST: &str = "/etc/apk/keys";
/// Where Alpine publishes its keys.
const KEY_SERVER: &str = "https://alpinelinux.org/keys";
/// The keys with which Alpine has signed since release 3.15: the number in the name of each file, and its SHA-256.
const ALPINE: [(&str, &str); 8] = [
    ("6165ee59", "207e4696d3c05f7cb05966aee557307151f1f00217af4143c1bcaf33b8df733f"),
    ("61666e3f", "128d34d4aec39b0daedea8163cd8dc24dff36fd3d848630ab97eeb1d3084bbb3"),
    ("616a9724", "10877cce0a935e46ad88cb79e174a2491680508eccda08e92bf04fb9bf37fbc1"),
    ("616abc23", "4a095a9daca86da496a3cd9adcd95ee2197fdbeb84638656d469f05a4d740751"),
    ("616ac3bc", "0caf5662fde45616d88cfd7021b7bda269a2fcaf311e51c48945a967a609ec0b"),
    ("616adfeb", "ebe717d228555aa58133c202314a451f81e71f174781fd7ff8d8970d6cfa60da"),
    ("616ae350", "d11f6b21c61b4274e182eb888883a8ba8acdbf820dcc7a6d82a7d9fc2fd2836d"),
    ("616db30d", "40a216cbd163f22e5f16a9e0929de7cde221b9cbae8e36aa368b1e128afe0a31"),
];

struct Key {
    /// Of its file, which is how a signature names it.
    name: String,
    /// The SHA-256 of its file.
    fingerprint: String,
    /// An RSAPublicKey.
    encoded: Vec<u8>,
}

pub(super) struct Trust<'a> {
    keys: Vec<Key>,
    /// Why one of them must have signed. Without that, an index that nobody known has signed is read all the same.
    requirement: Option<&'static str>,
    /// For Alpine's own repository, where to get a key of Alpine's that is not at hand.
    key_server: Option<Location>,
    session: Session<'a>,
}

impl<'a> Trust<'a> {
    pub fn of(location: &Location, session: Session<'a>) -> Result<Self> {
        let given = &session.options.apk_keys;
        let mut trust = Self { keys: Vec::new(), requirement: None, key_server: None, session };
        for path in given {
            trust.requirement = Some("--apk-keys asks for a signature by one of its keys");
            for file in local_file::itself_or_within(path)? {
                trust.keys.push(Key::read(&file)?);
            }
        }
        let is_alpines =
            location.host().is_some_and(|host| host.starts_with("dl-") && host.ends_with(".alpinelinux.org"));
        if is_alpines {
            trust.requirement = Some("Alpine's own repository must be signed by one of Alpine's keys");
            trust.key_server = Some(Location::parse(KEY_SERVER)?);
        }
        if is_alpines || given.is_empty() {
            // A key that cannot be used is merely not trusted.
            let on_host = local_file::list(Path::new(ON_HOST)).unwrap_or_default();
            trust.keys.extend(on_host.iter().filter_map(|file| Key::read(file).ok()));
        }
        Ok(trust)
    }

    /// Fails if a signature is bad, or if one that is required is missing.
    pub fn check(&self, signatures: &[Signature], signed: &[u8]) -> Result<Signer> {
        let mut tally = Tally::default();
        for Signature { scheme, key_name, bytes } in signatures {
            let algorithm = match scheme.as_str() {
                "RSA" => &algorithms::RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
                "RSA256" => &algorithms::RSA_PKCS1_2048_8192_SHA256,
                "RSA512" => &algorithms::RSA_PKCS1_2048_8192_SHA512,
                other => {
                    tally.doubt = Some(format!("the index is signed with {other:.20}, which isoprof cannot check"));
                    continue;
                }
            };
            let at_hand = self.keys.iter().find(|key| key.name == *key_name);
            let published = if at_hand.is_none() { self.published(key_name, &ALPINE)? } else { None };
            match at_hand.or(published.as_ref()) {
                None => tally.doubt = Some(format!("the index is signed by the unknown key {key_name:.100}")),
                Some(key) if UnparsedPublicKey::new(algorithm, &key.encoded).verify(signed, bytes).is_ok() => {
                    tally.trusted = Some(key.fingerprint.clone());
                }
                Some(key) => tally.bad = Some(key.fingerprint.clone()),
            }
        }
        tally.signer("the index")?.meeting(self.requirement)
    }

    /// Downloads a key that is among those `pinned`. The server only carries it, and its digest is what is trusted.
    fn published(&self, name: &str, pinned: &[(&str, &str)]) -> Result<Option<Key>> {
        let pin =
            pinned.iter().find(|(number, _)| name == format!("alpine-devel@lists.alpinelinux.org-{number}.rsa.pub"));
        let (Some(server), Some((_, fingerprint))) = (&self.key_server, pin) else { return Ok(None) };
        let digest: Digest = format!("sha256:{fingerprint}").parse()?;
        let read = |file: &mut dyn Read| {
            let key = Key::parse(name, &limits::LOCAL_FILE.read_all(file)?)?;
            ensure!(key.fingerprint == *fingerprint, "it is not the key that isoprof knows by that name");
            Ok(key)
        };
        let attempt = Downloader::new(server, self.session).fixed(name, Some(&digest), read);
        let key = attempt.and_then(|attempt| match attempt {
            Attempt::Found(key) => Ok(Some(key)),
            Attempt::Absent(cause) => Err(cause),
        });
        key.map_err(|error| anyhow!("cannot get Alpine's key from {server}/{name}: {error:#}; --apk-keys names a copy"))
    }
}

impl Key {
    fn read(file: &Path) -> Result<Self> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        Self::parse(&name, &local_file::read(file)?).with_context(|| format!("cannot use {}", file.display()))
    }

    fn parse(name: &str, file: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(file).0;
        let info = SubjectPublicKeyInfoDer::from_pem_slice(text.as_bytes()).ok();
        let encoded = info.and_then(|info| bare_key(&info).ok()).context("it is not a public key in PEM form")?;
        Ok(Self { name: name.to_owned(), fingerprint: Digest::of(SHA256, file).hex().to_owned(), encoded })
    }
}

/// The key within a SubjectPublicKeyInfo.
fn bare_key(info: &[u8]) -> der::Result<Vec<u8>> {
    AnyRef::from_der(info)?.sequence(|fields| {
        let _algorithm: AnyRef = fields.decode()?;
        let key: BitStringRef = fields.decode()?;
        Ok(key.raw_bytes().to_vec())
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::weigh::io::http::Http;
    use crate::weigh::options::Options;

    #[test]
    fn alpines_own_repository_must_be_signed_by_a_key_with_a_known_digest() {
        const KEY: &[u8] = include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/signed-catalogues/rsa.pub"));
        const NAME: &str = "alpine-devel@lists.alpinelinux.org-0000.rsa.pub";
        let options = Options::new(["apk:app"]);
        let http = Http::new(options.timeout, Vec::new(), &());
        let trust =
            |url| Trust::of(&Location::parse(url).unwrap(), Session { options: &options, http: &http, watch: &() });
        let elsewhere = trust("https://dl-cdn.alpinelinux.org.test/alpine").unwrap();
        assert!(elsewhere.key_server.is_none() && elsewhere.check(&[], b"").is_ok());
        let mut trust = trust("http://DL-CDN.alpinelinux.org/alpine/edge/main").unwrap();
        assert!(trust.check(&[], b"").is_err());

        let server = tempfile::tempdir().unwrap();
        trust.key_server = Some(Location::Directory(server.path().into()));
        let digest = Digest::of(SHA256, KEY);
        let pinned = [("0000", digest.hex())];
        let refusal = || trust.published(NAME, &pinned).err().unwrap().to_string();
        assert!(refusal().contains("--apk-keys"));
        fs::write(server.path().join(NAME), [KEY, b"\n"].concat()).unwrap();
        assert!(refusal().contains("not the key that isoprof knows"));
        fs::write(server.path().join(NAME), KEY).unwrap();
        assert!(trust.published(NAME, &pinned).unwrap().is_some());
        assert!(trust.published(NAME, &ALPINE).unwrap().is_none());
    }
}
