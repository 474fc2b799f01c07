//! The steps of a live install, each in a jail of its own on one root.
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

use super::jailed_pkg::{self, Scripts};
use crate::Watch;
use crate::record::{Bytes, Field, Gap, LiveInstall, LiveService, Millis};
use crate::spec::Installed;
use crate::sys::jail::{self, Blueprint, Golden, Jail, Layout, Network, Root};
use crate::sys::scratch::RunDir;
use crate::weigh::analyze::executables::{self, Candidate};
use crate::weigh::install::freebsd::plan::Plan;
use crate::weigh::install::freebsd::repository::Repository;
use crate::weigh::install::location::{self, Location};
use crate::weigh::install::session::Session;
use crate::weigh::install::signer::Signer;
use crate::weigh::io::interruptible;

const RC_DIRECTORY: &str = "/usr/local/etc/rc.d/";
/// How long a service has to start its workers before its memory is read.
const SETTLING: Duration = Duration::from_secs(1);
const STOP_CHECK: Duration = Duration::from_millis(50);
const UNVERIFIED: &str = "no trusted key signed the repository; --run-unverified-scripts runs its code all the same";

/// What the install did, and the gaps that go with that.
pub fn install(plan: &Plan, repository: &Repository, session: Session) -> Result<(LiveInstall, Vec<Gap>)> {
    let scripts = Scripts::allowed_by(repository, session);
    let live = jail::with_scratch(session.watch, |run_dir| {
        let installer = Installer::new(plan, repository, session, run_dir, None)?;
        let (mut live, services) = installer.install()?;
        live.services = services.iter().map(|name| installer.start(name)).collect::<Result<_>>()?;
        Ok(live)
    })?;
    let gaps = gaps(&live, scripts);
    Ok((live, gaps))
}

/// Installs the packages in a root that stays, so that they can be served.
pub fn provision(
    plan: &Plan,
    repository: &Repository,
    session: Session,
    run_dir: &RunDir,
    zfs: Option<&str>,
) -> Result<Installed> {
    ensure!(Scripts::allowed_by(repository, session) == Scripts::Run, UNVERIFIED);
    let installer = Installer::new(plan, repository, session, run_dir, zfs)?;
    let (_, services) = installer.install()?;
    let Golden { dir, snapshot, .. } = installer.root.into_golden()?;
    Ok(Installed { dir, snapshot, services })
}

impl Scripts {
    fn allowed_by(repository: &Repository, session: Session) -> Self {
        let is_unverified =
            matches!((&repository.location, &repository.signer), (Location::Remote(_), Signer::Unknown(_)));
        if is_unverified && !session.options.run_unverified_scripts { Self::Skip } else { Self::Run }
    }
}

fn gaps(live: &LiveInstall, scripts: Scripts) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if live.fetch_ms.is_none() {
        gaps.push(Gap::absent(Field::LiveFetchMs, "pkg reads the packages of a directory in place"));
    }
    if scripts == Scripts::Skip {
        gaps.push(Gap::note(Field::LiveInstallMs, format!("no install script or trigger was run, since {UNVERIFIED}")));
    }
    for service in &live.services {
        let Some(reason) = &service.reason else { continue };
        let has_failed = scripts == Scripts::Run && service.start_ms.is_none();
        let gap = if has_failed { Gap::failed } else { Gap::absent };
        gaps.push(gap(Field::LiveServices, format!("{}: {reason}", service.name)));
    }
    gaps
}

struct Installer<'a> {
    root: Root,
    names: Vec<&'a str>,
    repository: &'a Repository,
    scripts: Scripts,
    watch: &'a dyn Watch,
}

impl<'a> Installer<'a> {
    fn new(
        plan: &'a Plan,
        repository: &'a Repository,
        session: Session<'a>,
        run_dir: &RunDir,
        zfs: Option<&str>,
    ) -> Result<Self> {
        ensure!(!plan.packages.iter().any(|entry| entry.is_base()), "the base system cannot be installed in a jail");
        let pkg = jailed_pkg::find()?;
        let root = Root::build(run_dir, &Layout { zfs, ..Layout::default() }, session.watch)?;
        jailed_pkg::set_up(&root, pkg, repository, session)?;
        let names = plan.named.iter().map(|entry| entry.name()).collect();
        Ok(Self { root, names, repository, scripts: Scripts::allowed_by(repository, session), watch: session.watch })
    }

