//! Builds images, serves them, and runs isoprof on them in a home of its own.

mod distribution;
mod elf;
mod image;
mod layer;
mod programs;
mod server;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::support;
pub use distribution::*;
pub use elf::*;
pub use image::*;
pub use layer::*;
pub use programs::*;
pub use server::*;

pub struct Home(tempfile::TempDir);

/// A finished run.
pub struct Weighed {
    pub output: Output,
    pub record: Value,
}

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// `isoprof weigh`, with the home as its working directory.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = support::isoprof(self.0.path());
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache"));
        command.args(["weigh", "--format", "json"]).args(arguments);
        command
    }

    /// `isoprof diff`, with the home as its working directory.
    pub fn diff(&self, arguments: &[&str]) -> Output {
        let mut command = support::isoprof(self.0.path());
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache"));
        command.arg("diff").args(arguments).output().unwrap()
    }

    pub fn weigh(&self, arguments: &[&str]) -> Weighed {
        Weighed::of(&mut self.command(arguments))
    }

    /// Runs another program here, and returns what it printed.
    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path()).env("HOME", self.0.path());
        let output = command.env("XDG_RUNTIME_DIR", self.0.path()).output().unwrap();
        assert!(output.status.success(), "{program} {arguments:?}: {}", support::stderr(&output));
        String::from_utf8(output.stdout).unwrap()
    }
}

/// Weighs `image` from a layout.
pub fn weigh_image(image: &Image, arguments: &[&str]) -> Weighed {
    let home = Home::new();
    Store::of(image).write(&home.path("layout"));
    home.weigh(&[&["oci:layout"], arguments].concat())
}

impl Weighed {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// The first parcel of a run that succeeded.
    #[track_caller]
    pub fn parcel(&self) -> &Value {
        assert_eq!(self.output.status.code(), Some(0), "{}", self.stderr());
        &self.record["parcels"][0]
    }

    /// The first parcel of a run that exited 1 and said `words`, on standard error and in the record.
    #[track_caller]
    pub fn failed(&self, words: &str) -> &Value {
        assert_eq!(self.output.status.code(), Some(1), "expected `{words}`: {}", self.stderr());
        assert!(self.stderr().contains(words), "expected `{words}`: {}", self.stderr());
        assert!(self.record.to_string().contains(words), "expected `{words}`: {}", self.record);
        &self.record["parcels"][0]
    }

    pub fn stderr(&self) -> String {
        support::stderr(&self.output)
    }

    /// Whether `text` is anywhere in what the run wrote.
    pub fn shows(&self, text: &str) -> bool {
        self.stderr().contains(text) || self.record.to_string().contains(text)
    }
}

impl From<Output> for Weighed {
    fn from(output: Output) -> Self {
        Self { record: support::json(&output), output }
    }
}

/// What must not depend on where an image came from or how its layers were packed.
pub fn tree_figures(parcel: &Value) -> Value {
    assert!(parcel["installed_bytes"].is_u64(), "{parcel}");
    let fields = ["installed_bytes", "executables", "needed", "unowned", "privileged"];
    json!([parcel["packages"]["count"], fields.map(|field| &parcel[field])])
}

/// The regular files beneath `root` by the system's own account: each path's inode, size and mode.
pub fn files_on_disk(root: &Path) -> std::collections::BTreeMap<String, (u64, u64, u32)> {
    use std::os::unix::fs::MetadataExt;
    let files = walkdir::WalkDir::new(root).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
    let describe = |entry: walkdir::DirEntry| {
        let it = fs::metadata(entry.path()).unwrap();
        (format!("/{}", entry.path().strip_prefix(root).unwrap().display()), (it.ino(), it.len(), it.mode()))
    };
    files.map(describe).collect()
}

pub fn is_linux() -> bool {
    cfg!(target_os = "linux")
}
