//! Manifests and indexes, OCI's and Docker's. They are told apart by their fields, as `mediaType` is optional.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::description::LayerBlob;
use super::descriptor::Descriptor;
use crate::weigh::fs::layer::Covers;
use crate::weigh::image::platform::Platform;
use crate::weigh::io::digest::{Digest, check_size};

pub(super) const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(super) const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const OCI_CONFIG: &str = "application/vnd.oci.image.config.v1+json";
pub(super) const DOCKER_LIST: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
pub(super) const DOCKER_MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
const DOCKER_CONFIG: &str = "application/vnd.docker.container.image.v1+json";
/// What Docker labelled a configuration before it had a type of its own.
const EARLY_DOCKER_CONFIG: &str = "application/octet-stream";

const BASE_NAME: &str = "org.opencontainers.image.base.name";

pub(super) enum Document {
    Index(Vec<Descriptor>),
    Image(Box<Manifest>),
    /// A manifest of something that cannot run, and what that is.
    Artifact(String),
}

pub(super) struct Manifest {
    pub config: Descriptor,
    pub layers: Vec<Descriptor>,
    /// The image that it was built from, by its annotation.
    pub base_name: Option<String>,
}

impl Document {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            schema_version: Option<u64>,
            artifact_type: Option<String>,
            manifests: Option<Vec<Descriptor>>,
            config: Option<Descriptor>,
            layers: Option<Vec<Descriptor>>,
            #[serde(default)]
            annotations: serde_json::Value,
        }
        let fields: Fields = json(bytes, "manifest")?;
        ensure!(
            fields.schema_version != Some(1),
            "its manifest is of Docker's schema 1, which is obsolete and states no sizes; push it again with a current tool"
        );
        Ok(match (fields.manifests, fields.config) {
            (Some(_), Some(_)) => bail!("its manifest is ambiguous: it is both an index and an image"),
            (Some(entries), None) => Self::Index(entries),
            (None, Some(config)) => {
                let base_name = fields.annotations[BASE_NAME].as_str().map(str::to_owned);
                let manifest = Manifest { config, layers: fields.layers.unwrap_or_default(), base_name };
                match manifest.alien_type() {
                    Some(kind) => Self::Artifact(fields.artifact_type.unwrap_or(kind)),
                    None => Self::Image(Box::new(manifest)),
                }
            }
            // Docker writes `"manifests": null` when it saves an image that has no name.
            (None, None) if fields.schema_version == Some(2) && fields.layers.is_none() => Self::Index(Vec::new()),
            (None, None) => bail!("its manifest lists neither images nor a configuration"),
        })
    }
}

impl Manifest {
    /// The media type that shows it to be an attestation, a signature, a chart or the like.
    fn alien_type(&self) -> Option<String> {
        let config = &self.config.media_type;
        let runnable = [OCI_CONFIG, DOCKER_CONFIG, EARLY_DOCKER_CONFIG].contains(&config.as_str());
        let mut layers = self.layers.iter().map(|layer| &layer.media_type);
        let alien = if runnable { layers.find(|kind| kind.ends_with("json")) } else { Some(config) };
        alien.cloned()
    }

    pub(super) fn blobs(&self) -> Result<Vec<LayerBlob>> {
        let blob = |layer: &Descriptor| {
            let (digest, foreign) = (digest(layer)?, is_foreign(layer));
            Ok(LayerBlob {
                digest,
                covers: Covers::Stored,
                size: layer.size,
                member: None,
                foreign,
                labelled_plain: layer.media_type.ends_with(".tar"),
                unknown_type: (!is_tar(layer)).then(|| layer.media_type.clone()),
                instruction: None,
            })
        };
        self.layers.iter().map(blob).collect()
    }

    /// What its layers are, if they are known to be something else than tar archives of the image's files.
    pub(super) fn unreadable_layers(&self) -> Option<&'static str> {
        self.layers.iter().find_map(unreadable_format)
    }
}

/// Nydus and OverlayBD may label a layer as a tar archive, and tell the truth only in an annotation.
fn unreadable_format(layer: &Descriptor) -> Option<&'static str> {
    let type_has = |word| type_words(layer).any(|it| it == word);
    let annotated = |key| annotation(layer, &format!("containerd.io/snapshot/{key}")).is_some();
    if type_has("encrypted") {
        Some("encrypted")
    } else if type_has("nydus") || annotated("nydus-bootstrap") {
        Some("in the nydus format, not archives of files")
    } else if annotated("overlaybd/blob-digest") {
        Some("overlaybd block devices, not archives of files")
    } else if type_has("wasm") && !is_tar(layer) {
        Some("wasm modules, not archives of files")
    } else {
        None
    }
}

fn is_tar(layer: &Descriptor) -> bool {
    type_words(layer).any(|word| word == "tar")
}

fn type_words(layer: &Descriptor) -> impl Iterator<Item = &str> {
    layer.media_type.split(['/', '.', '+', '-'])
}

pub(super) fn is_foreign(layer: &Descriptor) -> bool {
    let kind = &layer.media_type;
    kind.contains(".foreign.")
        || kind.contains(".nondistributable.")
        || layer.urls.as_ref().is_some_and(|urls| !urls.is_empty())
}

pub(super) fn is_index(entry: &Descriptor) -> bool {
    [OCI_INDEX, DOCKER_LIST].contains(&entry.media_type.as_str())
}

/// Whether an index's entry may lead to something that runs, judged without fetching it.
pub(super) fn may_run(entry: &Descriptor) -> bool {
    let kind = &entry.media_type;
    let attests =
        annotation(entry, "vnd.docker.reference.type").is_some() || platform(entry).is_some_and(|it| it.is_unknown());
    let alien = entry.artifact_type.as_ref().is_some_and(|it| it != OCI_CONFIG && it != DOCKER_CONFIG);
    (is_index(entry) || kind.contains("manifest")) && !attests && !alien
}

pub(super) fn annotation<'a>(entry: &'a Descriptor, key: &str) -> Option<&'a str> {
    entry.annotations.as_ref()?.get(key).map(String::as_str)
}

pub(super) fn platform(entry: &Descriptor) -> Option<Platform> {
    let stated = entry.platform.as_ref()?;
    let (os, arch) = (&stated.os, &stated.architecture);
    (!os.is_empty() && !arch.is_empty()).then(|| Platform::new(os, arch, stated.variant.as_deref()))
}

pub(super) fn digest(descriptor: &Descriptor) -> Result<Digest> {
    descriptor.digest.parse()
}

pub(super) fn verify(descriptor: &Descriptor, bytes: &[u8]) -> Result<()> {
    check_size(bytes.len() as u64, descriptor.size)?;
    digest(descriptor)?.check_bytes(bytes)
}

pub(super) fn json<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    ensure!(!text.trim_ascii_start().starts_with('<'), "a web page came in place of its {what}");
    let parsed = serde_json::from_str(&text).map_err(|error| anyhow::anyhow!("{:.300}", error.to_string()));
    parsed.with_context(|| format!("its {what} is not valid"))
}
