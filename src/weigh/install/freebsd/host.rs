//! What the host's pkg is set up to do: the system that it installs for, and its repositories.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::abi::Abi;
use super::target::Target;
use super::ucl::{self, Object, Value};
use crate::weigh::install::local_file;

const PKG_CONF: &str = "/usr/local/etc/pkg.conf";
const REPOS_DIR: [&str; 2] = ["/etc/pkg", "/usr/local/etc/pkg/repos"];
const PKG_DBDIR: &str = "/var/db/pkg";
/// The program whose ABI pkg takes for the system's.
const UNAME: &str = "/usr/bin/uname";

pub(super) struct Host {
    pub target: Result<Target>,
    /// The values that the environment gives to variables.
    pub variables: Vec<(&'static str, String)>,
    /// In the order in which they were first named.
    pub repositories: Vec<Configured>,
    /// Why some of the configuration was passed over.
    pub faults: Vec<anyhow::Error>,
}

/// A repository in pkg's configuration. Its URL and paths may hold variables.
#[derive(Clone, Default)]
pub(super) struct Configured {
    pub name: String,
    pub url: String,
    pub enabled: bool,
    pub priority: i64,
    pub signature_type: SignatureType,
    pub fingerprints: Option<String>,
    pub pubkey: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum SignatureType {
    #[default]
    None,
    Fingerprints,
    Pubkey,
}

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Host {
    pub fn detect() -> Self {
        if cfg!(target_os = "freebsd") {
            Self::read(Path::new(PKG_CONF), &|name| std::env::var(name).ok(), userland)
        } else {
            Self::unconfigured()
        }
    }

    /// What stands in for a host that is not FreeBSD.
    pub fn unconfigured() -> Self {
        let target = Target { abi: Abi::freebsd(15, "amd64"), ..Target::default() };
        Self { target: Ok(target), variables: Vec::new(), repositories: Vec::new(), faults: Vec::new() }
    }

    /// Reads the settings in pkg's order, in which a later one overrides an earlier one.
    pub fn read(pkg_conf: &Path, environment: Environment, userland: fn() -> Result<Target>) -> Self {
        let mut host = Self::unconfigured();
        let file = if pkg_conf.exists() { host.or_fault(ucl::read(pkg_conf)) } else { Object::default() };
        let settings = Settings { file, environment };
        host.target = settings.target(userland);
        for name in ["VERSION_MAJOR", "VERSION_MINOR"] {
            host.variables.extend(environment(name).map(|value| (name, value)));
        }
        for directory in settings.repos_dir() {
            let paths = host.or_fault(local_file::list(&directory));
            for path in paths.iter().filter(|path| path.extension().is_some_and(|ending| ending == "conf")) {
                let entries = host.or_fault(ucl::read(path));
                host.merge_all(&entries, path);
            }
        }
        if let Some(Value::Object(entries)) = settings.file.get("REPOSITORIES") {
            host.merge_all(entries, pkg_conf);
        }
        let database = settings.text("PKG_DBDIR").unwrap_or_else(|| PKG_DBDIR.into());
        host.apply_state(&Path::new(&database).join("repos_state"));
        host
    }

    fn merge_all(&mut self, entries: &Object, file: &Path) {
        for (name, entry) in &entries.0 {
            let merged = self.merge(name, entry).with_context(|| format!("{name:.100} in {}", file.display()));
            self.or_fault(merged);
        }
    }

    /// An entry changes only what it mentions of an earlier one with its name, but for the priority.
    fn merge(&mut self, name: &str, entry: &Value) -> Result<()> {
        let Value::Object(entry) = entry else { bail!("it is not a repository, whose settings stand in braces") };
        let signature_type = entry.text("signature_type").map(signature_type).transpose()?;
        let priority = entry.text("priority").unwrap_or("0").parse().context("its priority is not a whole number")?;
        let text = |key| entry.text(key).map(str::to_owned);

        let is_new = !self.repositories.iter().any(|known| known.name == name);
        if is_new && entry.text("url").is_some() {
            self.repositories.push(Configured { name: name.to_owned(), enabled: true, ..Configured::default() });
        }
        let Some(repository) = self.repositories.iter_mut().find(|known| known.name == name) else { return Ok(()) };
        let earlier = repository.clone();
        *repository = Configured {
            name: earlier.name,
            url: text("url").unwrap_or(earlier.url),
            enabled: entry.get("enabled").map_or(earlier.enabled, Value::is_true),
            priority,
            signature_type: signature_type.unwrap_or(earlier.signature_type),
            fingerprints: text("fingerprints").or(earlier.fingerprints),
            pubkey: text("pubkey").or(earlier.pubkey),
        };
        Ok(())
    }

    /// `pkg repositories` turns a repository on or off by a file of its name.
    fn apply_state(&mut self, state: &Path) {
        for repository in &mut self.repositories {
            if state.join("enable").join(&repository.name).exists() {
                repository.enabled = true;
            } else if state.join("disable").join(&repository.name).exists() {
                repository.enabled = false;
            }
        }
    }

    fn or_fault<T: Default>(&mut self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|fault| {
            self.faults.push(fault);
            T::default()
        })
    }
}

/// pkg.conf, which the environment overrides.
struct Settings<'a> {
    file: Object,
    environment: Environment<'a>,
}

impl Settings<'_> {
    fn text(&self, key: &str) -> Option<String> {
        (self.environment)(key).or_else(|| self.file.text(key).map(str::to_owned))
    }

    fn repos_dir(&self) -> Vec<PathBuf> {
        match ((self.environment)("REPOS_DIR"), self.file.get("REPOS_DIR")) {
            (Some(list), _) => list.split(',').map(|directory| directory.trim().into()).collect(),
            (None, Some(Value::Array(list))) => list.iter().filter_map(Value::text).map(PathBuf::from).collect(),
            (None, _) => REPOS_DIR.map(PathBuf::from).into(),
        }
    }

    fn target(&self, userland: fn() -> Result<Target>) -> Result<Target> {
        let Some(abi) = self.text("ABI") else {
            let is_usual = self.text("ABI_FILE").is_none_or(|file| file == UNAME || file == "/bin/sh");
            ensure!(is_usual, "pkg's setting ABI_FILE names another system, whose ABI isoprof does not read");
            return userland();
        };
        match self.text("OSVERSION") {
            Some(osversion) => Target::with_osversion(abi.parse()?, &osversion),
            None => abi.parse(),
        }
    }
}

fn signature_type(text: &str) -> Result<SignatureType> {
    match text.to_lowercase().as_str() {
        "none" => Ok(SignatureType::None),
        "fingerprints" => Ok(SignatureType::Fingerprints),
        "pubkey" => Ok(SignatureType::Pubkey),
        _ => bail!("its signature_type is not none, fingerprints or pubkey"),
    }
}

/// The system that the programs are built for. In a jail or during an upgrade, the kernel is of another release.
fn userland() -> Result<Target> {
    // Variables such as UNAME_p would change the answer.
    let output = Command::new(UNAME).arg("-pU").env_clear().output().with_context(|| format!("cannot run {UNAME}"))?;
    let answer = String::from_utf8_lossy(&output.stdout);
    let (processor, osversion) = answer.trim().split_once(' ').with_context(|| format!("{UNAME} -pU failed"))?;
    Target::with_osversion(format!("FreeBSD:*:{processor}").parse()?, osversion)
}
