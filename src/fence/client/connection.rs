//! isoprof's end of the pipes to one worker.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

use super::fault::{Exit, Fault};
use crate::Watch;
use crate::fence::backend::context::Context;
use crate::fence::backend::launch::Launch;
use crate::fence::wire::{GREETING, QUOTED_BYTES, Reply, Request, TIME_TO_TIDY, VERSION, quote};
use crate::sys::wait::{GRACE_TO_FINISH, STOP_CHECK, Wait};
use crate::sys::{exit, process};

/// The most that may arrive before a greeting, or in one reply.
const OUTPUT_LIMIT: usize = 256 * 1024;
/// A longer gap between two looks means that isoprof itself was suspended, which is no silence of the worker's.
const LONGEST_LOOK: Duration = Duration::from_secs(1);
/// How long after its output closes a process may take to exit. Its status tells a crash from a refusal.
const LONGEST_EXIT: Duration = Duration::from_secs(2);
/// Just long enough for a worker to see that its input has closed.
const GRACE_WHEN_BROKEN: Duration = Duration::from_millis(100);

pub struct Connection<'a> {
    watch: &'a dyn Watch,
    child: Child,
    /// How long the child may take to leave by itself.
    grace: Duration,
    /// How much longer it may take while it has the user's command to end.
    time_to_tidy: Duration,
    /// It has not answered a request to time something.
    is_working: bool,
    input: Option<ChildStdin>,
    output: ChildStdout,
    errors: Option<ChildStderr>,
    unread: Vec<u8>,
    last_errors: Vec<u8>,
    greeted: bool,
    /// What a wrapper printed before the worker's greeting.
    pub banner: String,
}

