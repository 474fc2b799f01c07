//! What `docker save`, `podman save`, `ctr export` and skopeo write, be it a directory or an archive.

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashSet;
use serde::Deserialize;

use super::choice::{Candidate, Chooser, list, require_platform};
use super::config::Config;
use super::description::{Image, LayerBlob};
use super::descriptor::Descriptor;
use super::manifest::{self, Document};
use super::registry::Reference;
use super::request::Request;
use super::store::{Contents, Store};
use crate::record::{Field, Gap};
use crate::weigh::fs::layer::Covers;
use crate::weigh::io::digest::{Digest, SHA256};
use crate::weigh::io::limits;

const CONTAINERD_NAME: &str = "io.containerd.image.name";
const OCI_NAME: &str = "org.opencontainers.image.ref.name";

/// The files of a saved image, by their paths from its top. What is not there is `None`.
pub(super) trait Members: Sync {
    /// What cannot be looked at counts as there, so that reading it reports why.
    fn has(&self, path: &str) -> bool;

    fn size(&self, path: &str) -> Result<Option<u64>>;

    fn document(&self, path: &str) -> Result<Option<Vec<u8>>>;

    fn contents(&self, path: &str) -> Result<Option<Contents<'_>>>;

    /// Text that changes whenever the file may have, so that damage is not hidden by a cached summary.
    fn cache_validator(&self, path: &str) -> Option<String>;
}

struct Saved<M>(M);

/// One image in the `manifest.json` of `docker save`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerImage {
    config: String,
    repo_tags: Option<Vec<String>>,
    layers: Option<Vec<String>>,
}

/// Finds the image named `choice`, or the only one.
pub(super) fn open<'a>(
    members: impl Members + 'a,
    choice: Option<&str>,
    request: &Request,
) -> Result<(Box<dyn Store + 'a>, Image)> {
    let saved = Saved(members);
    let image = saved.image(choice, request)?;
    Ok((Box::new(saved), image))
}

impl<M: Members> Saved<M> {
    fn image(&self, choice: Option<&str>, request: &Request) -> Result<Image> {
        let chooser = Chooser::new(self, request);
        let index = self.0.document("index.json").context("index.json")?;
        if let Some(bytes) = &index
            && let Document::Index(entries) = Document::parse(bytes).context("index.json")?
            && !entries.is_empty()
        {
            return from_index(&chooser, entries, choice, request);
        }
        let Some(listing) = self.0.document("manifest.json").context("manifest.json")? else {
            ensure!(index.is_none(), "it holds no image");
            bail!(
                "it is not a saved image, as it has no index.json or manifest.json; dir:PATH weighs a root directory, \
                 and rootfs:FILE a tar of one"
            );
        };
        if listing.trim_ascii_start().starts_with(b"{") {
            // skopeo's and Podman's directory format.
            ensure!(choice.is_none(), "it holds one image, which has no name");
            return chooser.image(Document::parse(&listing)?, Digest::of(SHA256, &listing));
        }
        let images: Vec<DockerImage> = manifest::json(&listing, "manifest.json")?;
        limits::INDEX_ENTRIES.check(images.len() as u64)?;
        let images = images.iter().map(|image| (image.repo_tags.clone().unwrap_or_default(), image));
        let images = named(images, choice)?;
        match &images[..] {
            [] => bail!("it holds no image"),
            [(_, image)] => self.docker_image(image, request),
            several => bail!(ask_to_choose(several)),
        }
    }

    fn docker_image(&self, image: &DockerImage, request: &Request) -> Result<Image> {
        let missing = |path: &str| format!("{path:.200} is missing");
        let config = self.0.document(&image.config)?.with_context(|| missing(&image.config))?;
        if let Some(digest) = Digest::from_blob_path(&image.config) {
            digest.check_bytes(&config).context("the configuration")?;
        }
        let config = Config::parse(&config)?;
        require_platform(config.platform().as_ref(), request)?;

        let (paths, diff_ids) = (image.layers.as_deref().unwrap_or_default(), config.diff_ids()?);
        limits::LAYERS.check(paths.len() as u64)?;
        ensure!(
            paths.len() == diff_ids.len(),
            "it is damaged: it has {} layers, but its configuration has {} diff_ids",
            paths.len(),
            diff_ids.len()
        );
        let blob = |(path, diff_id): (&String, Digest)| {
            let (digest, covers) = match Digest::from_blob_path(path) {
                Some(digest) => (digest, Covers::Stored),
                None => (diff_id, Covers::Unpacked),
            };
            let size = self.0.size(path)?.with_context(|| missing(path))?;
            Ok(LayerBlob {
                digest,
                covers,
                size,
                member: Some(path.clone()),
                foreign: false,
                labelled_plain: path.ends_with(".tar"),
                unknown_type: None,
                instruction: None,
            })
        };
        let mut layers = paths.iter().zip(diff_ids).map(blob).collect::<Result<Vec<_>>>()?;
        config.label(&mut layers);
        let gaps = vec![Gap::absent(Field::Digest, "this format of `docker save` keeps no registry manifest")];
        let lineage = config.lineage(layers.len(), None);
        let (platform, process) = (config.platform(), config.process());
        Ok(Image { digest: None, platform, layers, process, configuration: config.document, lineage, gaps })
    }

