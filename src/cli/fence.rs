//! `isoprof fence`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::exit::{Exit, Usage};
use super::output::{BudgetArgs, OutputArgs};
use super::terminal::Terminal;
use crate::fence::{self, JailOptions};
use crate::record::Protocol;

const EXAMPLES: &str = "\
Examples:
  # Measure what this machine's default fences add to file access and system calls.
  isoprof fence

  # Time a command of your own under Podman, and find which mechanism carries the cost.
  isoprof fence --fence podman --explain -- tar -cf - .

  # Time a clean build under Podman against runc, in 20 samples.
  isoprof fence --baseline runc --fence podman --pairs 20 --prepare 'make clean' -- make";

const FENCE_HELP: &str = "Fences to measure, stacks such as namespaces+seccomp, or all";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    #[command(flatten)]
    fence: FenceArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    budgets: BudgetArgs,
}

/// The options that `fence` and `weigh-in` share.
#[derive(clap::Args)]
pub(super) struct FenceArgs {
    #[command(flatten)]
    choice: ChoiceArgs,
    /// Operations to time, or all [default: io,syscall,open]
    ///
    /// call, compute, raw-syscall, syscall, io, open, page-fault, pipe, unix-socket, tcp, spawn and, on macOS,
    /// mach-port.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    probe: Vec<String>,
    /// How to time. Only paired gives intervals
    #[arg(long, default_value = "paired", ignore_case = true, value_parser = protocol())]
    protocol: Protocol,
    /// Where isoprof is on the far side of a wrapper
    #[arg(long, value_name = "PATH")]
    worker: Option<PathBuf>,
    /// A shell command to run, untimed, before each run of your command
    #[arg(long, value_name = "COMMAND")]
    prepare: Option<OsString>,
    /// A file that each run of your command gets as its standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// minimal, service, vnet or thin [default: minimal]
    #[arg(long, value_name = "NAME", help_heading = "FreeBSD jails")]
    jail_profile: Option<String>,
    /// Measure a throwaway twin of a jail in this jail.conf
    #[arg(long, value_name = "FILE[:NAME]", help_heading = "FreeBSD jails")]
    jail_conf: Option<String>,
    /// Measure inside a running jail, and leave it as it was
    #[arg(long, value_name = "NAME", help_heading = "FreeBSD jails")]
    jail: Option<String>,
}

/// Those that `serve` has too.
#[derive(clap::Args)]
pub(super) struct ChoiceArgs {
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    #[arg(help = FENCE_HELP, long_help = format!("{FENCE_HELP}\n\n{}", fence::help_on_fences()))]
    fence: Vec<String>,
    /// A bound on the whole run, such as 10s or 2m [default: 30s, or what a larger choice needs]
    #[arg(long, value_parser = duration)]
    time: Option<Duration>,
    /// Take this many samples of each fence, however long they take, in place of --time
    #[arg(long, value_name = "N")]
    pairs: Option<usize>,
    /// Time the fences against this one, in place of the host
    #[arg(long, value_name = "FENCE")]
    baseline: Option<String>,
    /// An interval wholly within this distance of zero is "same"
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = percent)]
    margin: f64,
    /// Take each slow fence apart, and say which layer carries its cost
    #[arg(long)]
    explain: bool,
    /// Make a fence of a command prefix, such as 'box=firejail --quiet'
    #[arg(long, value_name = "NAME=COMMAND", value_parser = wrapper)]
    wrap: Vec<(String, Vec<String>)>,
    /// A Docker or Podman profile for the seccomp fence and container runtimes
    #[arg(long, value_name = "FILE", help_heading = "Linux fences")]
    seccomp_profile: Option<PathBuf>,
    /// A quota for the cgroup fence and container runtimes, in percent of one CPU, such as 50%
    #[arg(long, value_name = "PERCENT", value_parser = quota, help_heading = "Linux fences")]
    cpu_quota: Option<f64>,
    /// Root the jail in a new child of DATASET or a clone of SNAPSHOT, rolled back before every series
    #[arg(long, value_name = "DATASET[@SNAPSHOT]", help_heading = "FreeBSD jails")]
    zfs: Option<String>,
    /// A command of your own to time. It runs many times
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl ChoiceArgs {
    pub(super) fn into_options(self) -> fence::Options {
        fence::Options {
            fences: self.fence,
            time: self.time,
            pairs: self.pairs,
            baseline: self.baseline,
            margin_pct: self.margin,
            seccomp_profile: self.seccomp_profile,
            cpu_quota_pct: self.cpu_quota,
            explain: self.explain,
            wraps: self.wrap,
            command: self.command,
            jail: JailOptions { zfs: self.zfs, ..JailOptions::default() },
            ..fence::Options::default()
        }
    }
}

