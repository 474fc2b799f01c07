//! The process that traces. It is apart from its parent, which waits for children of its own and would take its stops.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use libc::{SIGSTOP, SIGTRAP, SIGTSTP, SIGTTIN, SIGTTOU, c_int};
use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{ForkResult, fork};

use super::observer::Observer;
use super::tracee::Tracee;
use super::{calls, filter};
use crate::sys::process::die_with_parent;
use crate::sys::trace::touches::{Lost, Touches};

/// The signal of a stop at the end of a call.
const END_OF_A_CALL: c_int = SIGTRAP | 0x80;

/// The parent's and the tracee's side of a tracer.
pub struct Tracer {
    pub pid: i32,
    /// It takes the id of the process to trace, and answers with an error number or zero.
    socket: UnixStream,
}

impl Tracer {
    /// The tracer writes `file` and ends once all that it traced has ended.
    ///
    /// # Safety
    ///
    /// The calling process has one thread.
    pub unsafe fn start(file: &Path) -> io::Result<Self> {
        let (socket, far_end) = UnixStream::pair()?;
        // SAFETY: the caller has one thread.
        let ForkResult::Parent { child } = unsafe { fork() }? else {
            drop(socket);
            let outcome = trace(far_end, file);
            // SAFETY: it ends this copy without running anything that belongs to the original.
            unsafe { libc::_exit(outcome.is_err().into()) }
        };
        Ok(Self { pid: child.as_raw(), socket })
    }

    /// In the parent: names the child that is to be traced.
    pub fn assign(&self, child: i32) -> io::Result<()> {
        (&self.socket).write_all(&child.to_ne_bytes())
    }

    /// In that child, once it has its root and while it still has its capabilities: has all that follows traced.
    pub fn submit(&self) -> io::Result<()> {
        let abis = calls::abis();
        if abis.is_empty() {
            return Err(io::Error::other("isoprof does not know this processor's system calls"));
        }
        match receive(&self.socket)? {
            0 => filter::install(&abis),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }

    /// In that child, after a change of user, which hides its memory from a tracer without root until it executes.
    pub fn stay_in_sight(&self) -> io::Result<()> {
        Ok(prctl::set_dumpable(true)?)
    }
}

/// What a tracer has written.
pub fn read(file: &Path) -> Result<Touches, Lost> {
    let trace = fs::read(file).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
    trace.unwrap_or_else(|| Err(Lost::new("the tracer did not finish")))
}

fn receive(mut socket: &UnixStream) -> io::Result<i32> {
    let mut bytes = [0; size_of::<i32>()];
    socket.read_exact(&mut bytes)?;
    Ok(i32::from_ne_bytes(bytes))
}

fn trace(mut socket: UnixStream, file: &Path) -> io::Result<()> {
    die_with_parent(true)?;
    for inherited in [Signal::SIGCHLD, Signal::SIGTERM] {
        // SAFETY: no handler is installed. The parent's would wake the parent.
        unsafe { signal(inherited, SigHandler::SigDfl) }?;
    }
    let seized = Tracee(receive(&socket)?).seize();
    socket.write_all(&seized.err().map_or(0, |errno| errno as i32).to_ne_bytes())?;
    seized?;
    let trace = attend_to_all()?;
    fs::write(file, postcard::to_stdvec(&trace).map_err(io::Error::other)?)
}

fn attend_to_all() -> io::Result<Result<Touches, Lost>> {
    let mut observer = Observer::new(calls::abis());
    let mut at_stake = HashMap::new();
    loop {
        let mut status = 0;
        // SAFETY: the pointer is to a writable integer.
        match Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::__WALL) }) {
            Ok(thread) if libc::WIFSTOPPED(status) => {
                // It fails only for a thread that has just been killed.
                let _ = attend(Tracee(thread), status, &mut observer, &mut at_stake);
            }
            Ok(_) | Err(Errno::EINTR) => {}
            Err(Errno::ECHILD) => return Ok(observer.finish()),
            Err(errno) => return Err(errno.into()),
        }
    }
}

/// `at_stake` holds what is lost if the call that a thread is in succeeds.
fn attend(
    tracee: Tracee,
    status: c_int,
    observer: &mut Observer,
    at_stake: &mut HashMap<Tracee, Lost>,
) -> nix::Result<()> {
    match (status >> 16, libc::WSTOPSIG(status)) {
        (libc::PTRACE_EVENT_SECCOMP, _) => {
            if let Some(lost) = observer.before_a_call(tracee) {
                at_stake.insert(tracee, lost);
                return tracee.finish_the_call();
            }
        }
        (0, END_OF_A_CALL) => {
            if let Some(lost) = at_stake.remove(&tracee)
                && !tracee.call().is_ok_and(|call| call.has_failed())
            {
                observer.lose(lost);
            }
        }
        (libc::PTRACE_EVENT_EXEC, _) => observer.after_an_exec(tracee),
        (libc::PTRACE_EVENT_STOP, SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU) => return tracee.leave_stopped(),
        (0, signal) => return tracee.resume(signal),
        _ => {}
    }
    tracee.resume(0)
}
