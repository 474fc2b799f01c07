//! The command line: the only code that prints or picks an exit code.

mod destination;
mod diff;
mod output;
mod report;
mod terminal;
mod weigh;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use terminal::Terminal;

/// Measures what isolation costs
#[derive(Parser)]
#[command(name = "isoprof", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Count the bytes, packages and executables of images, roots and pkg installs
    Weigh(weigh::Args),
    /// Show saved records, from one machine or several, side by side
    Report(report::Args),
    /// Show what changed between two records
    Diff(diff::Args),
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Complete = 0,
    Incomplete = 1,
    Usage = 2,
    OverBudget = 3,
}

/// Wrong usage that only shows once the arguments are parsed. Any other error exits 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let cli = Cli::parse();
    let terminal = Terminal::new();
    let outcome = match cli.command {
        Command::Weigh(args) => weigh::run(args, &terminal),
        Command::Report(args) => report::run(args, &terminal),
        Command::Diff(args) => diff::run(args, &terminal),
    };
    let exit = outcome.unwrap_or_else(|error| {
        terminal.complain(&format!("{error:#}"));
        if error.is::<Usage>() { Exit::Usage } else { Exit::Incomplete }
    });
    ExitCode::from(exit as u8)
}
