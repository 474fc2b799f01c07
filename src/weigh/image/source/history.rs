//! The build step behind each layer, without any build argument, since those are often secrets.
//!
//! Builders write the arguments in front of a `RUN`, as in `|1 TOKEN=… /bin/sh -c make`, and expand them in the other
//! steps. Nothing is quoted, so a value can look like anything. Text is kept only where the history proves it clean.

use std::collections::HashMap;

use serde::Deserialize;

/// A value this short turns up in any script by chance.
const SHORTEST_SECRET: usize = 4;
/// With more than these to look for, the text is dropped unsearched.
const MOST_WORDS: usize = 256;
const MOST_SECRET_BYTES: usize = 4096;

#[derive(Deserialize)]
pub(super) struct Step {
    created_by: Option<String>,
    comment: Option<String>,
    empty_layer: Option<bool>,
}

/// What a step says, once its builder's wrapping is off.
enum Text<'a> {
    /// A `RUN` with build arguments in front: their count, then each one, then the command.
    RunWithArguments(&'a str),
    /// The script of a `RUN`, which builders record as it was written.
    Script(&'a str),
    /// What follows `ARG`.
    Declaration(&'a str),
    /// Any other step. Its variables have been expanded.
    Expanded(&'a str),
}

impl Step {
    pub(super) fn made_layer(&self) -> bool {
        self.empty_layer != Some(true)
    }

    pub(super) fn comment(&self) -> &str {
        self.comment.as_deref().unwrap_or_default()
    }

    /// What follows `CMD` or `ENTRYPOINT`, in such a step. It may hold a build argument.
    pub(super) fn command(&self) -> Option<&str> {
        let Text::Expanded(text) = self.text() else { return None };
        text.strip_prefix("CMD ").or(text.strip_prefix("ENTRYPOINT "))
    }

    /// BuildKit's `ARG` steps hold the values that the build used. Other builders write the default, or nothing.
    fn is_by_buildkit(&self) -> bool {
        let has_comment = self.comment.as_deref().is_some_and(|comment| comment.starts_with("buildkit."));
        has_comment || self.created_by.as_deref().is_some_and(|text| text.ends_with("# buildkit"))
    }

    fn text(&self) -> Text<'_> {
        let written = self.created_by.as_deref().unwrap_or_default().trim_start();
        let step = written.strip_suffix(" # buildkit").unwrap_or(written);
        let command = step.strip_prefix("RUN ").unwrap_or(step);
        if let Some(counted) = command.strip_prefix('|') {
            return Text::RunWithArguments(counted);
        }
        // The classic builder marks every step but `RUN` in this way, after whatever shell the build has.
        let step = match (command.split_once("#(nop)"), command.strip_prefix("/bin/sh -c ")) {
            (Some((shell, _)), _) if shell.split_whitespace().any(is_argument_count) => return Text::Expanded(step),
            (Some((_shell, step)), _) => step.trim_start(),
            (None, Some(script)) => return Text::Script(script),
            (None, None) => step,
        };
        step.strip_prefix("ARG ").map_or(Text::Expanded(step), Text::Declaration)
    }
}

/// One entry for each step that made a layer.
pub(super) fn instructions(history: &[Step]) -> Vec<Option<String>> {
    let mut arguments = Arguments::default();
    let mut instructions = Vec::new();
    for step in history {
        let instruction = arguments.read(step);
        if step.made_layer() {
            let instruction = instruction.trim();
            instructions.push((!instruction.is_empty()).then(|| instruction.to_owned()));
        }
    }
    instructions
}

/// The build arguments that the history has shown so far.
#[derive(Default)]
struct Arguments<'a> {
    /// The latest value of each one that BuildKit declared.
    values: HashMap<&'a str, &'a str>,
    /// Every value ever seen. An `ENV` can carry one past the end of its stage.
    secrets: Vec<&'a str>,
    secret_bytes: usize,
    /// The words of those values, since an expansion can trim one.
    words: Vec<&'a str>,
    /// A BuildKit step had arguments whose values are not known.
    unknown_in_buildkit: bool,
    /// The same for another builder. A BuildKit step above it belongs to a later build.
    unknown_in_others: bool,
}

impl<'a> Arguments<'a> {
    /// Takes note of the step's arguments, and returns what may be shown of it.
    fn read(&mut self, step: &'a Step) -> String {
        let by_buildkit = step.is_by_buildkit();
        match step.text() {
            Text::Declaration(declaration) => {
                self.declare(declaration, by_buildkit);
                "ARG".to_owned()
            }
            Text::Script(script) => self.run(script),
            Text::RunWithArguments(counted) => match self.command_in(counted).filter(|_| by_buildkit) {
                Some(command) => self.run(script_of(command)),
                None => {
                    self.lose_track(by_buildkit);
                    "RUN".to_owned()
                }
            },
            Text::Expanded(text) if self.may_be_in(text, by_buildkit) => keyword(text).to_owned(),
            Text::Expanded(text) => text.to_owned(),
        }
    }

    fn declare(&mut self, declaration: &'a str, by_buildkit: bool) {
        let (name, value) = declaration.split_once('=').unwrap_or((declaration, ""));
        if by_buildkit {
            self.values.insert(name, value);
        } else {
            self.lose_track(by_buildkit);
        }
        if !value.is_empty() {
            self.secrets.push(value);
            self.words.push(value);
            self.words.extend(words_of(value));
            self.secret_bytes += value.len();
        }
    }

    fn lose_track(&mut self, by_buildkit: bool) {
        self.unknown_in_buildkit |= by_buildkit;
        self.unknown_in_others |= !by_buildkit;
    }

    /// What follows `COUNT NAME=VALUE…`, if each value is exactly the one that was declared.
    fn command_in<'t>(&self, counted: &'t str) -> Option<&'t str> {
        let (count, mut rest) = counted.split_once(' ')?;
        for _ in 0..count.parse::<usize>().ok()? {
            let (name, after_name) = rest.split_once('=')?;
            let value = self.values.get(name)?;
            rest = after_name.strip_prefix(value)?.strip_prefix(' ')?;
        }
        Some(rest)
    }

    fn run(&self, script: &str) -> String {
        let is_spelled_out = |secret: &&str| secret.len() >= SHORTEST_SECRET && script.contains(secret);
        let has_secret = self.secrets.len() > MOST_WORDS || self.secrets.iter().any(is_spelled_out);
        if has_secret || script.split_whitespace().any(has_login) {
            return "RUN".to_owned();
        }
        format!("RUN {script}")
    }

    fn may_be_in(&self, text: &str, by_buildkit: bool) -> bool {
        let has_unknown = if by_buildkit { self.unknown_in_buildkit } else { self.unknown_in_others };
        has_unknown
            || self.words.len() > MOST_WORDS
            || self.words.iter().any(|word| text.contains(word))
            || self.has_trimmed_value(text)
            || text.split_whitespace().any(|word| is_argument_count(word) || has_login(word))
    }

    /// An expansion such as `${KEY#prefix}` leaves only part of a value.
    fn has_trimmed_value(&self, text: &str) -> bool {
        if self.secret_bytes > MOST_SECRET_BYTES {
            return true;
        }
        let mut long_words = words_of(text).filter(|word| word.len() >= SHORTEST_SECRET);
        long_words.any(|word| self.secrets.iter().any(|secret| secret.contains(word)))
    }
}

