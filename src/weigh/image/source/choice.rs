//! From a manifest or an index to the one image that is meant.

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashSet;

use super::config::Config;
use super::description::Image;
use super::descriptor::Descriptor;
use super::manifest::{self, Document, Manifest};
use super::request::Request;
use super::store::Store;
use crate::record::{Field, Gap};
use crate::weigh::image::platform::Platform;
use crate::weigh::io::digest::Digest;
use crate::weigh::io::limits::{self, Allowance};

/// How many names a message lists.
const LISTED: usize = 24;

/// An image that an index offers.
pub(super) struct Candidate {
    pub entry: Descriptor,
    pub platform: Platform,
    /// All its blobs are there. An archive may list every platform and hold one.
    pub held: bool,
}

pub(super) struct Chooser<'a> {
    store: &'a dyn Store,
    request: &'a Request<'a>,
    entries_seen: Allowance,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(store: &'a dyn Store, request: &'a Request<'a>) -> Self {
        Self { store, request, entries_seen: Allowance::new(limits::INDEX_ENTRIES) }
    }

    /// The image that `document`, whose digest is `digest`, is or offers.
    pub(super) fn image(&self, document: Document, digest: Digest) -> Result<Image> {
        match document {
            Document::Index(entries) => self.pick(self.candidates(&entries, 1)?),
            single => self.load(single, digest, None),
        }
    }

    /// The runnable images that these entries lead to, each once.
    pub(super) fn candidates(&self, entries: &[Descriptor], depth: u64) -> Result<Vec<Candidate>> {
        self.entries_seen.draw(entries.len() as u64)?;
        let mut candidates = Vec::new();
        for entry in entries.iter().filter(|entry| manifest::may_run(entry)) {
            ensure!(!self.request.watch.stop_requested(), "interrupted");
            let held = self.store.holds(&manifest::digest(entry)?);
            let stated = manifest::platform(entry);
            // A registry counts each manifest as a pull, so only the chosen one is fetched.
            let need_not_open = held != Some(true) && !manifest::is_index(entry);
            match stated {
                Some(platform) if need_not_open => {
                    candidates.push(Candidate { entry: entry.clone(), platform, held: held.is_none() });
                }
                _ if held == Some(false) && entries.len() > 1 => {}
                _ => candidates.extend(self.open_entry(entry, stated, depth)?),
            }
        }
        let mut seen = HashSet::default();
        candidates.retain(|candidate| seen.insert((candidate.entry.digest.clone(), candidate.platform.clone())));
        Ok(candidates)
    }

    /// The runnable images in the document that `entry` names.
    fn open_entry(&self, entry: &Descriptor, stated: Option<Platform>, depth: u64) -> Result<Vec<Candidate>> {
        match self.document(entry)? {
            Document::Index(inner) => {
                limits::INDEX_DEPTH.check(depth + 1)?;
                self.candidates(&inner, depth + 1)
            }
            Document::Image(image) => {
                let platform = match stated {
                    Some(platform) => platform,
                    None => {
                        self.config(&image)?.platform().unwrap_or_else(|| Platform::new("unknown", "unknown", None))
                    }
                };
                Ok(vec![Candidate { entry: entry.clone(), platform, held: self.holds_all(&image) }])
            }
            Document::Artifact(_) => Ok(Vec::new()),
        }
    }

    pub(super) fn pick(&self, candidates: Vec<Candidate>) -> Result<Image> {
        let (candidate, gap) = choose(&candidates, self.request.platform, &Platform::host())?;
        let platform = Some(candidate.platform.clone()).filter(|platform| !platform.is_unknown());
        let mut image = self.load(self.document(&candidate.entry)?, manifest::digest(&candidate.entry)?, platform)?;
        image.gaps.extend(gap);
        Ok(image)
    }

    fn load(&self, document: Document, digest: Digest, stated: Option<Platform>) -> Result<Image> {
        let manifest = match document {
            Document::Image(manifest) => manifest,
            Document::Artifact(kind) if kind.contains("in-toto") => bail!("it is not an image but an attestation"),
            Document::Artifact(kind) => bail!("it is not an image but an artifact of the type {kind:.100}"),
            Document::Index(_) => bail!("its index labels another index as an image"),
        };
        let wire_only = self.request.wire_only;
        if !wire_only && let Some(format) = manifest.unreadable_layers() {
            bail!("its layers are {format}; --wire-only still gives their size");
        }
        let config = if wire_only && stated.is_some() { Config::default() } else { self.config(&manifest)? };
        let platform = stated.or_else(|| config.platform());
        require_platform(platform.as_ref(), self.request)?;
        let mut layers = manifest.blobs()?;
        config.label(&mut layers);
        let lineage = config.lineage(layers.len(), manifest.base_name);
        let (process, configuration) = (config.process(), config.document);
        Ok(Image { digest: Some(digest), platform, layers, process, configuration, lineage, gaps: Vec::new() })
    }

    fn document(&self, entry: &Descriptor) -> Result<Document> {
        let digest = manifest::digest(entry)?;
        let bytes = self.store.manifest(&digest)?.with_context(|| format!("the manifest {digest:.19} is missing"))?;
        let document = Document::parse(&bytes);
        // Schema 1 and web pages fail the digest too, and their own names say more.
        if document.is_ok() || bytes.len() as u64 == entry.size {
            manifest::verify(entry, &bytes).with_context(|| format!("the manifest {digest:.19}"))?;
        }
        document
    }

    fn config(&self, manifest: &Manifest) -> Result<Config> {
        let digest = manifest::digest(&manifest.config)?;
        let read = || {
            limits::DOCUMENT.check(manifest.config.size)?;
            let bytes = self.store.config(&digest)?.context("it is missing")?;
            manifest::verify(&manifest.config, &bytes).map(|()| bytes)
        };
        Config::parse(&read().with_context(|| format!("the configuration {digest:.19}"))?)
    }

    fn holds_all(&self, manifest: &Manifest) -> bool {
        let mut blobs = manifest.layers.iter().filter(|layer| !manifest::is_foreign(layer)).chain([&manifest.config]);
        blobs.all(|blob| manifest::digest(blob).is_ok_and(|digest| self.store.holds(&digest) != Some(false)))
    }
}

