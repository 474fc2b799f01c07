//! The launcher of Cloud Native Buildpacks. It runs the process that the name of its symlink picks.

use std::io;

use serde::Deserialize;

use super::context::{Context, WORD_OVERHEAD, Word};
use crate::weigh::fs::tree::Files;
use crate::weigh::io::limits::Allowance;

pub(super) const LAUNCHER: &[u8] = b"/cnb/lifecycle/launcher";
/// The launcher takes its own directories off the search path.
const OWN_DIRECTORIES: [&str; 2] = ["/cnb/process", "/cnb/lifecycle"];

/// The image's label, which repeats the launcher's `metadata.toml`.
#[derive(Deserialize)]
pub(super) struct Metadata {
    processes: Option<Vec<Process>>,
    buildpacks: Option<Vec<Buildpack>>,
}

#[derive(Deserialize)]
struct Process {
    #[serde(rename = "type")]
    name: String,
    command: Command,
    args: Option<Vec<String>>,
    /// It runs without a shell.
    #[serde(default)]
    direct: bool,
    #[serde(rename = "working-dir")]
    directory: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Command {
    Words(Vec<String>),
    /// Before version 0.10 of the platform's interface.
    Word(String),
}

#[derive(Deserialize)]
struct Buildpack {
    id: String,
}

impl Metadata {
    pub fn parse(label: &str) -> Option<Self> {
        serde_json::from_str(label).ok()
    }

    /// Enters the application's directory, and puts each layer's `bin` and `lib` first on the search paths.
    pub fn prepare(&self, context: &mut Context, files: &dyn Files, budget: &Allowance) -> io::Result<()> {
        let top = context.variable("CNB_LAYERS_DIR").unwrap_or("/layers").to_owned();
        let mut layers = Vec::new();
        for buildpack in self.buildpacks.iter().flatten() {
            let home = format!("{top}/{}", buildpack.id.replace('/', "_"));
            budget.draw(home.len() as u64)?;
            let mut names = files.subdirectories(&home)?;
            names.sort();
            for name in names {
                budget.draw((home.len() + name.len() + WORD_OVERHEAD) as u64)?;
                layers.push(format!("{home}/{name}"));
            }
        }
        for (variable, subdirectory) in [("PATH", "bin"), ("LD_LIBRARY_PATH", "lib")] {
            let mut directories: Vec<_> = layers.iter().rev().map(|layer| format!("{layer}/{subdirectory}")).collect();
            let inherited = context.variable(variable).into_iter().flat_map(|list| list.split(':'));
            directories.extend(inherited.filter(|directory| !OWN_DIRECTORIES.contains(directory)).map(str::to_owned));
            if !directories.is_empty() {
                context.set(variable, Word::Known(directories.join(":")));
            }
        }
        let application = context.variable("CNB_APP_DIR").unwrap_or("/workspace").into();
        context.change_directory(&application);
        // A layer's own files may set more variables.
        context.is_certain = false;
        Ok(())
    }

    /// The command that the launcher runs when it is called as `name`. `None` if there is none.
    pub fn command(&self, name: &str, arguments: &[Word], context: &mut Context) -> Option<Vec<Word>> {
        let Some(process) = self.processes.iter().flatten().find(|process| process.name == name) else {
            return match arguments.split_first()? {
                (first, direct) if first.text() == Some("--") => Some(direct.to_vec()),
                _ => Some(in_bash(arguments)),
            };
        };
        if let Some(directory) = &process.directory {
            context.change_directory(&directory.into());
        }
        let own_arguments = process.args.iter().flatten().map(Word::from);
        let mut words: Vec<Word> = match &process.command {
            // Beside a list, `args` are only defaults.
            Command::Words(words) if !arguments.is_empty() => words.iter().map(Word::from).collect(),
            Command::Words(words) => words.iter().map(Word::from).chain(own_arguments).collect(),
            Command::Word(word) => std::iter::once(word.into()).chain(own_arguments).collect(),
        };
        words.extend_from_slice(arguments);
        Some(if process.direct { words } else { in_bash(&words) })
    }
}

/// The shell expands each of the words.
fn in_bash(words: &[Word]) -> Vec<Word> {
    let texts: Option<Vec<&str>> = words.iter().map(Word::text).collect();
    let line = texts.map_or(Word::Unknown, |texts| Word::Known(texts.join(" ")));
    vec!["bash".into(), "-c".into(), line]
}
