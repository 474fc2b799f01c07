//! One repository of a registry, read by the OCI distribution protocol.

use anyhow::{Context, Result, anyhow};
use reqwest::header::ACCEPT;
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;

use super::auth::Auth;
use super::logins::Logins;
use super::manifest_cache::ManifestCache;
use super::reference::{DOCKER_HUB, DOCKER_HUB_API, Reference, Version, is_tag};
use super::sources::Source;
use crate::weigh::image::source::description::LayerBlob;
use crate::weigh::image::source::manifest::{DOCKER_LIST, DOCKER_MANIFEST, Document, OCI_INDEX, OCI_MANIFEST};
use crate::weigh::image::source::store::{Contents, Store};
use crate::weigh::io::digest::{Digest, SHA256};
use crate::weigh::io::http::{self, Authorizer, CONTENT_DIGEST, Http, Peer, Request, Response};
use crate::weigh::io::limits;

const MANIFEST_TYPES: [&str; 4] = [OCI_INDEX, OCI_MANIFEST, DOCKER_LIST, DOCKER_MANIFEST];

pub(crate) struct Repository<'a> {
    http: &'a Http<'a>,
    reference: Reference,
    peer: Peer,
    /// The registry's `/v2/`.
    api: Url,
    auth: Auth<'a>,
    manifests: ManifestCache,
}

impl<'a> Repository<'a> {
    pub(super) fn open(source: &Source, logins: Logins<'a>, http: &'a Http, use_cache: bool) -> Result<Self> {
        let api = find_api(source, http)?;
        Ok(Self {
            http,
            reference: source.reference.clone(),
            peer: source.peer(),
            auth: Auth::new(source, api.clone(), logins, http),
            api,
            manifests: ManifestCache::open(&source.reference, use_cache),
        })
    }

    /// The manifest or index that the reference names, with its digest.
    pub(super) fn named_document(&self) -> Result<(Document, Digest)> {
        let bytes = match self.unchanged_manifest()? {
            Some(bytes) => bytes,
            None => self.download_named_manifest()?,
        };
        let digest = match &self.reference.version {
            Version::Tag(_) => Digest::of(SHA256, &bytes),
            Version::Digest(digest) => digest.clone(),
        };
        Ok((Document::parse(&bytes)?, digest))
    }

    /// The cached manifest, if the registry says that the reference still names it. A HEAD is not counted as a pull.
    fn unchanged_manifest(&self) -> Result<Option<Vec<u8>>> {
        if !self.manifests.knows_repository() {
            return Ok(None);
        }
        // Any trouble is left to the GET. Its answer has a body that says why, and some servers fail only on HEAD.
        let answer = match self.ask_for_named_manifest(Method::HEAD) {
            Ok(answer) if answer.status() == StatusCode::OK => answer,
            _ => return Ok(None),
        };
        let manifest = self.expected_digest(&answer)?.and_then(|digest| self.manifests.load(&digest));
        if manifest.is_some() {
            self.show_pulls_left(&answer);
        }
        Ok(manifest)
    }

    fn download_named_manifest(&self) -> Result<Vec<u8>> {
        let answer = self.ask_for_named_manifest(Method::GET)?;
        if answer.status() == StatusCode::NOT_FOUND {
            return Err(self.not_found(answer));
        }
        let answer = self.auth.success(answer)?;
        self.show_pulls_left(&answer);
        let expected = self.expected_digest(&answer)?;
        let bytes = limits::DOCUMENT.read_all(answer)?;
        // Schema 1 and web pages fail the digest too, and their own names say more.
        Document::parse(&bytes)?;
        if let Some(digest) = expected {
            let host = &self.reference.host;
            digest.check_bytes(&bytes).with_context(|| format!("the manifest that {host} sent as {digest}"))?;
            self.manifests.store(&digest, &bytes);
        }
        Ok(bytes)
    }

