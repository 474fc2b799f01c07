//! Reads the indexes of a run's repositories, and judges their signatures.

use std::io::Read;

use anyhow::{Context, Result};

use super::archive;
use super::index::Index;
use super::trust::Trust;
use crate::record::Bytes;
use crate::weigh::install::architecture::Architecture;
use crate::weigh::install::describe::Provenance;
use crate::weigh::install::download::{Attempt, Downloader};
use crate::weigh::install::limits;
use crate::weigh::install::location::Location;
use crate::weigh::install::session::Session;
use crate::weigh::io::digest::{Digest, SHA256};

/// The repositories of Alpine 3.22's image.
const DEFAULTS: [&str; 2] =
    ["https://dl-cdn.alpinelinux.org/alpine/v3.22/main", "https://dl-cdn.alpinelinux.org/alpine/v3.22/community"];
const ARCHIVE: &str = "APKINDEX.tar.gz";

pub(super) struct Repositories {
    pub index: Index,
    pub architecture: Architecture,
    pub provenance: Vec<Provenance>,
}

impl Repositories {
    pub fn read(session: Session) -> Result<Self> {
        let named = session.options.apk_repos.iter().map(String::as_str);
        let typed = if named.len() == 0 { DEFAULTS.to_vec() } else { named.collect() };
        let locations = typed.into_iter().map(Location::parse).collect::<Result<Vec<_>>>().context("--apk-repo")?;
        let is_offered =
            |it: &Architecture| matches!(&locations[0], Location::Directory(top) if top.join(it.alpine).is_dir());
        let architecture = Architecture::choose(session.options.platform.as_ref(), is_offered)?;
        let mut repositories = Self { index: Index::default(), architecture, provenance: Vec::new() };
        for (done, location) in locations.iter().enumerate() {
            location.check_directory()?;
            session.watch.progress(&format!("the index of {location}"), done as f64 / locations.len() as f64);
            repositories.add(location, session).with_context(|| format!("the repository {location}"))?;
        }
        Ok(repositories)
    }

    fn add(&mut self, location: &Location, session: Session) -> Result<()> {
        let trust = Trust::of(location, session)?;
        let judge = |file: &mut dyn Read| {
            let archive = limits::APK_ARCHIVE.read_all(file)?;
            let (signatures, contents) = archive::split(&archive)?;
            let signer = trust.check(&signatures, contents)?;
            Ok((archive.len() - contents.len(), archive, signer))
        };
        let path = format!("{}/{ARCHIVE}", self.architecture.alpine);
        let (start, archive, signer) =
            match Downloader::new(location, session).current(&path, judge).context(ARCHIVE)? {
                Attempt::Found(found) => found,
                Attempt::Absent(cause) => {
                    return Err(cause.context(format!("it has no {path}; name the directory above the processor's")));
                }
            };
        let parse = |records: &mut dyn Read| self.index.read_offered(records, session.watch);
        archive::read_index(&archive[start..], session.watch, parse).context(ARCHIVE)?;
        self.provenance.push(Provenance {
            location: location.to_string(),
            system: self.architecture.alpine.into(),
            signer,
            digest: Digest::of(SHA256, &archive),
            index_bytes: Bytes(archive.len() as u64),
            bootstrap_bytes: None,
        });
        Ok(())
    }
}
