//! A repository's meta file, which names the archives that may hold its catalogue.

use anyhow::{Context, Result, ensure};
use reqwest::header::HeaderMap;

use super::catalogue::Format;
use super::envelope::{self, Payload};
use super::{limits, ucl};
use crate::weigh::install::location::{Location, Opened};
use crate::weigh::install::session::Session;

/// A file in which the catalogue may be.
pub(super) struct Candidate {
    pub archive: String,
    pub member: String,
    pub format: Format,
}

/// In the order in which pkg asks for them.
pub(super) fn candidates(location: &Location, session: Session) -> Result<Vec<Candidate>> {
    let meta = read(location, session)?;
    let setting = |key, default| meta.text(key).unwrap_or(default);
    let version = setting("version", "2");
    ensure!(matches!(version, "1" | "2"), "its meta file is of version {version:.20}, and isoprof reads 1 and 2");

    let packings = match meta.text("packing_format") {
        Some(named) => vec!["pkg", named],
        None => vec!["pkg", "tzst", "txz"],
    };
    let kinds = [
        (setting("data_archive", "data"), setting("data", "data"), Format::Data),
        (setting("manifests_archive", "packagesite"), setting("manifests", "packagesite.yaml"), Format::Lines),
    ];
    let mut candidates = Vec::new();
    for (stem, member, format) in kinds {
        for packing in &packings {
            candidates.push(Candidate { archive: format!("{stem}.{packing}"), member: member.to_owned(), format });
        }
    }
    Ok(candidates)
}

/// Empty if there is none, and then pkg goes by its defaults too.
fn read(location: &Location, session: Session) -> Result<ucl::Object> {
    if let Some(meta) = read_plain(location, session).context("meta.conf")? {
        return Ok(meta);
    }
    let packed = read_packed(location, session).context("meta.txz")?;
    Ok(packed.unwrap_or_default())
}

fn read_plain(location: &Location, session: Session) -> Result<Option<ucl::Object>> {
    let opened = location.open("meta.conf", session.http, HeaderMap::new())?;
    if let Opened::Missing(_) = opened {
        return Ok(None);
    }
    let text = limits::META.read_all(opened.contents(session.watch)?)?;
    ucl::parse(&text).map(Some)
}

fn read_packed(location: &Location, session: Session) -> Result<Option<ucl::Object>> {
    let opened = location.open("meta.txz", session.http, HeaderMap::new())?;
    if let Opened::Missing(_) = opened {
        return Ok(None);
    }
    let archive = opened.contents(session.watch)?;
    let payload = Payload { name: "meta", wants_blake2b: false };
    let envelope = envelope::open(archive, payload, session.watch, |meta| Ok(limits::META.read_all(meta)?))?;
    ucl::parse(&envelope.payload).map(Some)
}
