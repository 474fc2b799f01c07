//! Whose signature a release file must bear, and whether it does.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::openpgp::{self, Key, Signature, Verdict};
use super::source::Source;
use crate::weigh::install::signer::{Signer, Tally};
use crate::weigh::install::{limits, local_file};

/// The archive's, the security archive's and the release team's keys for Debian 12 and 13.
const DEBIAN: &[u8] = include_bytes!("debian-keys.asc");
/// Where a host keeps Debian's keys, which may be newer than isoprof's.
const DEBIAN_ON_HOST: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const UBUNTU_ON_HOST: &str = "/usr/share/keyrings/ubuntu-archive-keyring.gpg";

pub(super) struct Trust {
    keys: Vec<Key>,
    /// Why one of them must have signed. Without that, a release that nobody known has signed is read all the same.
    pub requirement: Option<&'static str>,
}

impl Trust {
    /// `given` are the keyrings of `--apt-keys`.
    pub fn of(source: &Source, given: &[PathBuf]) -> Result<Self> {
        let (named, requirement) = match (&source.keyrings[..], given) {
            ([], []) => (given, None),
            ([], given) => (given, Some("--apt-keys asks for a signature by one of its keys")),
            (own, _) => (own, Some("its signed-by option asks for a signature by one of those keys")),
        };
        let mut trust = Self { keys: Vec::new(), requirement };
        for path in named {
            trust.add(path)?;
        }
        if source.is_debians() {
            trust.requirement = Some("Debian's own repository must be signed by one of Debian's keys");
        }
        // Debian's genuine release must not pass for that of the user's own repository.
        if source.is_debians() || named.is_empty() {
            trust.keys.extend(openpgp::keyring(DEBIAN)?);
            trust.add_if_present(DEBIAN_ON_HOST)?;
        }
        if trust.requirement.is_none() {
            trust.add_if_present(UBUNTU_ON_HOST)?;
        }
        Ok(trust)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        for file in local_file::itself_or_within(path)? {
            let keys = openpgp::keyring(&local_file::read(&file)?);
            self.keys.extend(
                keys.with_context(|| format!("{} is not a keyring as `gpg --export` writes it", file.display()))?,
            );
        }
        Ok(())
    }

    fn add_if_present(&mut self, path: &str) -> Result<()> {
        if Path::new(path).is_file() { self.add(Path::new(path)) } else { Ok(()) }
    }

    /// Fails if a key is revoked, if a signature is bad, or if one that is required is missing.
    pub fn check(&self, text: &[u8], signatures: &[Signature]) -> Result<Signer> {
        limits::SIGNATURES.check(signatures.len() as u64)?;
        let now = SystemTime::now();
        let mut tally = Tally::default();
        for signature in signatures {
            let mut doubt = format!("the release file is signed by the unknown key {}", signature.issuer_name());
            for key in self.keys.iter().filter(|key| signature.is_by(key)) {
                let owner = &key.owner;
                ensure!(!key.is_revoked, "its signature is by the revoked key {owner}");
                let has_expired = [key.expires, signature.expires()].into_iter().flatten().any(|end| end <= now);
                match signature.verify(key, text) {
                    Verdict::Good if has_expired => doubt = format!("the key {owner} or its signature has expired"),
                    Verdict::Good => tally.trusted = tally.trusted.or(Some(owner.clone())),
                    Verdict::Bad => tally.bad = Some(owner.clone()),
                    Verdict::Unchecked(what) => {
                        doubt = format!("the release file is signed with {what}, which isoprof does not accept");
                    }
                }
            }
            tally.doubt = Some(doubt);
        }
        tally.signer("the release file")?.meeting(self.requirement)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debians_own_repository_must_be_signed_however_it_is_reached() {
        let is_required = |url| {
            let source = Source::parse(&format!("deb [trusted=yes] {url} bookworm")).unwrap();
            Trust::of(&source, &[]).unwrap().check(b"Suite: stable", &[]).is_err()
        };
        for url in [
            "http://DEB.debian.org/debian",
            "https://a:b@security.debian.org.:8443",
            "http://ftp2.de.debian.org",
            "http://cdn-fastly.deb.debian.org",
            "http://httpredir.debian.org",
        ] {
            assert!(is_required(url), "{url}");
        }
        for url in ["https://people.debian.org/~a", "https://deb.debian.org.test", "/srv/deb.debian.org"] {
            assert!(!is_required(url), "{url}");
        }
    }

    #[test]
    fn the_built_in_keys_are_debians() {
        let mut owners: Vec<_> = openpgp::keyring(DEBIAN).unwrap().into_iter().map(|key| key.owner).collect();
        owners.sort();
        owners.dedup();
        assert_eq!(
            owners,
            [
                "04B54C3CDCA79751B16BC6B5225629DF75B188BD",
                "05AB90340C0C5E797F44A8C8254CF3B5AEC0A8F0",
                "41587F7DB8C774BCCF131416762F67A0B2C39DE4",
                "4D64FEC119C2029067D6E791F8D2585B8783D481",
                "5E04A1E3223A19A20706E20F9904613D4CCE68C6",
                "B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8",
            ]
        );
    }
}
