//! Inside: the timed operations. A new probe is one file and one entry in `PROBES`.

mod call;
pub(super) mod command;
mod compute;
mod file;
#[cfg(target_os = "macos")]
mod mach_port;
mod page_fault;
mod peer;
mod round_trip;
mod spawn;
mod syscall;
pub mod timed;
pub mod workspace;

use timed::Prepared;
use workspace::Workspace;

// The probes that other code asks for by name.
pub const SYSCALL: &str = "syscall";
pub const IO: &str = "io";
pub const OPEN: &str = "open";
pub const PIPE: &str = "pipe";
pub const SPAWN: &str = "spawn";
pub const COMMAND: &str = crate::record::COMMAND_PROBE;
/// Only macOS has it, but every system knows its name.
pub const MACH_PORT: &str = "mach-port";

pub struct ProbeKind {
    pub name: &'static str,
    /// Runs inside the fence, untimed.
    pub prepare: fn(&mut Workspace) -> Prepared,
}

/// The probes of this system.
pub const PROBES: &[ProbeKind] = &[
    ProbeKind { name: "call", prepare: call::prepare },
    ProbeKind { name: "compute", prepare: compute::prepare },
    ProbeKind { name: "raw-syscall", prepare: syscall::prepare_raw },
    ProbeKind { name: SYSCALL, prepare: syscall::prepare },
    ProbeKind { name: IO, prepare: file::prepare_io },
    ProbeKind { name: OPEN, prepare: file::prepare_open },
    ProbeKind { name: "page-fault", prepare: page_fault::prepare },
    ProbeKind { name: PIPE, prepare: round_trip::prepare_pipe },
    ProbeKind { name: "unix-socket", prepare: round_trip::prepare_unix_socket },
    ProbeKind { name: "tcp", prepare: round_trip::prepare_tcp },
    ProbeKind { name: SPAWN, prepare: spawn::prepare },
    ProbeKind { name: COMMAND, prepare: command::prepare },
    #[cfg(target_os = "macos")]
    ProbeKind { name: MACH_PORT, prepare: mach_port::prepare },
];

pub fn named(name: &str) -> Option<&'static ProbeKind> {
    PROBES.iter().find(|kind| kind.name == name)
}
