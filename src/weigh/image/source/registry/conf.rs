//! Finds, reads and merges the files that containers-registries.conf(5) describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use crate::weigh::io::settings_files::{SettingsFiles, listing, path_in};

const SYSTEM_DIRECTORY: &str =
    if cfg!(target_os = "freebsd") { "/usr/local/etc/containers" } else { "/etc/containers" };
const HOME_DIRECTORY: &str = ".config/containers";
const MAIN_FILE: &str = "registries.conf";
const DROP_INS: &str = "registries.conf.d";
/// Where Podman notes, in its cache, which registry the user picked for a short name.
const PICKED_ALIASES: &str = "containers/short-name-aliases.conf";

/// All the files as one.
#[derive(Default)]
pub(super) struct Conf {
    /// By prefix.
    pub tables: BTreeMap<String, Table>,
    /// By short name.
    pub aliases: BTreeMap<String, Alias>,
    pub credential_helpers: Vec<String>,
}

pub(super) struct Alias {
    pub target: String,
    pub file: PathBuf,
}

/// A `[[registry]]`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Table {
    pub prefix: String,
    /// Empty where the name is not rewritten.
    pub location: String,
    pub insecure: bool,
    pub blocked: bool,
    #[serde(rename = "mirror")]
    pub mirrors: Vec<Mirror>,
    pub mirror_by_digest_only: bool,
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Mirror {
    pub location: String,
    pub insecure: bool,
    pub pull_from_mirror: Pulls,
}

/// Which pulls a mirror serves.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Pulls {
    #[default]
    #[serde(alias = "")]
    All,
    DigestOnly,
    TagOnly,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    registry: Vec<Table>,
    aliases: BTreeMap<String, String>,
    credential_helpers: Option<Vec<String>>,
    registries: FirstFormat,
}

/// The format before `[[registry]]`, which had only lists of hosts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FirstFormat {
    insecure: Hosts,
    block: Hosts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hosts {
    registries: BTreeSet<String>,
}

impl Conf {
    /// A file that cannot be used is an error, since it may be there to keep pulls away from a registry.
    pub(super) fn load(files: &SettingsFiles) -> Result<Self> {
        let mut conf = Self::default();
        for path in paths() {
            let cannot_use = || format!("cannot use {}", path.display());
            let text = files.text(&path).with_context(cannot_use)?;
            conf.merge(&text, &path).with_context(cannot_use)?;
        }
        Ok(conf)
    }

    /// What `text` sets replaces what earlier files set.
    pub(super) fn merge(&mut self, text: &str, path: &Path) -> Result<()> {
        let mut file = parse(text)?;
        file.registry.extend(file.registries.tables());
        // Backwards, because within one file the first table for a prefix counts.
        for (index, mut table) in file.registry.into_iter().enumerate().rev() {
            table.complete().with_context(|| format!("its [[registry]] number {}", index + 1))?;
            table.file = path.to_owned();
            self.tables.insert(table.prefix.clone(), table);
        }
        for (name, target) in file.aliases {
            if target.is_empty() {
                self.aliases.remove(&name);
            } else {
                self.aliases.insert(name, Alias { target, file: path.to_owned() });
            }
        }
        if let Some(helpers) = file.credential_helpers {
            self.credential_helpers = helpers;
        }
        Ok(())
    }
}

fn parse(text: &str) -> Result<File> {
    toml::from_str(text).map_err(|error| {
        let offset = error.span().unwrap_or_default().start;
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        anyhow!("line {line}: {:.200}", error.message())
    })
}

pub(super) fn paths() -> Vec<PathBuf> {
    match path_in("CONTAINERS_REGISTRIES_CONF") {
        Some(path) => vec![path],
        None => usual_paths(),
    }
}

/// The files that exist, in the order in which Podman merges them.
fn usual_paths() -> Vec<PathBuf> {
    let system = PathBuf::from(SYSTEM_DIRECTORY);
    let directories = match dirs::home_dir().map(|home| home.join(HOME_DIRECTORY)) {
        Some(own) if own.join(MAIN_FILE).exists() => vec![own],
        Some(own) => vec![system, own],
        None => vec![system],
    };
    let mut paths = vec![directories[0].join(MAIN_FILE)];
    for directory in directories {
        let drop_ins = listing(&directory.join(DROP_INS));
        paths.extend(drop_ins.into_iter().filter(|path| path.extension() == Some("conf".as_ref())));
    }
    paths.extend(podman_cache().map(|directory| directory.join(PICKED_ALIASES)));
    paths.retain(|path| path.exists() && !path.is_dir());
    paths
}

fn podman_cache() -> Option<PathBuf> {
    if nix::unistd::geteuid().is_root() {
        return Some("/var/cache".into());
    }
    path_in("XDG_CACHE_HOME").or_else(|| Some(dirs::home_dir()?.join(".cache")))
}

impl FirstFormat {
    fn tables(&self) -> Vec<Table> {
        let (insecure, blocked) = (&self.insecure.registries, &self.block.registries);
        let table = |host: &String| Table {
            location: host.clone(),
            insecure: insecure.contains(host),
            blocked: blocked.contains(host),
            ..Table::default()
        };
        insecure.union(blocked).map(table).collect()
    }
}

impl Table {
    /// Checks it, and fills in the prefix if it was left out.
    fn complete(&mut self) -> Result<()> {
        self.prefix = clean(&self.prefix)?;
        self.location = clean(&self.location)?;
        if self.prefix.is_empty() {
            self.prefix = std::mem::take(&mut self.location);
        }
        ensure!(!self.prefix.is_empty(), "it has neither a prefix nor a location");
        let is_wildcard = self.prefix.starts_with("*.");
        ensure!(
            !is_wildcard || !self.prefix.contains(['/', ':', '@']),
            "a wildcard is for a host alone: *.example.com"
        );
        for mirror in &mut self.mirrors {
            mirror.location = clean(&mirror.location)?;
            ensure!(!mirror.location.is_empty(), "one of its mirrors has no location");
        }
        Ok(())
    }
}

/// A prefix or a location, spelled as a complete image name begins.
fn clean(text: &str) -> Result<String> {
    ensure!(!text.contains("://"), "a prefix or a location is HOST[:PORT][/PATH], with no https:// or http://");
    let text = text.trim().trim_end_matches('/');
    let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
    Ok(host.to_ascii_lowercase() + path)
}
