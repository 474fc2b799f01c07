//! A repository's meta file, which names the archives that may hold its catalogue.

use anyhow::{Context, Result, ensure};
use reqwest::header::HeaderMap;

use super::catalogue::Format;
use super::location::{Location, Opened};
use super::{envelope, limits, ucl};
use crate::weigh::http::Http;

/// A file in which the catalogue may be.
pub(super) struct Candidate {
    pub archive: String,
    pub member: String,
    pub format: Format,
}

/// In the order in which pkg asks for them.
pub(super) fn candidates(location: &Location, http: &Http) -> Result<Vec<Candidate>> {
    let meta = String::from_utf8_lossy(&read(location, http)?).into_owned();
    let setting = |key, default| ucl::value(&meta, key).unwrap_or(default);
    let version = setting("version", "2");
    ensure!(matches!(version, "1" | "2"), "its meta file is of version {version:.20}, and isoprof reads 1 and 2");

    let packings = ucl::value(&meta, "packing_format").map_or(vec!["pkg", "tzst", "txz"], |named| vec!["pkg", named]);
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
fn read(location: &Location, http: &Http) -> Result<Vec<u8>> {
    for name in ["meta.conf", "meta.txz"] {
        let attempt = || -> Result<_> {
            Ok(Some(match location.open(name, http, HeaderMap::new())? {
                Opened::Missing(_) => return Ok(None),
                plain if name == "meta.conf" => limits::META.read_all(plain.contents()?)?,
                packed => envelope::open(packed.contents()?, "meta", |meta| Ok(limits::META.read_all(meta)?))?.payload,
            }))
        };
        if let Some(meta) = attempt().context(name)? {
            return Ok(meta);
        }
    }
    Ok(Vec::new())
}
