//! One place to which a report goes, in one format.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::destination::Destination;
use super::precious;
use crate::cli::exit::Usage;
use crate::cli::signals::Signals;
use crate::record::{self, Record};
use crate::render::{Format, Report, Style};

/// A destination that is known to be writable.
pub(super) struct Target {
    pub destination: Destination,
    /// The destination as the user spelled it.
    pub name: String,
    pub format: Format,
}

impl Target {
    pub(super) fn open(path: &Path, format: Format, inputs: &[PathBuf]) -> Result<Self> {
        let is_stdout = path == Path::new("-");
        let name = if is_stdout { "standard output".to_owned() } else { path.display().to_string() };
        if !is_stdout && let Some(input) = precious::endangered_input(path, inputs) {
            let input = if input == Path::new("-") { Path::new("its standard input") } else { input };
            let message = format!("-o {name} would destroy what this run reads from {}", input.display());
            return Err(Usage(format!("{message}; name another file")).into());
        }
        let destination = Destination::check(path).with_context(|| format!("cannot write {name}"))?;
        Ok(Self { destination, name, format })
    }

    pub(super) fn is_stdout(&self) -> bool {
        matches!(self.destination, Destination::Stdout)
    }

    pub(super) fn holds_records(&self) -> bool {
        self.format.holds_records
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (&self.destination, &other.destination) {
            (Destination::File(one), Destination::File(other)) => real_path(one) == real_path(other),
            _ => self.is_stdout() && other.is_stdout(),
        }
    }

    pub(super) fn render(&self, report: &Report, style: Style) -> Result<String> {
        let text = self.format.write(report, style);
        ensure!(
            !self.format.holds_records || text.len() as u64 <= record::LARGEST_FILE,
            "the results are larger than the {} GiB that isoprof reads back; split the run, or write CSV",
            record::LARGEST_FILE >> 30
        );
        Ok(text)
    }

    pub(super) fn save(&self, text: &str, report: &Report, is_whole: bool, signals: &Signals) -> Result<()> {
        let loses_results = self.would_lose_results(report, is_whole);
        ensure!(!loses_results, "a run that is not whole does not replace earlier results");
        Ok(self.destination.write(text, signals)?)
    }

    fn would_lose_results(&self, report: &Report, is_whole: bool) -> bool {
        let Destination::File(path) = &self.destination else { return false };
        if !is_whole {
            return precious::is_better_than(path, report.records).unwrap_or(true);
        }
        // A saved record that failed may be rendered again and again, but must not take a good record's place.
        let shows_a_failed_record = report.diff.is_none() && !report.records.iter().all(Record::is_whole);
        shows_a_failed_record && precious::is_better_than(path, report.records).unwrap_or(false)
    }
}

/// The file need not exist, but its directory does.
fn real_path(file: &Path) -> PathBuf {
    let resolve = || Some(std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?.join(file.file_name()?));
    resolve().unwrap_or_else(|| file.to_owned())
}
