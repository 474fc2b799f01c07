//! `isoprof clean`.

use std::io::Write;

use super::{Exit, Terminal};
use crate::render::printable;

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
    // The work is done whether or not anyone reads of it.
    let _ = lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{}", printable(line)));
    Ok(exit)
}
