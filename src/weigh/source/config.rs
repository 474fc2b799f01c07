//! The few things that weighing takes from an image's configuration. Builders differ in all the rest.

use anyhow::Result;
use serde::Deserialize;

use super::{LayerBlob, manifest};
use crate::weigh::Platform;
use crate::weigh::digest::Digest;
use crate::weigh::needed::Launch;

#[derive(Default, Deserialize)]
pub(super) struct Config {
    os: Option<String>,
    architecture: Option<String>,
    variant: Option<String>,
    config: Option<Process>,
    rootfs: Option<Rootfs>,
    history: Option<Vec<Step>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Process {
    entrypoint: Option<Words>,
    cmd: Option<Words>,
    env: Option<Vec<String>>,
    working_dir: Option<String>,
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

    pub(super) fn launch(&self) -> Launch {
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
        Launch {
            entrypoint: words(process.entrypoint),
            command: words(process.cmd),
            environment: process.env.unwrap_or_default(),
            directory: process.working_dir.unwrap_or_default(),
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
    let script = match command.split_once("/bin/sh -c ") {
        Some((arguments, script)) if arguments.is_empty() || arguments.starts_with('|') => script,
        _ => match command.strip_prefix('|').and_then(|rest| rest.split_once(' ')) {
            Some((count, rest)) => {
                rest.splitn(count.parse::<usize>().unwrap_or(0).saturating_add(1), ' ').last().unwrap_or(rest)
            }
            None => return step.to_owned(),
        },
    };
    script.strip_prefix("#(nop)").map_or_else(|| format!("RUN {script}"), |other| other.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::instruction;

    #[test]
    fn instructions_read_as_written_and_lose_their_build_arguments() {
        assert_eq!(instruction("/bin/sh -c #(nop) ADD file:1a in / "), "ADD file:1a in /");
        assert_eq!(instruction("RUN |1 TOKEN=hunter2 /bin/sh -c make # buildkit"), "RUN make");
        assert_eq!(instruction("|2 A=1 TOKEN=hunter2 /bin/bash -c make"), "RUN /bin/bash -c make");
        assert_eq!(instruction("COPY . /app # buildkit"), "COPY . /app");
    }
}
