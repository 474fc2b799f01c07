//! The processes on this machine, and the memory that they hold.

use anyhow::{Context, Result};

use super::tool;
use crate::Watch;
use crate::record::Bytes;

pub(crate) struct Process {
    pub pid: u32,
    pub parent: u32,
    pub jid: i32,
    pub resident: Bytes,
}

pub(crate) fn processes(watch: &dyn Watch) -> Result<Vec<Process>> {
    let mut ps = tool::command("/bin/ps");
    ps.args(["-ax", "-opid=", "-oppid=", "-ojid=", "-orss="]);
    let listing = tool::ask(&mut ps, tool::until_stopped(watch))?;
    listing.lines().map(|line| parse(line).with_context(|| format!("cannot read this line of ps: {line}"))).collect()
}

fn parse(line: &str) -> Option<Process> {
    let columns: Vec<_> = line.split_whitespace().collect();
    let [pid, parent, jid, kibibytes] = columns[..] else { return None };
    let resident = Bytes(kibibytes.parse::<u64>().ok()? * 1024);
    Some(Process { pid: pid.parse().ok()?, parent: parent.parse().ok()?, jid: jid.parse().ok()?, resident })
}
