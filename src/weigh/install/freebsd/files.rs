//! `--pkg-files`: what the packages' archives hold, read as they stream by.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, ensure};
use reqwest::header::HeaderMap;
use tar::EntryType;

use super::catalogue::CatalogueEntry;
use super::checksum::Summed;
use super::limits;
use crate::Watch;
use crate::record::{Executables, Field, Gap, Parcel, PrivilegedFile};
use crate::sys::clock::thread_time;
use crate::weigh::analyze::executables::{self, Candidate};
use crate::weigh::fs::layer::tar::Walk;
use crate::weigh::install::location::Location;
use crate::weigh::install::session::Session;
use crate::weigh::io::decompress::decompress;
use crate::weigh::io::digest::check_size;
use crate::weigh::io::interruptible::Stoppable;
use crate::weigh::io::limits::{Allowance, FILES};
use crate::weigh::io::path;

const EXECUTABLE: u32 = 0o111;
const SETUID: u32 = 0o4000;
const SETGID: u32 = 0o2000;
/// Roughly what a path costs in memory beyond its text.
const PATH_OVERHEAD: u64 = 80;

/// Fills in the figures that only the archives can tell.
pub(super) fn count(packages: &[(&CatalogueEntry, &Location)], session: Session, parcel: &mut Parcel) -> Result<()> {
    let began = thread_time();
    let mut contents = Contents::new();
    let mut unchecked = 0;
    for (done, (entry, location)) in packages.iter().enumerate() {
        session.watch.progress(&entry.label(), done as f64 / packages.len() as f64);
        let was_checked = contents.add_package(entry, location, session);
        let was_checked = was_checked.with_context(|| format!("cannot read the package {}", entry.label()))?;
        if !was_checked {
            unchecked += 1;
        }
    }
    parcel.unpack_ms = Some(thread_time().saturating_sub(began).into());
    parcel.executables = Some(contents.executables());
    parcel.privileged = Some(contents.privileged());
    if unchecked > 0 {
        let reason = format!("{unchecked} of {} packages have no checksum that isoprof can check", packages.len());
        parcel.gaps.push(Gap::note(Field::Executables, reason));
    }
    Ok(())
}

/// The paths, from all the archives so far, that may count toward a figure.
pub(super) struct Contents {
    notable: BTreeMap<Vec<u8>, Candidate>,
    files: Allowance,
    stored: Allowance,
    unpacked: Allowance,
    held: Allowance,
}

impl Contents {
    pub fn new() -> Self {
        Self {
            notable: BTreeMap::new(),
            files: Allowance::new(FILES),
            stored: Allowance::new(limits::ARCHIVES),
            unpacked: Allowance::new(limits::ARCHIVES),
            held: Allowance::new(limits::HELD),
        }
    }

    /// Returns whether there was a checksum to check.
    fn add_package(&mut self, entry: &CatalogueEntry, location: &Location, session: Session) -> Result<bool> {
        let size = entry.download_bytes.context("the catalogue does not give its size")?.0;
        self.stored.draw(size)?;
        let path = entry.path().context("the catalogue does not say where it is")?;
        let archive = location.open(path, session.http, HeaderMap::new())?.contents(session.watch)?;

        let mut summed = Summed::new(archive.take(size + 1), entry.checksum());
        let added = self.add(&mut summed, session.watch);
        // A wrong size or sum explains a fault in the archive, unless the download itself is what failed.
        if let Err(error) = io::copy(&mut summed, &mut io::sink()) {
            added?;
            return Err(error.into());
        }
        check_size(summed.bytes, size)?;
        let holds = summed.holds();
        ensure!(holds != Some(false), "it is damaged: it does not match the catalogue's checksum");
        added?;
        Ok(holds.is_some())
    }

    pub fn add(&mut self, archive: impl Read, watch: &dyn Watch) -> Result<()> {
        let tar = Stoppable { stream: decompress(archive)?, watch };
        let mut walk = Walk::new(BufReader::with_capacity(256 << 10, tar));
        let mut has_manifest = false;
        while let Some(member) = walk.next_member()? {
            self.files.draw(1)?;
            self.unpacked.draw(member.stored.saturating_add(member.header_bytes))?;
            if member.path.starts_with(b"+") {
                has_manifest = true;
                continue;
            }
            let candidate = match member.kind {
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    let is_notable = member.mode & (EXECUTABLE | SETUID | SETGID) != 0;
                    is_notable.then_some(Candidate::File { mode: member.mode })
                }
                EntryType::Link => self.notable.get(&absolute(&member.link)).copied(),
                EntryType::Symlink => Some(Candidate::Symlink),
                _ => None,
            };
            let path = absolute(&member.path);
            if let Some(candidate) = candidate {
                self.held.draw(path.len() as u64 + PATH_OVERHEAD)?;
                self.notable.insert(path, candidate);
            } else {
                self.notable.remove(&path);
            }
        }
        ensure!(has_manifest, "it is not a package: it has no manifest");
        Ok(())
    }

    fn executables(&self) -> Executables {
        let directories = executables::DIRECTORIES.map(str::as_bytes);
        let mut candidates = Vec::new();
        for (file, &candidate) in &self.notable {
            let (directory, _) = path::split(file);
            if directories.contains(&directory) {
                candidates.push(candidate);
            }
        }
        executables::count(candidates)
    }

    fn privileged(&self) -> Vec<PrivilegedFile> {
        let describe = |(file, candidate): (&Vec<u8>, &Candidate)| match *candidate {
            Candidate::File { mode } if mode & (SETUID | SETGID) != 0 => {
                let (setuid, setgid) = (mode & SETUID != 0, mode & SETGID != 0);
                Some(PrivilegedFile { path: path::text(file).into_owned(), setuid, setgid, capabilities: Vec::new() })
            }
            _ => None,
        };
        self.notable.iter().filter_map(describe).collect()
    }
}

fn absolute(name: &[u8]) -> Vec<u8> {
    [b"/", &path::clean(name)[..]].concat()
}