impl<'a> Connection<'a> {
    pub fn spawn(context: &Context<'a>, launch: &Launch) -> Result<Self, Fault> {
        let program = launch.argv[0].display();
        let spawned = command(launch).spawn();
        let mut child = spawned.map_err(|error| Fault::Unreachable(format!("cannot run {program}: {error}")))?;
        let connection = Self {
            watch: context.watch,
            grace: launch.launcher.grace(),
            time_to_tidy: if context.job.command.is_some() { TIME_TO_TIDY + LONGEST_EXIT } else { Duration::ZERO },
            is_working: false,
            input: child.stdin.take(),
            output: child.stdout.take().expect("stdout is piped"),
            errors: child.stderr.take(),
            child,
            unread: Vec::new(),
            last_errors: Vec::new(),
            greeted: false,
            banner: String::new(),
        };
        never_block(connection.input.as_ref().expect("stdin is piped"))?;
        Ok(connection)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn call(&mut self, request: &Request, timeout: Duration) -> Result<Reply, Fault> {
        let outcome = self.exchange(request, timeout);
        self.is_working = matches!(request, Request::Time(_)) && outcome.is_err();
        match outcome {
            Ok(Reply::Refused(refusal)) => Err(refusal.into()),
            Err(fault @ (Fault::Exited(_) | Fault::Garbled(_) | Fault::Unreachable(_) | Fault::Silent(_))) => {
                self.grace = GRACE_WHEN_BROKEN;
                Err(fault)
            }
            outcome => outcome,
        }
    }

    fn exchange(&mut self, request: &Request, timeout: Duration) -> Result<Reply, Fault> {
        let mut line = serde_json::to_vec(request).map_err(io::Error::from)?;
        line.push(b'\n');
        let mut unsent = line.as_slice();
        let mut waited = Duration::ZERO;
        loop {
            let began = Instant::now();
            if self.watch.stop_requested() {
                return Err(Fault::Stopped);
            }
            unsent = self.send(unsent)?;
            let left = timeout.checked_sub(waited).ok_or(Fault::Silent(timeout))?;
            self.receive(!unsent.is_empty(), left.min(STOP_CHECK))?;
            if let Some(reply) = self.next_reply()? {
                return Ok(reply);
            }
            waited += began.elapsed().min(LONGEST_LOOK);
        }
    }

    /// Writes what the pipe will take, and returns the rest.
    fn send<'b>(&mut self, unsent: &'b [u8]) -> io::Result<&'b [u8]> {
        let Some(input) = &mut self.input else { return Ok(unsent) };
        if unsent.is_empty() {
            return Ok(unsent);
        }
        match input.write(unsent) {
            Ok(written) => Ok(&unsent[written..]),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(unsent),
            // Its output will say why it left.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(&[]),
            Err(error) => Err(error),
        }
    }

    /// Waits until there is output or, if `sending`, room for input.
    fn receive(&mut self, sending: bool, wait: Duration) -> Result<(), Fault> {
        let mut pipes = vec![PollFd::new(self.output.as_fd(), PollFlags::POLLIN)];
        if let Some(errors) = &self.errors {
            pipes.push(PollFd::new(errors.as_fd(), PollFlags::POLLIN));
        }
        if sending && let Some(input) = &self.input {
            pipes.push(PollFd::new(input.as_fd(), PollFlags::POLLOUT));
        }
        let rounded_up = PollTimeout::from(wait.as_millis() as u16 + 1);
        match poll(&mut pipes, rounded_up) {
            Ok(_) => {}
            Err(Errno::EINTR) => return Ok(()),
            Err(errno) => return Err(io::Error::from(errno).into()),
        }
        let is_ready = |pipe: &PollFd| pipe.any().unwrap_or(true);
        let has_output = is_ready(&pipes[0]);
        let has_errors = self.errors.is_some() && is_ready(&pipes[1]);
        if has_errors {
            self.read_errors()?;
        }
        if has_output {
            let mut buffer = [0; 8192];
            match self.output.read(&mut buffer)? {
                0 => return Err(self.death()),
                read => self.unread.extend(&buffer[..read]),
            }
        }
        Ok(())
    }

    /// Keeps only the end of what the worker writes to its standard error.
    fn read_errors(&mut self) -> io::Result<()> {
        let Some(errors) = &mut self.errors else { return Ok(()) };
        let mut buffer = [0; 8192];
        match errors.read(&mut buffer)? {
            0 => self.errors = None,
            read => self.last_errors.extend(&buffer[..read]),
        }
        let excess = self.last_errors.len().saturating_sub(QUOTED_BYTES);
        self.last_errors.drain(..excess);
        Ok(())
    }

    fn next_reply(&mut self) -> Result<Option<Reply>, Fault> {
        if self.unread.len() > OUTPUT_LIMIT {
            return Err(noise(&self.unread));
        }
        if !self.greeted {
            self.take_greeting()?;
        }
        if !self.greeted {
            return Ok(None);
        }
        let Some(end) = memchr::memchr(b'\n', &self.unread) else { return Ok(None) };
        let line: Vec<_> = self.unread.drain(..=end).collect();
        let reply = serde_json::from_slice(&line).map_err(|_| noise(&line))?;
        Ok(Some(reply))
    }

    /// Does nothing until the whole of the greeting has arrived.
    fn take_greeting(&mut self) -> Result<(), Fault> {
        let Some(start) = memchr::memmem::find(&self.unread, GREETING.as_bytes()) else { return Ok(()) };
        let Some(length) = memchr::memchr(b'\n', &self.unread[start..]) else { return Ok(()) };
        let end = start + length;
        let version = quote(&self.unread[start + GREETING.len()..end]);
        if version != VERSION {
            return Err(Fault::Garbled(format!("the worker is isoprof {version}, and this is {VERSION}")));
        }
        self.banner = quote(&self.unread[..start]);
        self.unread.drain(..=end);
        self.greeted = true;
        Ok(())
    }

    /// Says how the worker ended, in its own last words.
    fn death(&mut self) -> Fault {
        let status = self.wait_for_exit(LONGEST_EXIT, Duration::ZERO);
        if status.and_then(exit::fatal_signal) == Some(libc::SIGSYS) {
            return Fault::Killed;
        }
        if self.errors.as_ref().is_some_and(|errors| never_block(errors).is_ok()) {
            // An error here only means that there is no more to read.
            let _ = self.read_errors();
        }
        let last_words = format!("{} {}", quote(&self.last_errors), quote(&self.unread));
        Fault::Exited(Exit { status, after_greeting: self.greeted, last_words: last_words.trim().to_owned() })
    }

    /// Not even a request to stop cuts `assured` short.
    fn wait_for_exit(&mut self, limit: Duration, assured: Duration) -> Option<ExitStatus> {
        let mut wait = Wait::new(self.watch, limit + assured).with_grace(GRACE_TO_FINISH.max(assured));
        loop {
            if let Some(status) = self.child.wait_timeout(STOP_CHECK).ok()? {
                return Some(status);
            }
            wait.check().ok()?;
        }
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.input = None;
        let assured = if self.is_working { self.time_to_tidy } else { Duration::ZERO };
        self.wait_for_exit(self.grace, assured);
        // Nothing more can be done about a child that cannot be signalled or waited for.
        let _ = killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGKILL);
        self.wait_for_exit(LONGEST_EXIT, Duration::ZERO);
    }
}

fn command(launch: &Launch) -> Command {
    let mut command = Command::new(&launch.argv[0]);
    command.args(&launch.argv[1..]).envs(launch.environment.iter().cloned());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Out of reach of the terminal's Ctrl-C, so that isoprof can take things down in order.
    command.process_group(0);
    // A worker leaves when its input closes, but an unknown program may not.
    if launch.launcher.is_unknown() {
        // SAFETY: the hook makes one system call and allocates nothing.
        unsafe { command.pre_exec(|| process::die_with_parent(true)) };
    }
    command
}

fn never_block(pipe: impl AsFd) -> io::Result<()> {
    fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(())
}

fn noise(output: &[u8]) -> Fault {
    Fault::Garbled(format!("it printed noise in place of an answer: {}", quote(output)))
}
