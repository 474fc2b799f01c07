//! `--live`: a real `pkg install` in a throwaway jail.
//!
//! Only the download has the host's network, and no code of a package runs then. Install scripts and services run
//! in jails that have nothing but a loopback of their own.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::jailed_pkg;
use crate::Watch;
use crate::record::{Bytes, LiveInstall, LiveService, Millis};
use crate::sys::jail::{self, Blueprint, Jail, Layout, Network, Root};
use crate::weigh::executables::{self, Candidate};
use crate::weigh::pkg_repo::Prediction;
use crate::weigh::pkg_repo::location::{self, Location};

const RC_DIRECTORY: &str = "/usr/local/etc/rc.d/";
/// How long a service has to start its workers before its memory is read.
const SETTLING: Duration = Duration::from_secs(1);

pub(in crate::weigh::pkg_repo) fn install(prediction: &Prediction, watch: &dyn Watch) -> Result<LiveInstall> {
    ensure!(!prediction.plan.packages.iter().any(|offer| offer.is_base()), "--live cannot install the base system");
    jail::with_scratch(watch, |run_dir| {
        let pkg = jailed_pkg::find()?;
        let root = Root::build(run_dir, &Layout::default(), watch)?;
        jailed_pkg::set_up(&root, pkg, prediction)?;
        let names = prediction.plan.named.iter().map(|offer| &*offer.name).collect();
        Trial { root, names, prediction, watch }.run()
    })
}

struct Trial<'a> {
    root: Root,
    names: Vec<&'a str>,
    prediction: &'a Prediction<'a>,
    watch: &'a dyn Watch,
}

impl Trial<'_> {
    fn run(&self) -> Result<LiveInstall> {
        let mut live = LiveInstall::default();
        self.fetch(&mut live)?;

        let jail = self.jail(Network::Private)?;
        live.install_ms = self.time(self.on_names(jailed_pkg::command(&jail, &["install"])))?;
        let installed = self.root.run(jailed_pkg::command(&jail, &["query", "-a", "%n %v %sb"]), self.watch)?;
        let files = self.root.run(self.on_names(jailed_pkg::command(&jail, &["query", "%Fp"])), self.watch)?;
        jail.remove()?;

        for line in installed.lines() {
            self.add_package(line, &mut live).with_context(|| format!("pkg lists `{line:.200}`"))?;
        }
        live.packages.sort();
        live.executables = count_executables(self.root.path()).context("cannot count the executables")?;
        let scripts = files.lines().filter_map(|path| path.strip_prefix(RC_DIRECTORY));
        for name in scripts.filter(|name| !name.contains('/') && !name.starts_with('-')) {
            live.services.push(self.start(name)?);
        }
        Ok(live)
    }

    fn fetch(&self, live: &mut LiveInstall) -> Result<()> {
        let remote = matches!(self.prediction.location, Location::Remote(_));
        let jail = self.jail(if remote { Network::Host } else { Network::Private })?;
        self.root.run(jailed_pkg::fetching(&jail, &["update"]), self.watch)?;
        if remote {
            live.fetch_ms = Some(self.time(self.on_names(jailed_pkg::fetching(&jail, &["install", "--fetch-only"])))?);
            for entry in WalkDir::new(self.root.path().join("var/cache/pkg")) {
                let found = entry?.metadata()?;
                live.download_bytes += Bytes(if found.is_file() { found.len() } else { 0 });
            }
        }
        jail.remove()
    }

    /// `line` is a name, a version and a size.
    fn add_package(&self, line: &str, live: &mut LiveInstall) -> Result<()> {
        let (package, size) = line.rsplit_once(' ').context("it has no size")?;
        let (name, version) = package.rsplit_once(' ').context("it has no version")?;
        live.packages.push(format!("{name}-{version}"));
        live.installed_bytes += Bytes(size.parse()?);
        if let Location::Directory(directory) = self.prediction.location {
            let path = self.prediction.catalogue.named(name).and_then(|offer| offer.path.as_deref());
            let archive = location::open_beneath(directory, path.context("the catalogue has no archive for it")?)?;
            live.download_bytes += Bytes(archive.metadata()?.len());
        }
        Ok(())
    }

    /// Each service has a jail to itself, so all that runs there is its own.
    fn start(&self, name: &str) -> Result<LiveService> {
        let jail = self.jail(Network::Private)?;
        let mut service = LiveService { name: name.to_owned(), ..LiveService::default() };
        let mut command = jail.command("/usr/sbin/service");
        command.args([name, "onestart"]);
        match self.time(command) {
            Ok(time) => {
                std::thread::sleep(SETTLING);
                service.start_ms = Some(time);
                service.resident_bytes = Some(jail.resident_bytes(self.watch)?).filter(|&resident| resident > Bytes(0));
                service.reason = service.resident_bytes.is_none().then(|| "it left no process running".into());
            }
            Err(error) if self.watch.stop_requested() => return Err(error),
            Err(error) => service.reason = Some(format!("{error:#}")),
        }
        jail.remove().map(|()| service)
    }

    fn jail(&self, network: Network) -> Result<Jail> {
        Jail::create(&self.root, &Blueprint::with_network(network), self.watch)
    }

    fn on_names(&self, mut command: Command) -> Command {
        command.arg("--").args(&self.names);
        command
    }

    fn time(&self, command: Command) -> Result<Millis> {
        let began = Instant::now();
        self.root.run(command, self.watch).map(|_| began.elapsed().into())
    }
}

/// Only /usr/local can be written, and it began empty. Nothing may be running in `root`.
fn count_executables(root: &Path) -> Result<u64> {
    let root = root.canonicalize()?;
    let mut candidates = Vec::new();
    for inside in executables::DIRECTORIES.into_iter().filter(|directory| directory.starts_with("/usr/local/")) {
        let directory = root.join(&inside[1..]);
        // A package may have made it a symlink to the host's.
        if directory.canonicalize().is_ok_and(|real| real == directory && real.is_dir()) {
            for entry in fs::read_dir(directory)? {
                let found = entry?.metadata()?;
                candidates.extend(found.is_file().then(|| Candidate::File { mode: found.mode() }));
            }
        }
    }
    Ok(executables::count(candidates).count)
}
