//! The command line: the only code that prints or picks an exit code.

mod amounts;
mod clean;
mod command_line;
mod diff;
mod exit;
mod fence;
mod host;
mod manual;
mod misplaced;
mod operand;
mod output;
mod report;
mod saved;
mod serve;
mod signals;
mod terminal;
mod weigh;
mod weigh_in;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use exit::{Exit, Usage};
use terminal::Terminal;

const EXIT_CODES: &str = "Exits 0 when everything asked for was measured, 1 when something could not be, \
                          2 on wrong usage and 3 over a budget.";

/// Measures what isolation costs
#[derive(Parser)]
#[command(name = "isoprof", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Time the same work on the host and inside jails, sandboxes and containers
    Fence(Box<fence::Args>),
    /// Run an image, a package or a command under each fence, and put load on it
    Serve(Box<serve::Args>),
    /// Count the bytes, packages and executables of images, roots and installs by pkg, apt or apk
    Weigh(Box<weigh::Args>),
    /// Time fences and weigh parcels, and set the cost of a fence against the size of a parcel
    WeighIn(Box<weigh_in::Args>),
    /// Show saved records, from one machine or several, side by side
    Report(report::Args),
    /// Show what changed between two records or two parcels, and why
    Diff(Box<diff::Args>),
    /// Show this machine, its mitigations, and which fences it can raise
    Host(host::Args),
    /// Remove what a killed run left behind
    #[command(after_help = clean::EXAMPLES)]
    Clean,
    /// Print a completion script for a shell
    #[command(after_help = manual::COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = manual::MAN_EXAMPLES)]
    Man,
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    let parsed = Cli::try_parse_from(&words);
    let cli = parsed.unwrap_or_else(|error| misplaced::with_advice(error, &words, Cli::command()).exit());
    let terminal = Terminal::new();
    let outcome = match cli.command {
        Command::Fence(args) => fence::run(*args, &terminal),
        Command::Serve(args) => serve::run(*args, &terminal),
        Command::Weigh(args) => weigh::run(*args, &terminal),
        Command::WeighIn(args) => weigh_in::run(*args, &terminal),
        Command::Report(args) => report::run(args, &terminal),
        Command::Diff(args) => diff::run(*args, &terminal),
        Command::Host(args) => host::run(args, &terminal),
        Command::Clean => clean::run(&terminal),
        Command::Completions { shell } => manual::completions(shell, Cli::command()),
        Command::Man => manual::man(Cli::command()),
    };
    let exit = outcome.unwrap_or_else(|error| {
        terminal.complain(&format!("{error:#}"));
        if error.is::<Usage>() { Exit::Usage } else { Exit::Incomplete }
    });
    ExitCode::from(exit as u8)
}