/// Fails if `--platform` asks for something that this lone image is not.
pub(super) fn require_platform(platform: Option<&Platform>, request: &Request) -> Result<()> {
    match request.platform.zip(platform) {
        Some((wanted, actual)) if !wanted.runs(actual) => bail!("it has no build for {wanted}, only for {actual}"),
        _ => Ok(()),
    }
}

fn choose<'o>(
    candidates: &'o [Candidate],
    wanted: Option<&Platform>,
    host: &Platform,
) -> Result<(&'o Candidate, Option<Gap>)> {
    ensure!(!candidates.is_empty(), "it holds no runnable image");
    // With none whole, the one that is chosen will say what it lacks.
    let any_held = candidates.iter().any(|candidate| candidate.held);
    let pool: Vec<_> = candidates.iter().filter(|candidate| candidate.held || !any_held).collect();
    let best = |platform: &Platform| platform.best(pool.iter().copied(), |candidate| &candidate.platform);
    let available = || list(pool.iter().map(|candidate| candidate.platform.to_string()));
    if let Some(wanted) = wanted {
        if let Some(candidate) = best(wanted) {
            return Ok((candidate, None));
        }
        if candidates.iter().any(|candidate| wanted.runs(&candidate.platform)) {
            bail!("it lists {wanted} but holds the blobs only of {}", available());
        }
        bail!("it has no build for {wanted}, only for {}", available());
    }
    if let Some(candidate) = best(host) {
        return Ok((candidate, None));
    }
    if let Some(candidate) = best(&host.with_linux()) {
        let reason = format!("it has no build for {host}, so this is its build for {}", candidate.platform);
        return Ok((candidate, Some(Gap::note(Field::Platform, reason))));
    }
    ensure!(pool.len() == 1, "it has no build for {host}; --platform picks one of {}", available());
    Ok((pool[0], None))
}

/// The first few of `names`, for a message.
pub(super) fn list(names: impl IntoIterator<Item = String>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| format!("{name:.200}")).collect();
    names.dedup();
    if names.len() > LISTED {
        let more = names.split_off(LISTED).len();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_system_takes_its_own_build_or_else_linux_and_says_so() {
        let entry = Descriptor::default();
        let candidates = ["linux/arm64", "linux/amd64", "freebsd/amd64"].map(|platform| Candidate {
            entry: entry.clone(),
            platform: platform.parse().unwrap(),
            held: true,
        });
        let on = |host: &str| {
            let (candidate, gap) = choose(&candidates, None, &host.parse().unwrap()).unwrap();
            (candidate.platform.to_string(), gap.is_some())
        };
        assert_eq!(on("freebsd/amd64"), ("freebsd/amd64".into(), false));
        assert_eq!(on("macos/aarch64"), ("linux/arm64".into(), true));
        assert!(choose(&candidates, None, &"linux/riscv64".parse().unwrap()).is_err());
    }
}