    /// Where a blob is: as in an OCI layout, or as in skopeo's directory format.
    fn find(&self, digest: &Digest, suffix: &str) -> String {
        let usual = digest.blob_path();
        if self.0.has(&usual) { usual } else { format!("{}{suffix}", digest.hex()) }
    }

    fn layer_path(&self, blob: &LayerBlob) -> String {
        blob.member.clone().unwrap_or_else(|| self.find(&blob.digest, ""))
    }
}

impl<M: Members> Store for Saved<M> {
    fn manifest(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        self.0.document(&self.find(digest, ".manifest.json"))
    }

    fn config(&self, digest: &Digest) -> Result<Option<Vec<u8>>> {
        self.0.document(&self.find(digest, ""))
    }

    fn layer(&self, blob: &LayerBlob) -> Result<Option<Contents<'_>>> {
        self.0.contents(&self.layer_path(blob))
    }

    fn holds(&self, digest: &Digest) -> Option<bool> {
        Some(["", ".manifest.json"].iter().any(|suffix| self.0.has(&self.find(digest, suffix))))
    }

    fn cache_validator(&self, blob: &LayerBlob) -> Option<String> {
        self.0.cache_validator(&self.layer_path(blob))
    }
}

/// The top index of a layout lists images by name, or one image's builds by platform.
fn from_index(chooser: &Chooser, entries: Vec<Descriptor>, choice: Option<&str>, request: &Request) -> Result<Image> {
    limits::INDEX_ENTRIES.check(entries.len() as u64)?;
    let names = |entry: &Descriptor| {
        let names = [CONTAINERD_NAME, OCI_NAME].into_iter().filter_map(|key| manifest::annotation(entry, key));
        names.map(str::to_owned).collect::<Vec<_>>()
    };
    let entries = entries.into_iter().filter(manifest::may_run).map(|entry| (names(&entry), entry));
    let mut entries = named(entries, choice)?;
    let mut seen = HashSet::default();
    entries.retain(|(_, entry)| seen.insert(entry.digest.clone()));

    let mut images = Vec::new();
    for (label, entry) in entries {
        images.push((label, chooser.candidates(&[entry], 0)?));
    }
    images.retain(|(_, candidates)| !candidates.is_empty());
    let suits = |candidates: &[Candidate]| {
        candidates.iter().any(|candidate| request.platform.iter().all(|it| it.runs(&candidate.platform)))
    };
    if images.iter().any(|(_, candidates)| suits(candidates)) {
        images.retain(|(_, candidates)| suits(candidates));
    }
    let mut platforms = HashSet::default();
    let distinct_builds =
        images.iter().flat_map(|(_, candidates)| candidates).all(|candidate| platforms.insert(&candidate.platform));
    let one_name = images.iter().all(|(label, _)| *label == images[0].0 || label.starts_with('@'));
    ensure!(images.len() <= 1 || (distinct_builds && one_name), ask_to_choose(&images));
    chooser.pick(images.into_iter().flat_map(|(_, candidates)| candidates).collect())
}

/// Those of `images` that `choice` names, or all if there is no choice, each with the label that picks it.
/// `@N` names an image by its place, as it does to skopeo.
fn named<T>(images: impl Iterator<Item = (Vec<String>, T)>, choice: Option<&str>) -> Result<Vec<(String, T)>> {
    let same_image = |name: &str, choice: &str| {
        let as_reference = |text: &str| text.parse::<Reference>().ok();
        name == choice || as_reference(name).is_some_and(|it| Some(it) == as_reference(choice))
    };
    // Podman files `app:1` under `localhost/app:1`, and people name an image by its tag alone.
    let ends_alike = |name: &str, choice: &str| {
        [format!("/{choice}"), format!("/{choice}:latest"), format!(":{choice}")].iter().any(|end| name.ends_with(end))
    };
    let (mut exact, mut close, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for (place, (mut names, image)) in images.enumerate() {
        names.push(format!("@{place}"));
        let group = match choice {
            None => &mut close,
            Some(choice) if names.iter().any(|name| same_image(name, choice)) => &mut exact,
            Some(choice) if names.iter().any(|name| ends_alike(name, choice)) => &mut close,
            Some(_) => &mut others,
        };
        let label = names.swap_remove(0);
        group.push((label, image));
    }
    match choice {
        Some(choice) if exact.is_empty() && close.is_empty() => {
            bail!("it holds no image named {choice}, only: {}", list(others.into_iter().map(|(label, _)| label)))
        }
        _ => Ok(if exact.is_empty() { close } else { exact }),
    }
}

fn ask_to_choose<T>(images: &[(String, T)]) -> String {
    let labels = list(images.iter().map(|(label, _)| label.clone()));
    format!("it holds {} images; choose one with PATH:NAME, where NAME is one of {labels}", images.len())
}