    fn ask_for_named_manifest(&self, method: Method) -> Result<Response<'_>> {
        let version = self.reference.version.to_string();
        let answer = self.ask_for_manifest(method.clone(), &version)?;
        let is_refusal = matches!(answer.status().as_u16(), 401 | 403 | 404);
        if !is_refusal || self.auth.authorization().is_some() {
            return Ok(answer);
        }
        // Some registries hide an image from strangers, and ask for a login only at `/v2/`, where Docker begins.
        self.http.send(self.request(self.api.clone()))?;
        if self.auth.authorization().is_some() { self.ask_for_manifest(method, &version) } else { Ok(answer) }
    }

    /// The digest that the user gave, or else the one that the registry states, which the protocol leaves optional.
    fn expected_digest(&self, answer: &Response) -> Result<Option<Digest>> {
        if let Version::Digest(digest) = &self.reference.version {
            return Ok(Some(digest.clone()));
        }
        let Some(stated) = answer.header(CONTENT_DIGEST).filter(|stated| !stated.is_empty()) else { return Ok(None) };
        let cannot_check =
            || format!("cannot check the manifest against the digest that {} states", self.reference.host);
        stated.to_ascii_lowercase().parse().map(Some).with_context(cannot_check)
    }

    fn show_pulls_left(&self, answer: &Response) {
        if let Some(left) = answer.pulls_left() {
            self.http.watch().notice(&format!("{} has a rate limit, with {left} pulls left", self.reference.host));
        }
    }

    /// Tells an unknown tag from an unknown repository, and suggests the nearest tag.
    fn not_found(&self, mut answer: Response) -> anyhow::Error {
        let Reference { host, repository, version, .. } = &self.reference;
        let words = answer.complaint().map(|words| format!(" (it says: {words})")).unwrap_or_default();
        let absence = match (self.tags(), version) {
            (None, _) => format!("{host} has no image named {repository} with the tag or digest {version}"),
            (Some(_), Version::Digest(_)) => format!("{repository} on {host} has no manifest with that digest"),
            (Some(tags), Version::Tag(wanted)) => {
                let nearest = tags.iter().min_by_key(|tag| strsim::damerau_levenshtein(tag, wanted));
                let hint = nearest.map(|tag| format!("; the nearest is {tag}")).unwrap_or_default();
                format!("{repository} on {host} has no tag {wanted}{hint}")
            }
        };
        anyhow!("not found: {absence}{words}")
    }

    fn tags(&self) -> Option<Vec<String>> {
        #[derive(Deserialize)]
        struct Listing {
            tags: Vec<String>,
        }
        let answer = self.get("tags/list").ok()?;
        let bytes = self.document_in(answer).ok()??;
        let Listing { mut tags } = serde_json::from_slice(&bytes).ok()?;
        tags.retain(|tag| is_tag(tag));
        Some(tags)
    }

    fn ask_for_manifest(&self, method: Method, version: &str) -> Result<Response<'_>> {
        let mut request = self.request(self.url(&format!("manifests/{version}"))?);
        request.method = method;
        request.headers.insert(ACCEPT, MANIFEST_TYPES.join(", ").parse()?);
        self.http.send(request)
    }

    fn get(&self, path: &str) -> Result<Response<'_>> {
        self.http.send(self.request(self.url(path)?))
    }

    fn url(&self, path: &str) -> Result<Url> {
        Ok(self.api.join(&format!("{}/{path}", self.reference.repository))?)
    }

    fn request(&self, url: Url) -> Request<'_> {
        Request { authorizer: Some(&self.auth), ..Request::get(url, self.peer.clone()) }
    }

    /// `None` if the registry has no such thing.
    fn found<'r>(&self, answer: Response<'r>) -> Result<Option<Response<'r>>> {
        if answer.status() == StatusCode::NOT_FOUND { Ok(None) } else { self.auth.success(answer).map(Some) }
    }

    fn document_in(&self, answer: Response) -> Result<Option<Vec<u8>>> {
        let Some(answer) = self.found(answer)? else { return Ok(None) };
        Ok(Some(limits::DOCUMENT.read_all(answer)?))
    }
}

/// Only a registry on this machine, or one that is marked as insecure, may do without TLS.
fn find_api(source: &Source, http: &Http) -> Result<Url> {
    let host = if source.reference.host == DOCKER_HUB { DOCKER_HUB_API } else { &source.reference.host };
    let plain = Url::parse(&format!("http://{host}/v2/"))?;
    let secure = Url::parse(&format!("https://{host}/v2/"))?;
    let uses_tls = if source.insecure {
        http.answers(&secure, &source.peer())
    } else {
        !http::is_loopback(&plain) || http.wants_tls(&plain, &source.peer())?
    };
    Ok(if uses_tls { secure } else { plain })
}

impl Store for Repository<'_> {
    fn manifest(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.manifests.load(digest) {
            return Ok(Some(bytes));
        }
        let answer = self.ask_for_manifest(Method::GET, &digest.to_string())?;
        let bytes = self.document_in(answer)?;
        if let Some(bytes) = &bytes {
            self.manifests.store(digest, bytes);
        }
        Ok(bytes)
    }

    /// It is never cached, because its environment and history may hold secrets.
    fn config(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        self.document_in(self.get(&format!("blobs/{digest}"))?)
    }

    fn layer(&self, blob: &LayerBlob) -> Result<Option<Contents<'_>>> {
        let answer = self.found(self.get(&format!("blobs/{}", blob.digest))?)?;
        Ok(answer.map(|answer| Contents::Stream(Box::new(answer))))
    }

    fn holds(&self, _: &Digest) -> Option<bool> {
        None
    }

    fn cache_validator(&self, _: &LayerBlob) -> Option<String> {
        Some(String::new())
    }

    fn pulled_from(&self) -> Option<String> {
        Some(self.reference.to_string())
    }
}