/// The script that a shell is given. An `ENV` can lengthen the last value, so nothing but a shell's path is trusted.
fn script_of(command: &str) -> &str {
    match command.split_once(" -c ") {
        Some((shell, script)) if shell.starts_with('/') => script,
        _ => "",
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// It is a URL with a user or a password in front of its host.
fn has_login(word: &str) -> bool {
    let authority = word.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    authority.is_some_and(|authority| authority.contains('@'))
}

fn is_argument_count(word: &str) -> bool {
    word.strip_prefix('|').is_some_and(|count| count.parse::<usize>().is_ok())
}

/// `COPY`, `ADD` or the like, where the text begins with one.
fn keyword(text: &str) -> &str {
    const KEYWORDS: [&str; 8] = ["ADD", "COPY", "ENV", "LABEL", "RUN", "USER", "VOLUME", "WORKDIR"];
    let first = text.split_whitespace().next().unwrap_or_default();
    if KEYWORDS.contains(&first) { first } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last instruction of a history that BuildKit wrote, or else another builder.
    fn last(steps: &[&str], by_buildkit: bool) -> String {
        let comment = by_buildkit.then(|| "buildkit.dockerfile.v0".to_owned());
        let step =
            |text: &&str| Step { created_by: Some(text.to_string()), comment: comment.clone(), empty_layer: None };
        let history: Vec<Step> = steps.iter().map(step).collect();
        instructions(&history).pop().flatten().unwrap_or_default()
    }

    #[test]
    fn steps_without_arguments_read_as_written() {
        assert_eq!(last(&["/bin/sh -c #(nop) ADD file:1a in / "], false), "ADD file:1a in /");
        assert_eq!(last(&["/bin/sh -c cc -c a.c"], false), "RUN cc -c a.c");
        assert_eq!(last(&["COPY . /app # buildkit"], true), "COPY . /app");
        assert_eq!(last(&["bazel build //app"], false), "bazel build //app");
    }

    #[test]
    fn a_script_is_kept_when_the_declarations_say_where_it_begins() {
        for value in ["-c timeout=0 -c lock=0", "x /bin/sh -c hunter2", "a\nB=hunter2", "|2 ", ""] {
            let declaration = format!("ARG A={value}");
            let run = format!("RUN |3 A={value} UNSET= B=hunter2 /bin/bash -o pipefail -c cc -c a.c # buildkit");
            assert_eq!(last(&[&declaration, "ARG UNSET", "ARG B=hunter2", &run], true), "RUN cc -c a.c", "{value}");
        }
    }

    #[test]
    fn a_script_is_dropped_when_a_value_could_reach_into_it() {
        let run = "|1 A=x /bin/sh -c hunter2 make";
        assert_eq!(last(&[run], true), "RUN");
        assert_eq!(last(&["ARG A=y", run], true), "RUN");
        assert_eq!(last(&["/bin/sh -c #(nop)  ARG A=x", run], false), "RUN", "that is only the default");
        assert_eq!(last(&["ARG A=x", "RUN |1 A=x hunter2 /bin/sh -c"], true), "RUN");
        assert_eq!(last(&["ARG A=hunter2", "RUN |1 A=hunter2 /bin/sh -c login hunter2"], true), "RUN");
        assert_eq!(last(&["RUN --mount=type=tmpfs |1 A=hunter2 /bin/sh -c make"], true), "RUN");
    }

    #[test]
    fn a_step_into_which_a_value_was_expanded_keeps_its_keyword_alone() {
        assert_eq!(last(&["ARG T=hunter2", "ADD https://a.example/f?token=hunter2 /f # buildkit"], true), "ADD");
        assert_eq!(last(&["ARG A B=key-hunter2", "WORKDIR /home/hunter2"], true), "WORKDIR");
        assert_eq!(last(&["ARG T=hunter2", "COPY . /app # buildkit"], true), "COPY . /app");
        assert_eq!(last(&["/bin/sh -c #(nop)  ARG T", "/bin/sh -c #(nop) COPY file:1a in /hunter2 "], false), "COPY");
        assert_eq!(last(&["ARG T=hunter2"], true), "ARG");
        assert_eq!(last(&["ARG T=KEYhunter2", "WORKDIR /srv/hunter2"], true), "WORKDIR");
        assert_eq!(last(&["ADD https://me:hunter2@a.example/f /f"], true), "ADD");
        for shell in ["cmd /S /C", "/bin/bash -o pipefail -c"] {
            let steps = [format!("{shell} #(nop)  ARG T"), format!("{shell} #(nop)  ENV TOKEN=hunter2")];
            assert_eq!(last(&[&steps[0], &steps[1]], false), "ENV");
        }
    }

    #[test]
    fn another_builders_base_image_does_not_silence_a_later_build() {
        assert_eq!(last(&["/bin/sh -c #(nop)  ARG RELEASE", "COPY . /app # buildkit"], false), "COPY . /app");
    }
}
