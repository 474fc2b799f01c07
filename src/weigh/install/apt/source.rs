//! A repository as a line of sources.list names it.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::weigh::install::location::Location;

/// The repositories of a fresh Debian 12.
pub(super) const DEFAULTS: [&str; 3] = [
    "https://deb.debian.org/debian bookworm main",
    "https://deb.debian.org/debian bookworm-updates main",
    "https://deb.debian.org/debian-security bookworm-security main",
];

pub(super) struct Source {
    pub location: Location,
    /// One that ends in a slash is the directory of a flat repository.
    pub suite: String,
    /// A flat repository has none.
    pub components: Vec<String>,
    /// The keyrings that its `signed-by` option names.
    pub keyrings: Vec<PathBuf>,
}

impl Source {
    /// `[deb] [[OPTIONS]] URL|DIR SUITE [COMPONENT]...`. No error repeats the line, which may hold a login.
    pub fn parse(line: &str) -> Result<Self> {
        let line = line.trim_start_matches('\u{feff}').trim();
        let line = line.strip_prefix("deb").filter(|rest| rest.starts_with([' ', '\t'])).unwrap_or(line).trim_start();
        let (options, rest) = match line.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']').context("its options have no closing bracket")?,
            None => ("", line),
        };
        let words = shell_words::split(rest).context("its quotes are not closed")?;
        let [location, suite, components @ ..] = &words[..] else {
            bail!("give a URL or directory and a suite in one argument, as in '{}'", DEFAULTS[0]);
        };
        ensure!(location != "deb-src", "a deb-src line names sources, and a deb line names packages");
        let components = match (suite.ends_with('/'), components) {
            (true, []) => Vec::new(),
            (true, _) => bail!("a suite that ends in a slash is a flat repository, and has no components"),
            (false, []) => vec!["main".into()],
            (false, named) => named.to_vec(),
        };
        let signers = options.split_whitespace().filter_map(|option| option.strip_prefix("signed-by="));
        let keyrings = signers.flat_map(|list| list.split(',')).map(PathBuf::from).collect();
        Ok(Self { location: Location::parse(location)?, suite: suite.clone(), components, keyrings })
    }

    /// The path in the repository of a file that stands beside the release file, or below it.
    pub fn path_of(&self, file: &str) -> String {
        if self.components.is_empty() {
            return format!("{}{file}", self.suite.trim_start_matches('/'));
        }
        format!("dists/{}/{file}", self.suite)
    }

    /// Whether it is on one of Debian's own servers.
    pub fn is_debians(&self) -> bool {
        let Some(machine) = self.location.host().and_then(|host| host.strip_suffix(".debian.org")) else {
            return false;
        };
        let is_mirror = machine.starts_with("ftp") || machine.ends_with(".deb") || machine.starts_with("security");
        is_mirror || ["deb", "httpredir", "http.us"].contains(&machine)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.location, self.suite)?;
        self.components.iter().try_for_each(|component| write!(f, " {component}"))
    }
}
