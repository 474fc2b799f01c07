//! `isoprof weigh`.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::TypedValueParser;
use clap::error::ErrorKind;
use clap::{Arg, Command};

use super::exit::Exit;
use super::output::{BudgetArgs, OutputArgs};
use super::terminal::Terminal;
use crate::weigh::{self, Options, Platform};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

const EXAMPLES: &str = "Examples:
  # What is in this image, and how much of it is needed?
  isoprof weigh nginx:latest

  # Fail a build whose image is too large, and save the record.
  isoprof weigh app.tar --budget installed=200MB -o weight.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    weigh: WeighArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    budgets: BudgetArgs,
}

/// The parcels and options that `weigh` and `weigh-in` share.
#[derive(clap::Args)]
pub(super) struct WeighArgs {
    /// An image (nginx:latest, oci:DIR[:TAG], docker-daemon:NAME, containers-storage:NAME, a saved archive, or - for
    /// standard input), a root (dir:PATH or rootfs:FILE), or packages (pkg:, apt: or apk:NAME[,NAME])
    #[arg(value_name = "PARCEL", required = true)]
    parcels: Vec<String>,
    #[command(flatten)]
    method: MethodArgs,
}

/// How parcels are weighed. `diff` has these too.
#[derive(clap::Args)]
pub(super) struct MethodArgs {
    /// Read manifests and catalogues alone, for download sizes
    #[arg(long, conflicts_with_all = ["pkg_files", "live"])]
    wire_only: bool,
    /// Count this program, file or directory as needed, with its libraries
    #[arg(long, value_name = "PATH")]
    keep: Vec<String>,
    /// A system that parcels stand on, such as debian:12 or rootfs:base.txz; repeat it for several [default: inferred]
    #[arg(long, value_name = "PARCEL")]
    base: Vec<String>,
    /// Stream the packages too, to count their executables
    #[arg(long)]
    pkg_files: bool,
    /// Really install pkg: parcels, in a throwaway jail (FreeBSD, as root)
    #[arg(long)]
    live: bool,
    /// An apt repository, as in sources.list; repeat it for several [default: Debian 12's]
    #[arg(long, value_name = "'URL|DIR SUITE [COMPONENT]...'", value_parser = AptRepo)]
    apt_repo: Vec<String>,
    /// Require each apt repository to be signed by an OpenPGP key in this file or directory
    #[arg(long, value_name = "PATH")]
    apt_keys: Vec<PathBuf>,
    /// Leave out the packages that apt only recommends
    #[arg(long)]
    no_recommends: bool,
    /// An apk repository; repeat it for several [default: main and community of Alpine 3.22]
    #[arg(long, value_name = "URL|DIR")]
    apk_repo: Vec<String>,
    /// Require each apk index to be signed by a public key in this file or directory
    #[arg(long, value_name = "PATH")]
    apk_keys: Vec<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
}

/// Where parcels come from. `serve` has these too.
#[derive(clap::Args)]
pub(super) struct SourceArgs {
    /// The build to pick from an image, or the processor for apt: and apk: [default: its only one, or else this machine's]
    #[arg(long, value_name = "OS/ARCH[/VARIANT]")]
    platform: Option<Platform>,
    /// Neither read nor write the cache of layer summaries and catalogues
    #[arg(long)]
    no_cache: bool,
    /// A pkg repository; repeat it for several [default: this FreeBSD host's, or else FreeBSD's own]
    #[arg(long, value_name = "URL|DIR")]
    pkg_repo: Vec<String>,
    /// The pkg ABI [default: this FreeBSD host's, or else FreeBSD:15:amd64]
    #[arg(long, value_name = "ABI", value_parser = weigh::pkg_abi)]
    pkg_abi: Option<String>,
    /// Require the pkg catalogue to be signed by a key whose fingerprint is in DIR/trusted
    #[arg(long, value_name = "DIR")]
    pkg_keys: Option<PathBuf>,
    /// Run scripts and services from a remote repository that no trusted key has signed
    #[arg(long)]
    run_unverified_scripts: bool,
    /// The longest silence to bear from a server [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    timeout: Option<Duration>,
    /// Also trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_file: Vec<PathBuf>,
}

impl WeighArgs {
    pub(super) fn into_options(self) -> Options {
        self.method.into_options(self.parcels)
    }
}

impl MethodArgs {
    pub(super) fn into_options(self, parcels: Vec<String>) -> Options {
        Options {
            wire_only: self.wire_only,
            keep: self.keep,
            pkg_files: self.pkg_files,
            live: self.live,
            bases: self.base,
            apt_repos: self.apt_repo,
            apt_keys: self.apt_keys,
            recommends: !self.no_recommends,
            apk_repos: self.apk_repo,
            apk_keys: self.apk_keys,
            ..self.source.into_options(parcels)
        }
    }
}

impl SourceArgs {
    pub(super) fn into_options(self, parcels: Vec<String>) -> Options {
        let defaults = Options::new(parcels);
        Options {
            platform: self.platform,
            cache: !self.no_cache,
            pkg_repos: self.pkg_repo,
            pkg_abi: self.pkg_abi,
            pkg_keys: self.pkg_keys,
            run_unverified_scripts: self.run_unverified_scripts,
            timeout: self.timeout.unwrap_or(defaults.timeout),
            ca_files: self.ca_file,
            ..defaults
        }
    }
}

/// Checks a repository's line. Unlike clap's own refusal, this one does not repeat it, since it may hold a login.
#[derive(Clone)]
struct AptRepo;

impl TypedValueParser for AptRepo {
    type Value = String;

    fn parse_ref(&self, command: &Command, _: Option<&Arg>, typed: &OsStr) -> Result<String, clap::Error> {
        let line = typed.to_string_lossy().into_owned();
        match weigh::apt_repo(&line) {
            Ok(()) => Ok(line),
            Err(error) => Err(command.clone().error(ErrorKind::ValueValidation, format!("--apt-repo: {error:#}"))),
        }
    }
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let time = match text.trim().parse() {
        Ok(seconds) => Ok(Duration::from_secs(seconds)),
        Err(_) => humantime::parse_duration(text),
    };
    match time {
        Ok(time) if !time.is_zero() && time <= LONGEST_TIMEOUT => Ok(time),
        _ => Err("give a time of up to a day, such as 90s"),
    }
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let options = args.weigh.into_options();
    let output = args.output.open(&weigh::inputs(&options))?;
    terminal.signals.catch()?;
    let record = weigh::measure(&options, terminal);
    output.deliver(record, &args.budgets.limits, terminal)
}
