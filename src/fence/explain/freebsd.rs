//! What `--explain` looks for inside a fence, and what a user can do about each.

use super::mechanism::{Alone, Mechanism};
use crate::fence::backend::table::FenceId;
use crate::fence::measure::inspect::Inspection;
use crate::fence::options::{JailOptions, Options};
use crate::fence::wire::Fact;

/// A jail raised alone is one of the minimal profile, on the same file system.
pub fn options_like(_: &Inspection, options: Options) -> Options {
    let jail = JailOptions { zfs: options.jail.zfs.clone(), ..JailOptions::default() };
    Options { jail, ..options }
}

/// Whether a switch is on inside, and not on the host.
fn is_on(seen: &Inspection, fact: Fact) -> bool {
    seen.added_value(&fact) == Some(Fact::ON)
}

pub const MECHANISMS: &[Mechanism] = &[
    Mechanism {
        name: "jail",
        is_in_force: |stack, seen| stack.holds(FenceId::Jail) || is_on(seen, Fact::Jailed),
        alone: Alone::As(FenceId::Jail),
        change: "run the program on the host",
        price: "it then sees all of the host's files, processes and addresses",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "nullfs",
        is_in_force: |_, seen| seen.hidden.on_nullfs || seen.added_value(&Fact::FileSystem) == Some("nullfs"),
        alone: Alone::As(FenceId::Nullfs),
        change: "give the jail a dataset of its own for its busy files, in place of a nullfs mount",
        price: "none in safety; those files are no longer shared",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "vnet",
        is_in_force: |_, seen| is_on(seen, Fact::Vnet),
        alone: Alone::Impossible("a network stack cannot be raised apart from its jail"),
        change: "give the jail addresses on the host's stack",
        price: "it loses its own loopback, routes and firewall",
        ..Mechanism::USUAL
    },
    Mechanism {
        name: "capsicum",
        is_in_force: |_, seen| is_on(seen, Fact::CapabilityMode),
        alone: Alone::As(FenceId::Capsicum),
        change: "do not enter capability mode",
        price: "a fault in the program can then open any file or socket that its user can",
        ..Mechanism::USUAL
    },
];
