//! `command`: the user's own, with no input and its output thrown away.

use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::timed::{Prepared, Probe};
use super::workspace::Workspace;
use crate::fence::wire::{Usage, quote};
use crate::sys::{affinity, process};

const QUOTED_BYTES: usize = 400;

struct Runner {
    command: Command,
    start_cpu: Option<usize>,
    shared: Arc<Shared>,
    usage: Option<Usage>,
}

/// What the runner shares with the thread that watches over it.
struct Shared {
    /// The process group of the running command, or zero.
    group: AtomicI32,
    errors: PipeReader,
    last_errors: Mutex<Vec<u8>>,
}

pub fn prepare(workspace: &mut Workspace) -> Prepared {
    let user = workspace.command.as_ref().ok_or_else(|| io::Error::other("no command was given"))?;
    if let Err(error) = user.cwd.metadata() {
        let advice = "run isoprof from a directory that both sides have, such as /";
        return Err(io::Error::other(format!("cannot reach the directory {}: {error}; {advice}", user.cwd.display())));
    }
    let mut command = Command::new(&user.argv[0]);
    if let Some(environment) = &user.environment {
        command.env_clear().envs(environment.iter().cloned());
    }
    let (errors, errors_in) = io::pipe()?;
    fcntl(&errors, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    command.args(&user.argv[1..]).current_dir(&user.cwd);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors_in);
    // With no terminal, a command that asks for a password fails instead of waiting for ever.
    // A hook also makes std fork. Started with vfork, the command would be charged with this worker's peak memory.
    // SAFETY: the hook makes one system call.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    let shared = Arc::new(Shared { group: AtomicI32::new(0), errors, last_errors: Mutex::default() });
    let watched = Arc::clone(&shared);
    std::thread::Builder::new().spawn(move || watched.watch())?;
    Ok(Box::new(Runner { command, start_cpu: user.start_cpu, shared, usage: None }))
}

impl Shared {
    /// Keeps the command's standard error flowing, and ends the command if isoprof goes away.
    fn watch(&self) {
        let stdin = io::stdin();
        loop {
            let mut pipes =
                [PollFd::new(stdin.as_fd(), PollFlags::POLLHUP), PollFd::new(self.errors.as_fd(), PollFlags::POLLIN)];
            if poll(&mut pipes, PollTimeout::NONE).is_err() {
                continue;
            }
            if pipes[0].any() == Some(true) {
                // Again and again, since a command may be starting at this moment. The worker's exit ends this.
                self.end_command();
                std::thread::sleep(Duration::from_millis(5));
            } else if self.read_errors().is_none() {
                return;
            }
        }
    }

    fn end_command(&self) {
        let group = self.group.swap(0, Ordering::Relaxed);
        if group != 0 {
            // The group is usually empty by now.
            let _ = killpg(Pid::from_raw(group), Signal::SIGKILL);
        }
    }

    /// The end of what the command has written, or `None` once the probe has been dropped.
    fn read_errors(&self) -> Option<String> {
        let mut last = self.last_errors.lock().ok()?;
        let mut buffer = [0; 65536];
        match (&self.errors).read(&mut buffer) {
            Ok(0) => return None,
            Ok(read) => last.extend(&buffer[..read]),
            Err(_) => {}
        }
        let excess = last.len().saturating_sub(QUOTED_BYTES);
        last.drain(..excess);
        Some(quote(&last))
    }
}

impl Probe for Runner {
    fn run(&mut self, operations: u64) -> io::Result<()> {
        for _ in 0..operations {
            let began = Instant::now();
            let pid = self.command.spawn().map_err(|error| self.name_the_program(error))?.id() as i32;
            self.shared.group.store(pid, Ordering::Relaxed);
            let (status, usage) = wait(pid)?;
            let first_run = self.usage.map_or_else(|| began.elapsed(), |earlier| earlier.first_run);
            // What it left running would compete with the next run.
            self.shared.end_command();
            if !status.success() {
                return Err(self.failure(status));
            }
            self.usage = Some(Usage { first_run, ..usage });
        }
        Ok(())
    }

    /// Left alone, the two workers settle on different CPUs, and the gap between those would pass for the fence's.
    fn settle(&mut self) {
        if let Some(cpu) = self.start_cpu {
            // A fence that refuses the move only widens the interval.
            let _ = affinity::visit(cpu);
        }
    }

    fn usage(&self) -> Option<Usage> {
        self.usage
    }
}

impl Runner {
    fn failure(&self, status: ExitStatus) -> io::Error {
        let last_words = self.shared.read_errors().unwrap_or_default();
        let separator = if last_words.is_empty() { "" } else { ": " };
        io::Error::other(format!("the command failed ({status}){separator}{last_words}"))
    }

    fn name_the_program(&self, error: io::Error) -> io::Error {
        let program = self.command.get_program().display().to_string();
        let path = self.command.get_current_dir().unwrap_or(".".as_ref()).join(&program);
        let is_no_program = path.metadata().is_ok_and(|file| file.is_dir() || file.mode() & 0o111 == 0);
        io::Error::other(match error.kind() {
            ErrorKind::NotFound if program.contains(' ') => {
                format!("cannot find {program}; give its words apart, or use sh -c")
            }
            ErrorKind::NotFound if program.contains('=') => format!("cannot find {program}; put env before it"),
            ErrorKind::NotFound => format!("cannot find {program}, or its interpreter"),
            ErrorKind::PermissionDenied if is_no_program => format!("{program} is not an executable file"),
            // A fence's refusal is known by its number.
            _ => return error,
        })
    }
}

fn wait(pid: i32) -> io::Result<(ExitStatus, Usage)> {
    let mut status = 0;
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::uninit();
    // SAFETY: both pointers are to writable values of the right types, and a successful call fills them.
    let usage = unsafe {
        nix::errno::Errno::result(libc::wait4(pid, &mut status, 0, usage.as_mut_ptr()))?;
        usage.assume_init()
    };
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let cpu = duration(usage.ru_utime) + duration(usage.ru_stime);
    let peak_bytes = usage.ru_maxrss as u64 * process::MAX_RSS_UNIT;
    Ok((ExitStatus::from_raw(status), Usage { cpu, peak_bytes, ..Usage::default() }))
}
