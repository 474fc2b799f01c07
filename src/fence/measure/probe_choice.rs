//! From the names that a user typed to the probes of a run.

use super::names::{self, ALL};
use crate::fence::options::Options;
use crate::fence::probe::{self, PROBES};
use crate::record::Protocol;

pub const DEFAULT_PROBES: [&str; 3] = [probe::IO, probe::SYSCALL, probe::OPEN];

/// Each probe once, by its own name.
pub fn choose(options: &Options) -> Result<Vec<&'static str>, String> {
    let has_command = !options.command.is_empty();
    let named = named(&options.probes)?;
    let mut wanted = match (options.protocol, named.as_slice()) {
        (Protocol::Capbench, [] | [probe::IO]) => vec![probe::IO],
        (Protocol::Capbench, _) => return Err("capbench is a protocol for the io probe alone".to_owned()),
        (Protocol::Lmbench, []) => vec![probe::SYSCALL, probe::PIPE],
        (_, []) if !has_command => DEFAULT_PROBES.to_vec(),
        _ => named,
    };
    if has_command {
        wanted.push(probe::COMMAND);
    } else if wanted.contains(&probe::COMMAND) {
        return Err("the command probe needs a command after --".to_owned());
    }
    let mut chosen = Vec::new();
    for probe in wanted {
        if !chosen.contains(&probe) {
            chosen.push(probe);
        }
    }
    Ok(chosen)
}

fn named(typed: &[String]) -> Result<Vec<&'static str>, String> {
    let known: Vec<_> = PROBES.iter().map(|kind| kind.name).collect();
    let mut named = Vec::new();
    for word in names::trimmed(typed) {
        if word.eq_ignore_ascii_case(ALL) {
            named.extend(known.iter().filter(|name| **name != probe::COMMAND));
            continue;
        }
        let spelled = word.to_ascii_lowercase().replace('_', "-");
        match known.iter().chain([&probe::MACH_PORT]).find(|name| **name == spelled) {
            Some(name) => named.push(*name),
            None => return Err(names::unknown("probe", word, &known)),
        }
    }
    Ok(named)
}
