//! `isoprof serve`.

use std::num::NonZeroU16;
use std::path::PathBuf;

use super::exit::{Exit, Usage};
use super::fence::{ChoiceArgs, usage};
use super::output::{BudgetArgs, OutputArgs};
use super::terminal::Terminal;
use super::weigh::SourceArgs;
use crate::service::{self, Load, Mount};
use crate::{fence, weigh};

const EXAMPLES: &str = "\
Examples:
  # What do runc, Podman and gVisor cost this image's service?
  isoprof serve nginx:latest

  # A program of the host's, behind the network paths that rootless containers use.
  isoprof serve --fence pasta,slirp4netns -- python3 -m http.server {port} --bind {host}

  # Write an image of only what the service uses, and of the certificates.
  isoprof serve app.tar --fence control --slim app-slim --keep /etc/ssl

  # Fail a build whose service starts slowly or has grown.
  isoprof serve app.tar --fence runc --budget first-response=500ms --budget memory=50MB";

const FENCE_HELP: &str = "Fences and network paths, stacks such as podman+pasta, or all

Those of isoprof fence, and the network paths veth, nat, pasta and slirp4netns on Linux and epair on FreeBSD. By default \
namespaces, seccomp, runc+nat, podman+pasta and gvisor, or jail, jail+epair and capsicum, where they apply.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("fence", |arg| arg.help(FENCE_HELP.lines().next().unwrap_or_default()).long_help(FENCE_HELP)))]
#[command(mut_arg("time", |arg| arg.help("How long to measure, such as 30s or 2m [default: 60s, or 10s for each fence]")))]
#[command(mut_arg("baseline", |arg| arg.help("Time the fences against this one [default: the host, or the thinnest fence for a parcel]")))]
#[command(mut_arg("zfs", |arg| arg.help("Keep the parcel in a new child of DATASET or a clone of SNAPSHOT, and clone that for each instance")))]
#[command(mut_arg("command", |arg| arg.help("The service, or what to run in the parcel. {port} and {host} are where it is to listen")))]
pub(super) struct Args {
    /// An image, dir:PATH, rootfs:FILE or, on FreeBSD, pkg:NAME [default: the command, or a built-in server]
    parcel: Option<String>,
    #[command(flatten)]
    choice: ChoiceArgs,
    #[command(flatten)]
    service: ServiceArgs,
    /// Put this program, file or directory in the slim image too, with its libraries, and count it as needed
    #[arg(long, value_name = "PATH", requires = "parcel", help_heading = "The service and its load")]
    keep: Vec<String>,
    #[command(flatten, next_help_heading = "Fetching the parcel")]
    source: SourceArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    budgets: BudgetArgs,
}

/// The options that `serve` and `weigh-in --serve` share.
#[derive(clap::Args)]
#[command(next_help_heading = "The service and its load")]
#[group(id = "service")]
pub(super) struct ServiceArgs {
    /// The port on which the service listens [default: the image's only exposed one]
    #[arg(long, value_name = "N")]
    port: Option<NonZeroU16>,
    /// What to send [default: redis on port 6379, or else http:/]
    #[arg(long, value_name = "http[:PATH]|redis|connect")]
    load: Option<Load>,
    /// A shell command to time as a whole, in which {host} and {port} are the service's
    #[arg(long, value_name = "COMMAND")]
    load_command: Option<String>,
    /// Connections for throughput and for the tail [default: 16]
    #[arg(long, value_name = "N")]
    connections: Option<usize>,
    /// Requests a second for the tail [default: half of what the slower side sustains]
    #[arg(long, value_name = "N")]
    rate: Option<f64>,
    /// Open a new connection for each request
    #[arg(long)]
    no_keepalive: bool,
    /// Also start N instances at once, and show what the next one costs
    #[arg(long, value_name = "N")]
    instances: Option<usize>,
    /// Set a variable for the service. Its value is not recorded
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Show the parcel a file or directory of the host's, read-only unless :rw follows
    #[arg(long, value_name = "FROM:TO", value_parser = mount)]
    mount: Vec<Mount>,
    /// Write an OCI layout of what the service used, if that gives the same answers
    #[arg(long, value_name = "DIR")]
    slim: Option<PathBuf>,
}

impl ServiceArgs {
    pub(super) fn into_options(
        self,
        parcels: weigh::Options,
        fences: fence::Options,
    ) -> Result<service::Options, Usage> {
        let defaults = service::Options::default();
        let options = service::Options {
            parcels,
            fences,
            port: self.port,
            load: self.load,
            load_command: self.load_command,
            connections: self.connections.unwrap_or(defaults.connections),
            rate: self.rate,
            keepalive: !self.no_keepalive,
            instances: self.instances,
            environment: self.env,
            mounts: self.mount,
            slim: self.slim,
        };
        service::check(&options).map_err(usage)?;
        Ok(options)
    }
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let parcels = weigh::Options { keep: args.keep, ..args.source.into_options(Vec::from_iter(args.parcel)) };
    let options = args.service.into_options(parcels, args.choice.into_options())?;
    let inputs = inputs(&options);
    let output = if options.parcels.parcels.is_empty() {
        args.output.open_without_parcels(&inputs)?
    } else {
        args.output.open(&inputs)?
    };
    terminal.signals.catch()?;
    let record = service::measure(&options, terminal)?;
    output.deliver(record, &args.budgets.limits, terminal)
}

/// The files that the options name, those in the client's command included.
pub(super) fn inputs(options: &service::Options) -> Vec<PathBuf> {
    let of_the_client =
        fence::Options { prepare: options.load_command.clone().map(Into::into), ..fence::Options::default() };
    let mounted = options.mounts.iter().map(|mount| mount.from.clone()).collect();
    [
        weigh::inputs(&options.parcels),
        super::fence::inputs(&options.fences),
        super::fence::inputs(&of_the_client),
        mounted,
    ]
    .concat()
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let is_a_name = |name: &str| !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c == '*');
    let (name, value) = text.split_once('=').filter(|(name, _)| is_a_name(name)).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn mount(text: &str) -> Result<Mount, &'static str> {
    let (paths, writable) = match text.strip_suffix(":rw") {
        Some(paths) => (paths, true),
        None => (text.strip_suffix(":ro").unwrap_or(text), false),
    };
    let (from, to) = paths.rsplit_once(':').ok_or("write it as FROM:TO, such as ./site:/var/www")?;
    Ok(Mount { from: from.into(), to: to.into(), writable })
}
