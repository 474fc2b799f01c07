//! An image in a registry that speaks the OCI distribution protocol.

mod auth;
mod helper;
mod logins;
mod reference;

use anyhow::{Result, anyhow};
use oci_spec::image::MediaType;
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{StatusCode, Url};
use serde::Deserialize;

use super::choice::Chooser;
use super::manifest::{self, DOCKER_LIST, DOCKER_MANIFEST, Document};
use super::{Contents, Image, LayerBlob, Store};
use crate::weigh::digest::{Digest, SHA256};
use crate::weigh::http::{self, Peer, Request, Response};
use crate::weigh::{Run, limits};
use auth::Auth;
#[cfg(fuzzing)]
pub(super) use logins::fuzz as fuzz_logins;
pub(in crate::weigh) use reference::Reference;
use reference::{DOCKER_HUB, DOCKER_HUB_API, Version};

struct Registry<'a> {
    run: &'a Run<'a>,
    /// `…/v2/REPOSITORY/`.
    base: Url,
    auth: Auth<'a>,
}

pub(super) fn open<'a>(reference: &Reference, run: &'a Run) -> Result<(Box<dyn Store + 'a>, Image)> {
    let base = api(reference, run)?.join(&format!("{}/", reference.repository))?;
    let registry = Registry { run, auth: Auth::new(reference.clone(), base.clone(), run), base };
    let version = match &reference.version {
        Version::Tag(tag) => tag.clone(),
        Version::Digest(digest) => digest.to_string(),
    };
    let answer = registry.get_manifest(&version)?.ok_or_else(|| registry.not_found(reference, &version))?;
    if let Some(left) = answer.pulls_left() {
        run.watch.notice(&format!("{} has a rate limit, with {left} pulls left", reference.host));
    }
    let bytes = limits::DOCUMENT.read_all(answer)?;
    let document = Document::parse(&bytes)?;
    let digest = match &reference.version {
        Version::Tag(_) => Digest::of(SHA256, &bytes),
        Version::Digest(digest) => digest.check_bytes(&bytes).map(|()| digest.clone())?,
    };
    let image = Chooser::new(&registry, run).image(document, digest)?;
    Ok((Box::new(registry), image))
}

/// The registry's `/v2/`. Only one on this machine may do without TLS.
fn api(reference: &Reference, run: &Run) -> Result<Url> {
    let host = if reference.host == DOCKER_HUB { DOCKER_HUB_API } else { &reference.host };
    let plain = Url::parse(&format!("http://{host}/v2/"))?;
    if http::is_loopback(&plain) && !run.http.wants_tls(&plain, &Peer::Registry)? {
        return Ok(plain);
    }
    Ok(Url::parse(&format!("https://{host}/v2/"))?)
}

impl Registry<'_> {
    fn get(&self, path: &str, headers: HeaderMap) -> Result<Option<Response<'_>>> {
        let request = Request::get(self.base.join(path)?, Peer::Registry);
        let answer = self.run.http.send(Request { headers, authorizer: Some(&self.auth), ..request })?;
        match answer.status() {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.auth.denial(answer)),
            _ => answer.success().map(Some),
        }
    }

    fn get_manifest(&self, version: &str) -> Result<Option<Response<'_>>> {
        let types =
            format!("{}, {}, {DOCKER_LIST}, {DOCKER_MANIFEST}", MediaType::ImageIndex, MediaType::ImageManifest);
        self.get(&format!("manifests/{version}"), HeaderMap::from_iter([(ACCEPT, types.parse()?)]))
    }

    fn get_blob(&self, digest: &Digest) -> Result<Option<Response<'_>>> {
        self.get(&format!("blobs/{digest}"), HeaderMap::new())
    }

    /// Tells an unknown tag from an unknown repository, and suggests the nearest tag.
    fn not_found(&self, reference: &Reference, version: &str) -> anyhow::Error {
        let Reference { host, repository, .. } = reference;
        let Some(tags) = self.tags() else {
            return anyhow!("not found: {host} has no image named {repository} with the tag or digest {version}");
        };
        if let Version::Digest(_) = reference.version {
            return anyhow!("not found: {repository} on {host} has no manifest with that digest");
        }
        let nearest = tags
            .iter()
            .filter(|tag| reference::is_tag(tag))
            .min_by_key(|tag| strsim::damerau_levenshtein(tag, version));
        let hint = nearest.map(|tag| format!("; the nearest is {tag}")).unwrap_or_default();
        anyhow!("not found: {repository} on {host} has no tag {version}{hint}")
    }

    fn tags(&self) -> Option<Vec<String>> {
        #[derive(Deserialize)]
        struct Listing {
            tags: Vec<String>,
        }
        let bytes = read(self.get("tags/list", HeaderMap::new()).ok()?).ok()??;
        Some(manifest::json::<Listing>(&bytes, "list of tags").ok()?.tags)
    }
}

fn read(answer: Option<Response>) -> Result<Option<Vec<u8>>> {
    Ok(answer.map(|answer| limits::DOCUMENT.read_all(answer)).transpose()?)
}

impl Store for Registry<'_> {
    fn manifest(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        read(self.get_manifest(&digest.to_string())?)
    }

    fn config(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        read(self.get_blob(digest)?)
    }

    fn layer(&self, blob: &LayerBlob) -> Result<Option<Contents<'_>>> {
        Ok(self.get_blob(&blob.digest)?.map(|answer| Contents::Stream(Box::new(answer))))
    }

    fn holds(&self, _: &Digest) -> Option<bool> {
        None
    }

    fn edition(&self, _: &LayerBlob) -> Option<String> {
        Some(String::new())
    }
}
