//! Builds apt repositories and bases.

use crate::repository::{Repository, sha256};
use crate::run::{Weighed, weigh};

pub const PACKAGES: &str = "main/binary-amd64/Packages";

/// Each package is `NAME [VERSION][; FIELD]...`. Its version is 1 unless it says otherwise.
pub fn stanzas(packages: &[impl AsRef<str>], extra: &str) -> String {
    let stanza = |package: &str| {
        let (head, fields) = package.split_once("; ").unwrap_or((package, ""));
        let (name, version) = head.split_once(' ').unwrap_or((head, "1"));
        let fields: String = fields.split_terminator("; ").map(|field| format!("{field}\n")).collect();
        let usual = "Architecture: amd64\nSize: 100\nInstalled-Size: 2";
        let priority = if fields.contains("Priority") { "" } else { "Priority: optional\n" };
        let file = format!("Filename: {name}.deb\nSHA256: {}", sha256(name.as_bytes()));
        format!("Package: {name}\nVersion: {version}\n{usual}\n{file}\n{priority}{fields}{extra}\n")
    };
    packages.iter().map(|package| stanza(package.as_ref())).collect()
}

/// A repository, with a root directory beside it that is its base.
pub struct Archive {
    pub top: Repository,
    pub suites: Vec<String>,
}

impl Archive {
    /// With no suite, and an empty root.
    pub fn empty() -> Self {
        Self { top: Repository::empty(), suites: Vec::new() }.above(&[""; 0])
    }

    pub fn of(packages: &[impl AsRef<str>]) -> Self {
        Self::empty().with_suite("stable", "", packages)
    }

    pub fn with_suite(mut self, suite: &str, fields: &str, packages: &[impl AsRef<str>]) -> Self {
        self.publish(suite, fields, PACKAGES, stanzas(packages, "").as_bytes());
        self.suites.push(suite.into());
        self
    }

    pub fn above(self, installed: &[impl AsRef<str>]) -> Self {
        self.top.write("root/var/lib/dpkg/status", stanzas(installed, "Status: install ok installed\n"));
        self
    }

    /// Writes an index, and a release file with these `fields` that lists it.
    pub fn publish(&self, suite: &str, fields: &str, path: &str, index: &[u8]) {
        self.top.write(&format!("dists/{suite}/{path}"), index);
        let head = format!("Origin: Test\nCodename: {suite}\nArchitectures: amd64\nComponents: main\n{fields}");
        let release = format!("{head}SHA256:\n {} {} {path}\n", sha256(index), index.len());
        self.top.write(&format!("dists/{suite}/Release"), release);
    }

    pub fn repo_flags(&self) -> Vec<String> {
        self.suites.iter().map(|suite| format!("--apt-repo={} {suite} main", self.top.path())).collect()
    }

    /// Those for its suites and its base.
    pub fn flags(&self) -> Vec<String> {
        [self.repo_flags(), vec![format!("--base=dir:{}/root", self.top.path())]].concat()
    }

    pub fn weigh(&self, arguments: &[&str]) -> Weighed {
        weigh(arguments.iter().copied().chain(self.flags().iter().map(String::as_str)))
    }
}
