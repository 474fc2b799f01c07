//! The processes on this machine, and the memory that they hold.

use anyhow::{Context, Result};

use super::tool;
use crate::record::Bytes;

pub(crate) struct Process {
    pub pid: u32,
    pub parent: u32,
    pub jid: i32,
    pub resident: Bytes,
}

pub(crate) fn processes() -> Result<Vec<Process>> {
    let listing = tool::ask(tool::command("/bin/ps").args(["-ax", "-opid=", "-oppid=", "-ojid=", "-orss="]))?;
    listing.lines().map(|line| parse(line).with_context(|| format!("cannot read this line of ps: {line}"))).collect()
}

fn parse(line: &str) -> Option<Process> {
    let [pid, parent, jid, kibibytes] = line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
    let resident = Bytes(kibibytes.parse::<u64>().ok()? * 1024);
    Some(Process { pid: pid.parse().ok()?, parent: parent.parse().ok()?, jid: jid.parse().ok()?, resident })
}
