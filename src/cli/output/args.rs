//! The options that shape a result, and those that gate it.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::delivery::Output;
use crate::Record;
use crate::cli::amounts;
use crate::cli::exit::Usage;
use crate::compare::Budget;
use crate::render::{FORMATS, Format};

/// The options of every command that writes a result.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(in crate::cli) struct OutputArgs {
    /// The output format [default: table]
    #[arg(long, ignore_case = true, value_parser = format_names())]
    format: Option<Format>,
    /// Write to FILE, in the format that its extension names
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every table in the terminal, as the other formats do
    #[arg(long)]
    details: bool,
}

/// The limits that gate a run.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(in crate::cli) struct BudgetArgs {
    /// Exit 3 past a limit: download=50MB, installed=200MB, packages=100, executables=300, overhead=5%,
    /// cold-start=50ms, or for a service latency=10%, cpu=10%, client=10%, p99=5ms, first-response=500ms or memory=50MB
    #[arg(long = "budget", value_name = "NAME=LIMIT", value_parser = amounts::budget)]
    pub limits: Vec<Budget>,
}

/// The link speed behind the modelled time to a first start.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(in crate::cli) struct BandwidthArgs {
    /// The link speed at which downloads are modelled, such as 1Gbit or 12.5MB/s [default: 100Mbit]
    #[arg(long, value_name = "SPEED", value_parser = amounts::bandwidth)]
    bandwidth: Option<NonZeroU64>,
}

fn format_names() -> impl TypedValueParser<Value = Format> {
    let names = FORMATS.iter().map(|format| PossibleValue::new(format.name).aliases(format.extensions.iter().copied()));
    PossibleValuesParser::new(names).try_map(|name| Format::named(&name).ok_or("no such format"))
}

fn format_of(path: &Path) -> Result<Format, Usage> {
    let Some(extension) = path.extension() else { return Ok(Format::default()) };
    extension.to_str().and_then(Format::named).ok_or_else(|| {
        let known: Vec<_> = FORMATS.iter().map(|format| format!(".{}", format.extensions[0])).collect();
        Usage(format!("cannot tell the format of {}: end it in {}, or give --format", path.display(), known.join(", ")))
    })
}

impl OutputArgs {
    /// Checks the destination, so that neither a long run nor one of its `inputs` is lost to a bad path.
    pub(in crate::cli) fn open(self, inputs: &[PathBuf]) -> anyhow::Result<Output> {
        let path = self.output.as_deref().unwrap_or(Path::new("-"));
        let format = match self.format {
            Some(format) => format,
            None => format_of(path)?,
        };
        Output::open(path, format, self.details, inputs)
    }
}

impl BandwidthArgs {
    pub(in crate::cli) fn apply(&self, record: &mut Record) {
        record.bandwidth_bps = self.bandwidth.or(record.bandwidth_bps);
    }
}
