//! What `--explain` looks for inside a slow fence.

use crate::fence::backend::os::{capsicum, jail, nullfs};
use crate::fence::explain::Mechanism;
use crate::fence::measure::inspect::Inspection;
use crate::fence::options::JailOptions;

pub const MECHANISMS: &[Mechanism] = &[
    Mechanism {
        name: "jail",
        seen: |stack, inspection, options| {
            // Alone means the minimal profile, on the same file system.
            options.jail = JailOptions { zfs: options.jail.zfs.take(), ..JailOptions::default() };
            stack.holds("jail") || is(inspection, "jailed", "yes")
        },
        alone: Ok(&jail::BACKEND),
        change: "run the program on the host",
        price: "it then sees all of the host's files, processes and addresses",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "nullfs",
        // Capability mode hides the file system's type.
        seen: |_, inspection, _| {
            is(inspection, "file system", "nullfs")
                || inspection.shape.settings.get("profile").is_some_and(|name| name.eq_ignore_ascii_case("thin"))
        },
        alone: Ok(&nullfs::BACKEND),
        change: "give the jail a dataset of its own for its busy files, in place of a nullfs mount",
        price: "none in safety; those files are no longer shared",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "vnet",
        seen: |_, inspection, _| is(inspection, "vnet", "yes"),
        alone: Err("a network stack cannot be raised apart from its jail"),
        change: "give the jail addresses on the host's stack",
        price: "it loses its own loopback, routes and firewall",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "capsicum",
        seen: |_, inspection, _| is(inspection, "capability mode", "yes"),
        alone: Ok(&capsicum::BACKEND),
        change: "do not enter capability mode",
        price: "a fault in the program can then open any file or socket that its user can",
        ..Mechanism::USUAL
    },
];

/// Whether a fact has `value` inside, and not on the host.
fn is(inspection: &Inspection, fact: &str, value: &str) -> bool {
    inspection.shape.differences.iter().any(|seen| seen.what == fact && seen.inside.as_deref() == Some(value))
}
