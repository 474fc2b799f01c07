//! `isoprof clean`.

use std::io::Write;

use super::exit::Exit;
use super::terminal::Terminal;
use crate::render::printable;

pub(super) const EXAMPLES: &str = "Examples:
  # Remove what your killed runs left.
  isoprof clean

  # A run that had its own TMPDIR is found only with the same one.
  TMPDIR=/var/tmp isoprof clean";

pub(super) fn run(terminal: &Terminal) -> anyhow::Result<Exit> {
    let runs = crate::fence::clean()?;
    let mut lines = Vec::new();
    let mut exit = Exit::Complete;
    if runs.is_empty() {
        lines
            .push(format!("no killed run of this user's left anything in {}", crate::sys::scratch::parent().display()));
    }
    for run in runs {
        match run {
            Ok(removed) => lines.extend(removed.iter().map(|thing| format!("removed {thing}"))),
            Err(error) => {
                terminal.complain(&format!("{error:#}"));
                exit = Exit::Incomplete;
            }
        }
    }
    for line in lines {
        // The work is done whether or not anyone reads of it.
        let _ = writeln!(std::io::stdout(), "{}", printable(&line));
    }
    Ok(exit)
}
