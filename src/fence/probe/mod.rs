//! The timed operations. A new probe is one file and one entry in `PORTABLE`.

mod call;
mod command;
mod compute;
mod file;
#[cfg(target_os = "macos")]
pub mod mach_port;
mod page_fault;
pub mod round_trip;
mod spawn;
mod syscall;
pub mod workspace;

use std::io;

use crate::fence::backend::os;
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::message::Usage;

pub const COMMAND: &str = "command";
/// Only macOS has it, but every system knows its name.
pub const MACH_PORT: &str = "mach-port";

pub type Prepared = io::Result<Box<dyn Probe>>;

pub struct ProbeKind {
    pub name: &'static str,
    /// Runs inside the fence, untimed.
    pub prepare: fn(&mut Workspace) -> Prepared,
}

const PORTABLE: &[ProbeKind] = &[
    ProbeKind { name: "call", prepare: call::prepare },
    ProbeKind { name: "compute", prepare: compute::prepare },
    ProbeKind { name: "raw-syscall", prepare: syscall::prepare_raw },
    ProbeKind { name: "syscall", prepare: syscall::prepare },
    ProbeKind { name: "io", prepare: file::prepare_io },
    ProbeKind { name: "open", prepare: file::prepare_open },
    ProbeKind { name: "page-fault", prepare: page_fault::prepare },
    ProbeKind { name: "pipe", prepare: round_trip::prepare_pipe },
    ProbeKind { name: "unix-socket", prepare: round_trip::prepare_unix_socket },
    ProbeKind { name: "tcp", prepare: round_trip::prepare_tcp },
    ProbeKind { name: "spawn", prepare: spawn::prepare },
    ProbeKind { name: COMMAND, prepare: command::prepare },
];

pub fn kinds() -> impl Iterator<Item = &'static ProbeKind> {
    PORTABLE.iter().chain(os::PROBES)
}

pub trait Probe {
    fn run(&mut self, operations: u64) -> io::Result<()>;

    /// Operations that share a cost. `run` gets a multiple of them, or a median of blocks could leave that cost out.
    fn cycle(&self) -> u64 {
        1
    }

    /// Runs before each block, untimed.
    fn settle(&mut self) {}

    /// What the last operation used, for a probe that runs another program.
    fn usage(&self) -> Option<Usage> {
        None
    }
}

/// A probe whose timed loop is compiled around `operation` and holds nothing else.
pub fn repeating(operation: impl FnMut() -> io::Result<()> + 'static) -> Prepared {
    struct Repeating<F>(F);

    impl<F: FnMut() -> io::Result<()>> Probe for Repeating<F> {
        fn run(&mut self, operations: u64) -> io::Result<()> {
            for _ in 0..operations {
                (self.0)()?;
            }
            Ok(())
        }
    }

    Ok(Box::new(Repeating(operation)))
}