impl FenceArgs {
    pub(super) fn into_options(self) -> fence::Options {
        let chosen = self.choice.into_options();
        fence::Options {
            probes: self.probe,
            protocol: self.protocol,
            worker: self.worker,
            prepare: self.prepare,
            input: self.input,
            jail: JailOptions { profile: self.jail_profile, conf: self.jail_conf, running: self.jail, ..chosen.jail },
            ..chosen
        }
    }
}

pub(super) fn usage(error: fence::Error) -> Usage {
    Usage(error.to_string())
}

pub(super) fn run(args: Args, terminal: &Terminal) -> anyhow::Result<Exit> {
    let options = args.fence.into_options();
    fence::check(&options).map_err(usage)?;
    let output = args.output.open_without_parcels(&inputs(&options))?;
    terminal.signals.catch()?;
    let record = fence::measure(&options, terminal)?;
    output.deliver(record, &args.budgets.limits, terminal)
}

/// The files that the options name, those in a wrapper, the user's command or its preparation included.
pub(super) fn inputs(options: &fence::Options) -> Vec<PathBuf> {
    let mut inputs: Vec<PathBuf> = options.seccomp_profile.iter().chain(&options.worker).cloned().collect();
    inputs.extend(options.input.clone());
    if let Some(conf) = &options.jail.conf {
        inputs.push(conf.into());
        inputs.extend(conf.rsplit_once(':').map(|(file, _jail)| file.into()));
    }
    let wrapper_words = options.wraps.iter().flat_map(|(_, words)| words).map(OsString::from);
    let script = options.prepare.as_deref().unwrap_or_default().to_string_lossy();
    let preparation_words = shell_words::split(&script).unwrap_or_default().into_iter().map(OsString::from);
    for word in wrapper_words.chain(preparation_words).chain(options.command.iter().cloned()) {
        let option_value = word.to_str().and_then(|word| word.split_once('=')).map(|(_, value)| value.into());
        inputs.extend(option_value);
        inputs.extend(which::which(&word));
        inputs.push(word.into());
    }
    inputs.retain(|path| path.is_file());
    inputs
}

/// A bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.ok_or_else(|| "write a time such as 30s or 2m".to_owned())
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim();
    number.parse().map_err(|_| "write a percentage such as 2.5%".to_owned())
}

/// A bare 2 could be meant as 2% or, as Docker's --cpus takes it, as two CPUs.
fn quota(text: &str) -> Result<f64, String> {
    match percent(text) {
        Ok(quota) if text.trim().ends_with('%') => Ok(quota),
        _ => Err("write it in percent of one CPU, such as 50% for half of one or 200% for two".to_owned()),
    }
}

fn protocol() -> impl TypedValueParser<Value = Protocol> {
    let by_record_name = |name: String| serde_json::from_value(name.to_ascii_lowercase().into());
    PossibleValuesParser::new(["paired", "capbench", "lmbench"]).try_map(by_record_name)
}

fn wrapper(text: &str) -> Result<(String, Vec<String>), String> {
    let named = text.split_once('=').filter(|(name, _)| !name.trim().contains(char::is_whitespace));
    let (name, command) = named.ok_or("give the wrapper a name first, as in 'box=firejail --quiet'")?;
    let words = shell_words::split(command).map_err(|error| error.to_string())?;
    Ok((name.trim().to_owned(), words))
}
