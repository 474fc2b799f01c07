//! One run of `isoprof weigh`, and what it said.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::sys::resource::{Resource, setrlimit};
use serde_json::Value;

use crate::support;

pub struct Weighed {
    pub code: Option<i32>,
    /// The first parcel of the record.
    pub parcel: Value,
    pub stdout: String,
    pub stderr: String,
}

pub fn weigh<A: AsRef<OsStr>>(arguments: impl IntoIterator<Item = A>) -> Weighed {
    weigh_at_home(tempfile::tempdir().unwrap().path(), arguments)
}

pub fn weigh_at_home<A: AsRef<OsStr>>(home: &Path, arguments: impl IntoIterator<Item = A>) -> Weighed {
    finish(support::isoprof(home).arg("weigh").args(arguments))
}

/// With 768 MiB of data and processor time enough for an emulator, past which the kernel ends the run.
pub fn weigh_capped<A: AsRef<OsStr>>(arguments: impl IntoIterator<Item = A>) -> Weighed {
    let home = tempfile::tempdir().unwrap();
    let mut command = support::isoprof(home.path());
    let cap = || {
        setrlimit(Resource::RLIMIT_DATA, 768 << 20, 768 << 20)?;
        Ok(setrlimit(Resource::RLIMIT_CPU, 300, 300)?)
    };
    // SAFETY: the hook makes two system calls and allocates nothing.
    unsafe { command.pre_exec(cap) };
    finish(command.arg("weigh").args(arguments))
}

pub fn finish(command: &mut Command) -> Weighed {
    let output = command.args(["--format", "json"]).output().unwrap();
    let parcel = support::json(&output)["parcels"][0].take();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    Weighed { code: output.status.code(), parcel, stdout, stderr: support::stderr(&output) }
}

impl Weighed {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.stderr, self.parcel);
        self
    }

    /// It exited 1, and the record explains `field` with `words`.
    #[track_caller]
    pub fn failed(self, field: &str, words: &str) -> Self {
        assert_eq!(self.code, Some(1), "{}{}", self.stderr, self.parcel);
        let reasons = self.gaps(field, "failed");
        assert!(reasons.contains(words), "no `{words}` for {field} in {}", self.parcel["gaps"]);
        self
    }

    /// It exited 1 with no figures, for a reason that has `words`.
    #[track_caller]
    pub fn refused(self, words: &str) -> Self {
        for figure in ["download_bytes", "installed_bytes", "packages"] {
            assert!(self.parcel[figure].is_null(), "{}", self.parcel);
        }
        self.failed("*", words)
    }

    /// The reasons of the matching gaps, one a line.
    pub fn gaps(&self, field: &str, kind: &str) -> String {
        let gaps = self.parcel["gaps"].as_array().unwrap().iter();
        let gaps = gaps.filter(|gap| gap["field"] == field && gap["kind"] == kind);
        gaps.map(|gap| gap["reason"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
    }

    /// One field of each package, with spaces between.
    #[track_caller]
    pub fn each(&self, field: &str) -> String {
        let items = self.parcel["packages"]["items"].as_array().unwrap_or_else(|| panic!("{}", self.parcel));
        assert_eq!(self.parcel["packages"]["count"], items.len());
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        items.iter().map(|item| text(&item[field])).collect::<Vec<_>>().join(" ")
    }
}
