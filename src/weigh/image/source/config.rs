//! The few things that weighing takes from an image's configuration. Builders differ in all the rest.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::description::LayerBlob;
use super::history::{self, Step};
use super::lineage::{self, Lineage};
use super::manifest;
use crate::weigh::analyze::needed::ProcessConfig;
use crate::weigh::image::platform::Platform;
use crate::weigh::io::digest::Digest;

#[derive(Default, Deserialize)]
pub(super) struct Config {
    os: Option<String>,
    architecture: Option<String>,
    variant: Option<String>,
    config: Option<Process>,
    rootfs: Option<Rootfs>,
    history: Option<Vec<Step>>,
    /// All of it, as it was stored.
    #[serde(skip)]
    pub document: Vec<u8>,
}

/// Runtimes ignore the case of these keys, and FreeBSD's images spell them in lower case.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Process {
    #[serde(alias = "entrypoint")]
    entrypoint: Option<Words>,
    #[serde(alias = "cmd")]
    cmd: Option<Words>,
    #[serde(alias = "env")]
    env: Option<Vec<String>>,
    #[serde(alias = "workingDir", alias = "workingdir")]
    working_dir: Option<String>,
    #[serde(alias = "labels")]
    labels: Option<Labels>,
    /// Weighing needs none of the rest, so a builder's odd spelling of one must not stop it.
    #[serde(default, alias = "user")]
    user: Value,
    #[serde(default, alias = "exposedPorts", alias = "exposedports")]
    exposed_ports: Value,
    #[serde(default, alias = "stopSignal", alias = "stopsignal")]
    stop_signal: Value,
    #[serde(default, alias = "volumes")]
    volumes: Value,
}

#[derive(Clone, Deserialize)]
struct Labels {
    #[serde(rename = "io.buildpacks.build.metadata")]
    buildpacks: Option<String>,
    #[serde(rename = "org.opencontainers.image.base.name")]
    base_name: Option<String>,
}

/// Docker takes a lone string for a list of one.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum Words {
    Several(Vec<String>),
    One(String),
}

#[derive(Deserialize)]
struct Rootfs {
    diff_ids: Option<Vec<String>>,
}

impl Config {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        Ok(Self { document: bytes.to_vec(), ..manifest::json(bytes, "configuration")? })
    }

    pub(super) fn platform(&self) -> Option<Platform> {
        let (os, arch) = (self.os.as_deref()?, self.architecture.as_deref()?);
        (!os.is_empty() && !arch.is_empty()).then(|| Platform::new(os, arch, self.variant.as_deref()))
    }

    pub(super) fn process(&self) -> ProcessConfig {
        let process = self.config.clone().unwrap_or_default();
        let words = |words| {
            let words = match words {
                Some(Words::Several(words)) => words,
                Some(Words::One(word)) => vec![word],
                None => Vec::new(),
            };
            // `ENTRYPOINT [""]` is how a build clears an inherited one.
            if words == [""] { Vec::new() } else { words }
        };
        ProcessConfig {
            entrypoint: words(process.entrypoint),
            command: words(process.cmd),
            environment: process.env.unwrap_or_default(),
            directory: process.working_dir.unwrap_or_default(),
            buildpacks_label: process.labels.and_then(|labels| labels.buildpacks),
            user: word(process.user),
            exposed_ports: keys(process.exposed_ports),
            stop_signal: word(process.stop_signal),
            volumes: keys(process.volumes),
        }
    }

    pub(super) fn diff_ids(&self) -> Result<Vec<Digest>> {
        self.rootfs.iter().flat_map(|rootfs| rootfs.diff_ids.iter().flatten()).map(|id| id.parse()).collect()
    }

    /// `annotated_base` is from the manifest. A label of the same name stands in for it.
    pub(super) fn lineage(&self, layers: usize, annotated_base: Option<String>) -> Lineage {
        let labelled_base = self.config.as_ref().and_then(|process| process.labels.as_ref()?.base_name.clone());
        Lineage {
            diff_ids: self.diff_ids().ok().filter(|ids| ids.len() == layers).unwrap_or_default(),
            stated_base: annotated_base.or(labelled_base).filter(|name| !name.is_empty()),
            earlier_builds: lineage::earlier_builds(self.history.as_deref().unwrap_or_default(), layers),
        }
    }

    /// One for each step of the history that made a layer.
    pub(super) fn instructions(&self) -> Vec<Option<String>> {
        history::instructions(self.history.as_deref().unwrap_or_default())
    }

    /// Gives each layer its instruction, unless the history has more or fewer steps and so cannot be matched.
    pub(super) fn label(&self, layers: &mut [LayerBlob]) {
        let instructions = self.instructions();
        if instructions.len() == layers.len() {
            layers.iter_mut().zip(instructions).for_each(|(layer, instruction)| layer.instruction = instruction);
        }
    }
}

fn word(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        other => Some(other.to_string()),
    }
}

/// Go writes a set as an object whose values are empty.
fn keys(value: Value) -> Vec<String> {
    match value {
        Value::Object(set) => set.into_iter().map(|(key, _)| key).collect(),
        Value::Array(list) => list.into_iter().filter_map(word).collect(),
        _ => Vec::new(),
    }
}
