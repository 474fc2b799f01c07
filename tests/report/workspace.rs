//! A directory of saved records, and isoprof run in it.

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::support;

pub const FORMATS: [&str; 5] = ["table", "json", "markdown", "csv", "html"];

pub struct Workspace(TempDir);

impl Workspace {
    /// With each record saved as `NAME.json`.
    pub fn with(records: &[(&str, &Value)]) -> Self {
        let workspace = Self(TempDir::new().unwrap());
        for (name, record) in records {
            workspace.write(&format!("{name}.json"), serde_json::to_string_pretty(record).unwrap());
        }
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = support::isoprof(self.0.path());
        command.current_dir(self.0.path()).args(shell_words::split(arguments).unwrap());
        command
    }

    /// Runs isoprof, which must exit with `code`.
    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> Output {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "isoprof {arguments}: {}", support::stderr(&output));
        output
    }

    #[track_caller]
    pub fn stdout(&self, arguments: &str) -> String {
        String::from_utf8(self.run(arguments, 0).stdout).unwrap()
    }

    #[track_caller]
    pub fn stderr(&self, arguments: &str, code: i32) -> String {
        support::stderr(&self.run(arguments, code))
    }
}

/// `isoprof report` on one record.
pub fn report(record: &Value, options: &str) -> String {
    Workspace::with(&[("a", record)]).stdout(&format!("report a.json {options}"))
}

/// Checks for each phrase, however the lines are wrapped and the columns padded.
#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(flat.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}
