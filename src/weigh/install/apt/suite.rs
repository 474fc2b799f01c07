//! One suite of a repository: its release file, whose signature has been judged, and then its indexes.

use std::io::{self, Read};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use super::index::Index;
use super::openpgp;
use super::release::{Listed, Release};
use super::source::Source;
use super::trust::Trust;
use crate::record::Bytes;
use crate::weigh::install::describe::{self, Provenance};
use crate::weigh::install::download::{Attempt, Downloader};
use crate::weigh::install::limits;
use crate::weigh::install::location::Location;
use crate::weigh::install::session::Session;
use crate::weigh::install::signer::Signer;
use crate::weigh::io::decompress::decompress;
use crate::weigh::io::digest::{Digest, Hashed, SHA256, check_size};

/// In the order in which apt asks for them.
const ENDINGS: [&str; 5] = [".xz", ".bz2", ".gz", ".zst", ""];

pub(super) struct Suite<'a> {
    pub source: &'a Source,
    pub release: Release,
    signer: Signer,
    /// The size of the release file and its signatures.
    release_bytes: Bytes,
    session: Session<'a>,
}

impl<'a> Suite<'a> {
    pub fn open(source: &'a Source, session: Session<'a>) -> Result<Self> {
        source.location.check_directory()?;
        let trust = Trust::of(source, &session.options.apt_keys)?;
        let downloader = Downloader::new(&source.location, session);
        let judge = |text: &[u8], signatures: &[u8], stored: usize| {
            let signer = trust.check(text, &openpgp::signatures(signatures).context("its signature")?)?;
            let release = Release::parse(text, session.watch)?;
            let signer = weaken(signer, &release).meeting(trust.requirement)?;
            Ok(Self { source, release, signer, release_bytes: Bytes(stored as u64), session })
        };
        let read_inline = |file: &mut dyn Read| {
            let file = limits::RELEASE.read_all(file)?;
            match openpgp::clear_signed(&file)? {
                Some(message) => judge(&message.text, message.signatures, file.len()),
                None => judge(&file, &[], file.len()),
            }
        };
        // A file that is refused is never a reason to try an older form.
        if let Attempt::Found(suite) =
            downloader.current(&source.path_of("InRelease"), read_inline).context("InRelease")?
        {
            return Ok(suite);
        }
        let read_whole = |name: &'static str| {
            let read = |file: &mut dyn Read| Ok(limits::RELEASE.read_all(file)?);
            downloader.fixed(&source.path_of(name), None, read).context(name)
        };
        match (read_whole("Release")?, read_whole("Release.gpg")?) {
            (Attempt::Found(text), Attempt::Found(signatures)) => {
                judge(&text, &signatures, text.len() + signatures.len()).context("Release")
            }
            (Attempt::Found(text), Attempt::Absent(_)) => judge(&text, &[], text.len()).context("Release"),
            (Attempt::Absent(_), _) => {
                let signer = Signer::Unknown("the suite has no release file".into()).meeting(trust.requirement)?;
                Ok(Self { source, release: Release::default(), signer, release_bytes: Bytes(0), session })
            }
        }
    }

    /// Adds the suite's packages to `index`. After a failure, `index` may hold what nobody has vouched for.
    pub fn read_into(&self, index: &mut Index) -> Result<Provenance> {
        let Self { source, release, .. } = self;
        let mut stems = Vec::new();
        for component in &source.components {
            let own = format!("{component}/binary-{}/Packages", index.architecture);
            let portable = format!("{component}/binary-all/Packages");
            let has_portable = release.lists_all_apart && self.lists(&portable);
            stems.extend((self.lists(&own) || !has_portable).then_some(own));
            stems.extend(has_portable.then_some(portable));
        }
        stems.extend(source.components.is_empty().then(|| "Packages".into()));

        let mut index_bytes = self.release_bytes;
        let mut digests = Vec::new();
        for stem in stems {
            let (digest, stored) = self.read_any_form(&stem, index)?;
            index_bytes += stored;
            digests.push(digest);
        }
        Ok(Provenance {
            location: source.to_string(),
            system: format!("{} {}", release.title, index.architecture).trim().to_owned(),
            signer: self.signer.clone(),
            digest: describe::digest_of_all(&digests),
            index_bytes,
            bootstrap_bytes: None,
        })
    }

    fn lists(&self, stem: &str) -> bool {
        ENDINGS.iter().any(|ending| self.release.indexes.contains_key(&format!("{stem}{ending}")))
    }

    /// Returns the digest and size of the form that was read.
    fn read_any_form(&self, stem: &str, index: &mut Index) -> Result<(Digest, Bytes)> {
        let downloader = Downloader::new(&self.source.location, self.session);
        let mut absence = None;
        for file in ENDINGS.map(|ending| format!("{stem}{ending}")) {
            let listed = self.release.indexes.get(&file);
            if listed.is_none() && !self.release.indexes.is_empty() {
                continue;
            }
            for path in self.path_by_hash(&file, listed).into_iter().chain([file.clone()]) {
                let read = |stored: &mut dyn Read| self.read_index(stored, listed, index);
                let attempt = downloader.fixed(&self.source.path_of(&path), listed.map(|it| &it.digest), read);
                match attempt.with_context(|| file.clone())? {
                    Attempt::Found(found) => return Ok(found),
                    Attempt::Absent(cause) => absence = Some(cause),
                }
            }
        }
        let Some(absence) = absence else {
            bail!("its release file lists no {stem}; check the component, and the processor that --platform names");
        };
        Err(absence.context(format!("it has no {}", self.source.path_of(stem))))
    }

    fn path_by_hash(&self, file: &str, listed: Option<&Listed>) -> Option<String> {
        let is_remote = matches!(self.source.location, Location::Remote(_));
        let digest = &listed.filter(|_| is_remote && self.release.is_by_hash)?.digest;
        let algorithm = if digest.algorithm() == SHA256 { "SHA256" } else { "SHA512" };
        let directory = file.rsplit_once('/').map_or(".", |(directory, _)| directory);
        Some(format!("{directory}/by-hash/{algorithm}/{}", digest.hex()))
    }

    fn read_index(&self, stored: &mut dyn Read, listed: Option<&Listed>, index: &mut Index) -> Result<(Digest, Bytes)> {
        let most = listed.map_or(limits::INDEX.max, |listed| listed.size);
        limits::INDEX.check(most)?;
        let algorithm = listed.map_or(SHA256, |listed| listed.digest.algorithm());
        let mut hashed = Hashed::new(stored.take(most + 1), Some(algorithm));
        let read = decompress(&mut hashed).map_err(anyhow::Error::from);
        let read = read.and_then(|packages| index.read_offered(packages, self.release.rank(), self.session.watch));
        // A wrong size or digest explains a fault in the contents, unless the download itself is what failed.
        let read = match read {
            Err(error) if listed.is_none() || hashed.failed() => return Err(error),
            read => read,
        };
        io::copy(&mut hashed, &mut io::sink())?;
        let size = hashed.count();
        let digest = hashed.finish().context("it was not hashed")?;
        if let Some(listed) = listed {
            check_size(size, listed.size)?;
            ensure!(digest == listed.digest, "it is damaged or has been altered: the release file has another digest");
        }
        limits::INDEX.check(size)?;
        read.map(|()| (digest, Bytes(size)))
    }
}

/// A good signature is not enough if the release is past its date, or does not vouch for the indexes.
fn weaken(signer: Signer, release: &Release) -> Signer {
    match (&signer, release.valid_until) {
        (Signer::Trusted(_), Some(end)) if end < SystemTime::now() => {
            Signer::Unknown(format!("the release file expired on {}", httpdate::fmt_http_date(end)))
        }
        (Signer::Trusted(_), _) if release.indexes.is_empty() => {
            Signer::Unknown("the release file has no SHA-256 or SHA-512 digest of an index".into())
        }
        _ => signer,
    }
}
