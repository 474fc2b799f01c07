//! The options that shape a result, and those that gate it.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::delivery::Output;
use super::target::Target;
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
    /// Write to FILE, in the format that its extension names; repeat it for several
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// Head the report with this text
    #[arg(long, value_name = "TEXT", value_parser = text)]
    title: Option<String>,
    /// Name the record, for a report of several; with saved records, repeat it to name each in turn
    #[arg(long, value_name = "TEXT", value_parser = text)]
    label: Vec<String>,
    /// Show every table in the terminal, as the other formats do
    #[arg(long)]
    details: bool,
}

/// The limits that gate a run.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(in crate::cli) struct BudgetArgs {
    /// Exit 3 past a limit: download=50MB, installed=200MB, packages=100, executables=300, hidden=1MB,
    /// overhead=5%, cold-start=50ms, or for a service latency=10%, cpu=10%, client=10%, p99=5ms, first-response=500ms or memory=50MB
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

fn text(typed: &str) -> Result<String, &'static str> {
    let text = typed.trim_start_matches('\u{feff}').trim();
    if text.is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

fn format_of(path: &Path) -> Result<Format, Usage> {
    let Some(extension) = path.extension() else { return Ok(Format::default()) };
    let inner = path.file_stem().and_then(|stem| Path::new(stem).extension());
    let by_both = inner.and_then(|inner| Format::named(&format!("{}.{}", inner.display(), extension.display())));
    by_both.or(extension.to_str().and_then(Format::named)).ok_or_else(|| {
        let known: Vec<_> = FORMATS.iter().map(|format| format!(".{}", format.extensions[0])).collect();
        Usage(format!("cannot tell the format of {}: end it in {}, or give --format", path.display(), known.join(", ")))
    })
}

impl OutputArgs {
    /// For a run that makes one record.
    pub(in crate::cli) fn open(self, inputs: &[PathBuf]) -> anyhow::Result<Output> {
        if self.label.len() > 1 {
            return Err(Usage("this run makes one record, so it takes one --label".into()).into());
        }
        self.open_for_saved(inputs)
    }

    /// For a run that weighs nothing.
    pub(in crate::cli) fn open_without_parcels(self, inputs: &[PathBuf]) -> anyhow::Result<Output> {
        let output = self.open(inputs)?;
        match output.targets.iter().find(|target| target.format.needs_parcels()) {
            Some(target) => {
                Err(Usage(format!("{} lists packages, and this run weighs no parcel", target.format.name)).into())
            }
            None => Ok(output),
        }
    }

    /// Checks each destination, so that neither a long run nor one of its `inputs` is lost to a bad path.
    pub(in crate::cli) fn open_for_saved(self, inputs: &[PathBuf]) -> anyhow::Result<Output> {
        let paths = if self.output.is_empty() { &[PathBuf::from("-")][..] } else { &self.output };
        let mut targets: Vec<Target> = Vec::new();
        for path in paths {
            let format = match self.format {
                // Among several files, `--format` is for those whose names tell none.
                Some(format) if paths.len() == 1 || path.extension().is_none() => format,
                Some(format) => format_of(path).unwrap_or(format),
                None => format_of(path)?,
            };
            let target = Target::open(path, format, inputs)?;
            if targets.iter().any(|earlier| earlier.is_same(&target)) {
                return Err(Usage(format!("-o names {} twice", target.name)).into());
            }
            targets.push(target);
        }
        Ok(Output { targets, details: self.details, title: self.title, labels: self.label })
    }
}

impl BandwidthArgs {
    pub(in crate::cli) fn apply(&self, record: &mut Record) {
        record.bandwidth_bps = self.bandwidth.or(record.bandwidth_bps);
    }
}