    /// Also returns the names of the services that the named packages bring.
    fn install(&self) -> Result<(LiveInstall, Vec<String>)> {
        let mut live = LiveInstall::default();
        self.fetch(&mut live)?;

        let jail = self.jail(Network::Private)?;
        let pkg = |arguments| jailed_pkg::command(&jail, self.scripts, arguments);
        live.install_ms = self.time(self.on_names(pkg(&["install"])))?;
        let installed = self.root.run(pkg(&["query", "-a", "%n %v %sb"]), self.watch)?;
        let files = self.root.run(self.on_names(pkg(&["query", "%Fp"])), self.watch)?;
        jail.remove()?;

        for line in installed.lines() {
            self.add_package(line, &mut live).with_context(|| format!("pkg lists `{line:.200}`"))?;
        }
        live.packages.sort();
        live.executables = count_executables(self.root.path()).context("cannot count the executables")?;
        let scripts = files.lines().filter_map(|path| path.strip_prefix(RC_DIRECTORY));
        let services = scripts.filter(|name| !name.contains('/') && !name.starts_with('-'));
        Ok((live, services.map(str::to_owned).collect()))
    }

    fn fetch(&self, live: &mut LiveInstall) -> Result<()> {
        let location = &self.repository.location;
        let remote = matches!(location, Location::Remote(_));
        let jail = self.jail(if remote { Network::Host } else { Network::Private })?;
        self.root.run(jailed_pkg::fetching(&jail, location, &["update"])?, self.watch)?;
        if remote {
            let download = jailed_pkg::fetching(&jail, location, &["install", "--fetch-only"])?;
            live.fetch_ms = Some(self.time(self.on_names(download))?);
            live.download_bytes = size_of_files(&self.root.path().join("var/cache/pkg"))?;
        }
        jail.remove()
    }

    /// `line` is a name, a version and a size.
    fn add_package(&self, line: &str, live: &mut LiveInstall) -> Result<()> {
        let (package, size) = line.rsplit_once(' ').context("it has no size")?;
        let (name, version) = package.rsplit_once(' ').context("it has no version")?;
        live.packages.push(format!("{name}-{version}"));
        live.installed_bytes += Bytes(size.parse()?);
        if let Location::Directory(directory) = &self.repository.location {
            let path = self.repository.catalogue.named(name).and_then(|entry| entry.path());
            // A clone of the user's may have had packages already.
            let Some(path) = path else { return Ok(()) };
            let archive = location::open_beneath(directory, path)?;
            live.download_bytes += Bytes(archive.metadata()?.len());
        }
        Ok(())
    }

    /// Each service has a jail to itself, so all that runs there is its own.
    fn start(&self, name: &str) -> Result<LiveService> {
        let mut service = LiveService { name: name.to_owned(), ..LiveService::default() };
        if self.scripts == Scripts::Skip {
            service.reason = Some(format!("it was not started, since {UNVERIFIED}"));
            return Ok(service);
        }
        let jail = self.jail(Network::Private)?;
        let mut command = jail.command("/usr/sbin/service");
        command.args([name, "onestart"]);
        match self.time(command) {
            Ok(time) => {
                self.let_settle()?;
                service.start_ms = Some(time);
                match jail.resident_bytes(self.watch)? {
                    Bytes(0) => service.reason = Some("it left no process running".into()),
                    resident => service.resident_bytes = Some(resident),
                }
            }
            Err(error) if self.watch.stop_requested() => return Err(error),
            Err(error) => service.reason = Some(format!("{error:#}")),
        }
        jail.remove()?;
        Ok(service)
    }

    fn let_settle(&self) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < SETTLING {
            interruptible::check(self.watch)?;
            std::thread::sleep(STOP_CHECK);
        }
        Ok(())
    }

    fn jail(&self, network: Network) -> Result<Jail> {
        interruptible::check(self.watch)?;
        Jail::create(&self.root, &Blueprint::with_network(network), self.watch)
    }

    fn on_names(&self, mut command: Command) -> Command {
        command.arg("--").args(&self.names);
        command
    }

    fn time(&self, command: Command) -> Result<Millis> {
        let began = Instant::now();
        self.root.run(command, self.watch)?;
        Ok(began.elapsed().into())
    }
}

fn size_of_files(directory: &Path) -> Result<Bytes> {
    let mut total = Bytes(0);
    for entry in WalkDir::new(directory) {
        let found = entry?.metadata()?;
        if found.is_file() {
            total += Bytes(found.len());
        }
    }
    Ok(total)
}

/// Only /usr/local can be written, and it began empty. Nothing may be running in `root`.
fn count_executables(root: &Path) -> Result<u64> {
    let root = root.canonicalize()?;
    let mut candidates = Vec::new();
    for inside in executables::DIRECTORIES.into_iter().filter(|directory| directory.starts_with("/usr/local/")) {
        let directory = root.join(&inside[1..]);
        // A package may have made it a symlink to the host's.
        let is_in_root = directory.canonicalize().is_ok_and(|real| real == directory);
        if !is_in_root || !directory.is_dir() {
            continue;
        }
        for entry in fs::read_dir(directory)? {
            let found = entry?.metadata()?;
            if found.is_file() {
                candidates.push(Candidate::File { mode: found.mode() });
            }
        }
    }
    Ok(executables::count(candidates).count)
}
