//! The list that Azure Linux's distroless images have in place of a database: a package a line, without its files.

use anyhow::{Result, bail};

use crate::weigh::analyze::packages::installed::Installed;
use crate::weigh::analyze::packages::memory_budget::MemoryBudget;
use crate::weigh::analyze::packages::text;

pub(crate) const PLACE: &str = "/var/lib/rpmmanifest/container-manifest-2";

pub(super) fn parse(manifest: &[u8], memory: &mut MemoryBudget) -> Result<Vec<Installed>> {
    let mut packages = Vec::new();
    for (number, line) in text::numbered_lines(manifest, memory.watch).filter(|(_, line)| !line.trim_ascii().is_empty())
    {
        let fields: Vec<_> = line.splitn(10, |&byte| byte == b'\t').collect();
        let [name, version, _, _, _, _, _, arch, epoch, _] = fields[..] else {
            bail!("line {number} does not have ten fields");
        };
        let version = if matches!(epoch, b"0" | b"(none)") { version.to_vec() } else { [epoch, version].join(&b':') };
        packages.push(memory.package(name, &version, arch)?);
    }
    Ok(packages)
}
