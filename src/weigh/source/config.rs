//! The few things that weighing takes from an image's configuration. Builders differ in all the rest.

use anyhow::Result;
use serde::Deserialize;

use super::description::LayerBlob;
use super::manifest;
use crate::weigh::digest::Digest;
use crate::weigh::needed::ProcessConfig;
use crate::weigh::platform::Platform;

#[derive(Default, Deserialize)]
pub(super) struct Config {
    os: Option<String>,
    architecture: Option<String>,
    variant: Option<String>,
    config: Option<Process>,
    rootfs: Option<Rootfs>,
    history: Option<Vec<Step>>,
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
}

#[derive(Clone, Deserialize)]
struct Labels {
    #[serde(rename = "io.buildpacks.build.metadata")]
    buildpacks: Option<String>,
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

#[derive(Deserialize)]
struct Step {
    created_by: Option<String>,
    empty_layer: Option<bool>,
}

impl Config {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        manifest::json(bytes, "configuration")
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
        }
    }

    pub(super) fn diff_ids(&self) -> Result<Vec<Digest>> {
        self.rootfs.iter().flat_map(|rootfs| rootfs.diff_ids.iter().flatten()).map(|id| id.parse()).collect()
    }

    /// One for each step of the history that made a layer.
    pub(super) fn instructions(&self) -> Vec<Option<String>> {
        let steps = self.history.iter().flatten().filter(|step| step.empty_layer != Some(true));
        steps.map(|step| step.created_by.as_deref().map(instruction).filter(|it| !it.is_empty())).collect()
    }

    /// Gives each layer its instruction, unless the history has more or fewer steps and so cannot be matched.
    pub(super) fn label(&self, layers: &mut [LayerBlob]) {
        let instructions = self.instructions();
        if instructions.len() == layers.len() {
            layers.iter_mut().zip(instructions).for_each(|(layer, instruction)| layer.instruction = instruction);
        }
    }
}

/// A step as the build file had it. Builders put the values of build arguments before a `RUN`'s command,
/// as in `|1 TOKEN=… /bin/sh -c make`, and those may be secrets.
fn instruction(created_by: &str) -> String {
    let step = created_by.trim().trim_end_matches("# buildkit").trim_end();
    let command = step.strip_prefix("RUN ").unwrap_or(step);
    let script = match command.strip_prefix('|') {
        Some(counted) => after_arguments(counted).unwrap_or_default(),
        None => match command.strip_prefix("/bin/sh -c ") {
            Some(script) => script,
            None => return step.to_owned(),
        },
    };
    let step = script.strip_prefix("#(nop)").map_or_else(|| format!("RUN {script}"), str::to_owned);
    step.trim().to_owned()
}

/// The script in `COUNT NAME=VALUE… SHELL -c SCRIPT`. Values may hold spaces, so without a `-c` nothing is safe to show.
fn after_arguments(counted: &str) -> Option<&str> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (count, mut rest) = counted.split_once(' ')?;
    let mut left: usize = count.parse().ok()?;
    loop {
        let word;
        (word, rest) = rest.split_once(' ')?;
        if left == 0 && word == "-c" {
            return Some(rest);
        }
        left = left.saturating_sub(word.split_once('=').is_some_and(|(name, _)| is_name(name)).into());
    }
}

#[cfg(test)]
mod tests {
    use super::instruction;

    #[test]
    fn instructions_read_as_written_and_lose_their_build_arguments() {
        assert_eq!(instruction("/bin/sh -c #(nop) ADD file:1a in / "), "ADD file:1a in /");
        assert_eq!(instruction("RUN |1 TOKEN=hunter2 /bin/sh -c make # buildkit"), "RUN make");
        assert_eq!(
            instruction("|2 OPTS=-O2 -c -DA=1 TOKEN=hunter2 /bin/bash -o pipefail -c cc -c a.c"),
            "RUN cc -c a.c"
        );
        assert_eq!(instruction("RUN |1 TOKEN=hunter 2 make"), "RUN");
        assert_eq!(instruction("COPY . /app # buildkit"), "COPY . /app");
    }
}
