//! How an unpacked image starts.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result};

use super::user;
use crate::spec::Startup;
use crate::weigh::analyze::needed::ProcessConfig;
use crate::weigh::fs::tree::Tree;
use crate::weigh::io::confined::Confined;
use crate::weigh::io::{limits, path};

/// `dir` holds the files of `tree`.
pub(super) fn of(process: &ProcessConfig, tree: &Tree, dir: &Path) -> Result<Startup> {
    let disk = Confined::open(dir)?;
    let read = |name: &str| read_text(name, tree, &disk).with_context(|| format!("cannot read its {name}"));
    let user = user::resolve(process.user.as_deref().unwrap_or_default(), &read("/etc/passwd")?, &read("/etc/group")?)?;
    Ok(Startup {
        entrypoint: process.entrypoint.clone(),
        cmd: process.command.clone(),
        environment: process.environment.clone(),
        working_dir: format!("/{}", path::text(&path::clean(process.directory.as_bytes()))),
        user,
        tcp_ports: tcp_ports(&process.exposed_ports),
        stop_signal: process.stop_signal.clone(),
        volumes: process.volumes.clone(),
    })
}

/// Empty if there is no such file. The tree follows the symlinks, so that none is followed on disk.
fn read_text(name: &str, tree: &Tree, disk: &Confined) -> Result<String> {
    let Some(node) = tree.find(name.as_bytes())?.filter(|&node| tree.file_id(node).is_some()) else {
        return Ok(String::new());
    };
    let bytes = limits::ACCOUNTS.read_all(disk.open_file(&tree.path(node))?)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn tcp_ports(exposed: &[String]) -> Vec<u16> {
    let mut ranges: Vec<_> = exposed.iter().filter_map(|text| tcp_range(text)).collect();
    ranges.sort_by_key(|range| *range.start());
    let mut ports = BTreeSet::new();
    for range in ranges {
        // Ranges may overlap, and each port is visited about once.
        let first = ports.last().copied().unwrap_or(1).max(*range.start());
        ports.extend(first..=*range.end());
    }
    ports.into_iter().collect()
}

fn tcp_range(text: &str) -> Option<RangeInclusive<u16>> {
    let (ports, protocol) = text.trim().split_once('/').unwrap_or((text.trim(), "tcp"));
    let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
    protocol.eq_ignore_ascii_case("tcp").then_some(first.parse().ok()?..=last.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tcp_ports_count_and_each_once() {
        let exposed = ["443/TCP", "80", "53/udp", "80/tcp", "8000-8002/tcp", "8001-8003", "0/tcp", "70000", "http"];
        assert_eq!(tcp_ports(&exposed.map(String::from)), [80, 443, 8000, 8001, 8002, 8003]);
    }
}
