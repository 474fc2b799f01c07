//! Finds an image in a registry, or in one of its mirrors.

mod auth;
mod conf;
mod helper;
mod login;
mod login_file;
mod logins;
mod manifest_cache;
mod reference;
mod repository;
mod sources;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::manifest::Document;
use crate::record::{Field, Gap};
use crate::weigh::io::digest::Digest;
use crate::weigh::io::http::Http;
use conf::Conf;
use logins::Logins;
pub(crate) use reference::Reference;
use repository::Repository;
use sources::Source;

/// A repository that has the image, and the manifest or index that it gave.
pub(super) struct Found<'a> {
    pub repository: Repository<'a>,
    pub document: Document,
    pub digest: Digest,
    /// What registries.conf changed about where and how it is read.
    pub notes: Vec<Gap>,
}

/// The first place that has the image. If none has, the error says what went wrong at each.
pub(super) fn find<'a>(reference: &Reference, http: &'a Http, use_cache: bool) -> Result<Found<'a>> {
    let conf = Conf::load(http.files())?;
    let mut failures = Vec::new();
    for source in sources::of(reference, &conf)? {
        ensure!(!http.watch().stop_requested(), "interrupted");
        match source.and_then(|source| try_source(&source, &conf, http, use_cache)) {
            Ok(found) => {
                for failure in failures {
                    http.watch().notice(&format!("a mirror was passed over: {failure}"));
                }
                return Ok(found);
            }
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    // The registry's own failure matters most, and it was tried last.
    failures.rotate_right(1);
    Err(anyhow!(failures.join("; a mirror failed too: ")))
}

/// The files of logins and mirrors that a pull may read.
pub(crate) fn settings_files() -> Vec<PathBuf> {
    [logins::paths(), conf::paths()].concat()
}

fn try_source<'a>(source: &Source, conf: &Conf, http: &'a Http, use_cache: bool) -> Result<Found<'a>> {
    let logins = Logins { helpers: conf.credential_helpers.clone(), files: http.files(), watch: http.watch() };
    let (reference, detours) = (&source.reference, source.detours.join(", and "));
    let explain = |error: anyhow::Error| {
        if detours.is_empty() { error } else { anyhow!("{error:#} ({reference} was tried because {detours})") }
    };
    let repository = Repository::open(source, logins, http, use_cache).map_err(explain)?;
    let (document, digest) = repository.named_document().map_err(explain)?;

    let mut notes = Vec::new();
    if !detours.is_empty() {
        notes.push(Gap::note(Field::PulledFrom, format!("it was read from {reference}, because {detours}")));
    }
    if source.insecure {
        let reason = format!("{} did not have to prove who it is, because it is marked as insecure", reference.host);
        notes.push(Gap::note(Field::PulledFrom, reason));
    }
    Ok(Found { repository, document, digest, notes })
}

/// Reads `bytes` as a login file and as a registries.conf.
#[cfg(feature = "fuzzing")]
pub(super) fn fuzz_logins(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let reference: Reference = "a.test/b/c".parse().unwrap();
    if let Ok(file) = login_file::LoginFile::parse(&text) {
        let _ = (file.helper("a.test"), file.secret(&reference));
    }
    let mut conf = Conf::default();
    if conf.merge(&text, "registries.conf".as_ref()).is_ok() {
        let _ = (sources::of(&reference, &conf), sources::of(&"app".parse().unwrap(), &conf));
    }
}
