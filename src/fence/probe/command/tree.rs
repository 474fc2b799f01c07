//! One run of a command, with every process that it starts. None of them outlives the run.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::os::Reaper;
use crate::fence::wire::TIME_TO_TIDY;
use crate::sys::process;

/// What outlasts the command may be about to finish, as the `gzip` in `> >(gzip >log)` is.
const TIME_TO_FINISH: Duration = Duration::from_millis(100);
/// A process that outlasts SIGKILL by this long is out of the worker's reach.
const TIME_TO_DIE: Duration = Duration::from_secs(1);
const CHECK: Duration = Duration::from_millis(2);

pub struct Tree {
    /// `None` where orphans cannot be adopted. Only the command's process group is known then.
    reaper: Option<Reaper>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The process group of the running command.
    group: Option<Pid>,
    asked_to_end: Option<Instant>,
    /// isoprof has gone, or has stopped waiting, so nothing more may start.
    is_abandoned: bool,
}

pub struct Finished {
    pub status: ExitStatus,
    /// Until the command itself exited.
    pub wall: Duration,
    /// Of the command and its orphans.
    pub cpu: Duration,
    pub peak_bytes: u64,
    /// Some of its processes had to be ended.
    pub left_processes: bool,
}

/// One child that has been waited for, with those that it waited for itself.
struct Collected {
    pid: Pid,
    status: ExitStatus,
    cpu: Duration,
    peak_bytes: u64,
}

impl Finished {
    fn count(&mut self, child: &Collected) {
        self.cpu += child.cpu;
        self.peak_bytes = self.peak_bytes.max(child.peak_bytes);
    }
}

impl Tree {
    pub fn new() -> Self {
        Self { reaper: Reaper::acquire(), state: Mutex::default() }
    }

    /// `command` must make a process group of its own.
    pub fn run(&self, command: &mut Command) -> io::Result<Finished> {
        if self.state().is_abandoned {
            return Err(io::Error::other("the run was interrupted"));
        }
        let began = Instant::now();
        let pid = Pid::from_raw(command.spawn()?.id() as i32);
        self.state().group = Some(pid);
        let mut finished = wait_for(pid)?;
        finished.wall = began.elapsed();
        self.end_the_rest(pid, &mut finished);
        Ok(finished)
    }

    /// Ends the running command, if it is called again and again.
    pub fn abandon(&self) {
        self.state().is_abandoned = true;
        self.press();
    }

    /// What stayed would compete with the next run.
    fn end_the_rest(&self, group: Pid, finished: &mut Finished) {
        let exited = Instant::now();
        while self.has_processes(group, finished) && exited.elapsed() < TIME_TO_FINISH + TIME_TO_TIDY + TIME_TO_DIE {
            if exited.elapsed() >= TIME_TO_FINISH {
                finished.left_processes = true;
                self.press();
            }
            std::thread::sleep(CHECK);
        }
        collect_the_dead(finished);
        let mut state = self.state();
        state.group = None;
        state.asked_to_end = None;
    }

    fn has_processes(&self, group: Pid, finished: &mut Finished) -> bool {
        let has_children = collect_the_dead(finished);
        match &self.reaper {
            Some(reaper) => has_children && reaper.has_descendants(),
            None => killpg(group, None).is_ok(),
        }
    }

    /// Asks once, since many programs take a second request as an order not to tidy up. Kills when their time is up.
    fn press(&self) {
        let mut state = self.state();
        let Some(group) = state.group else { return };
        match state.asked_to_end {
            None => {
                state.asked_to_end = Some(Instant::now());
                self.signal(group, Signal::SIGTERM);
                self.signal(group, Signal::SIGCONT);
            }
            Some(asked) if asked.elapsed() >= TIME_TO_TIDY => self.signal(group, Signal::SIGKILL),
            Some(_) => {}
        }
    }

    fn signal(&self, group: Pid, signal: Signal) {
        match &self.reaper {
            Some(reaper) => reaper.signal(group, signal),
            // The group may be empty by now.
            None => drop(killpg(group, signal)),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Collects orphans meanwhile, as init would. A script may be waiting for one of them to vanish.
fn wait_for(command: Pid) -> io::Result<Finished> {
    let mut finished = Finished {
        status: ExitStatus::default(),
        wall: Duration::ZERO,
        cpu: Duration::ZERO,
        peak_bytes: 0,
        left_processes: false,
    };
    loop {
        match collect(0) {
            Ok(Some(child)) => {
                finished.count(&child);
                if child.pid == command {
                    return Ok(Finished { status: child.status, ..finished });
                }
            }
            Ok(None) | Err(Errno::EINTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}

/// Returns whether any child is still alive.
fn collect_the_dead(finished: &mut Finished) -> bool {
    loop {
        match collect(libc::WNOHANG) {
            Ok(Some(child)) => finished.count(&child),
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Waits for any child. `None` means that none has exited yet.
fn collect(options: i32) -> nix::Result<Option<Collected>> {
    let mut status = 0;
    // SAFETY: the structure holds only integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to writable values of the right types.
    let pid = Errno::result(unsafe { libc::wait4(-1, &mut status, options, &mut usage) })?;
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Ok((pid != 0).then(|| Collected {
        pid: Pid::from_raw(pid),
        status: ExitStatus::from_raw(status),
        cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as u64 * process::MAX_RSS_UNIT,
    }))
}
