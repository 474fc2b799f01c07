//! isoprof's end of the pipes to one worker. No call waits longer than it is told to.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use wait_timeout::ChildExt;

use crate::Watch;
use crate::fence::backend::fence::{Context, Launch, Launcher};
use crate::fence::backend::os;
use crate::fence::wire::message::{GREETING, Reply, Request, VERSION};
use crate::fence::wire::refusal::Refusal;

/// The most that may arrive before a greeting, or in one reply.
const OUTPUT_LIMIT: usize = 256 * 1024;
const QUOTED_BYTES: usize = 600;
/// How often a waiting call looks for a request to stop.
const STOP_CHECK: Duration = Duration::from_millis(50);
/// A longer gap between two looks means that isoprof itself was suspended, which is no silence of the worker's.
const LONGEST_LOOK: Duration = Duration::from_secs(1);

/// Why a call got no useful answer.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The worker answered, and can go on.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The worker is gone or cannot be understood.
    #[error("{0}")]
    Broken(String),
    #[error("the fence killed the worker for a forbidden system call")]
    Killed,
    #[error("the worker gave no answer in {:.1} s", .0.as_secs_f64())]
    Silent(Duration),
    #[error("the run was interrupted")]
    Stopped,
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::Refused(error.into())
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Broken(format!("cannot talk to the worker: {error}"))
    }
}

pub struct Connection<'a> {
    watch: &'a dyn Watch,
    child: Child,
    /// How long the child may take to leave by itself.
    grace: Duration,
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
        let mut command = Command::new(&launch.argv[0]);
        command.args(&launch.argv[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs(launch.environment.iter().cloned());
        // Out of reach of the terminal's Ctrl-C, so that isoprof can take things down in order.
        command.process_group(0);
        match (launch.launcher, context.cpu) {
            // SAFETY: the hook makes one system call and allocates nothing.
            (Launcher::Sandbox, Some(cpu)) => drop(unsafe { command.pre_exec(move || os::pin(&[cpu])) }),
            // SAFETY: as above.
            (Launcher::Wrapper, _) => drop(unsafe { command.pre_exec(|| os::die_with_parent(true)) }),
            _ => {}
        }
        let mut child = command
            .spawn()
            .map_err(|error| Fault::Broken(format!("cannot run {}: {error}", launch.argv[0].display())))?;
        let grace = match launch.launcher {
            Launcher::None | Launcher::Wrapper => Duration::from_secs(2),
            Launcher::Runtime | Launcher::Sandbox => Duration::from_secs(15),
        };
        let link = Self {
            watch: context.watch,
            grace,
            input: child.stdin.take(),
            output: child.stdout.take().expect("stdout is piped"),
            errors: child.stderr.take(),
            child,
            unread: Vec::new(),
            last_errors: Vec::new(),
            greeted: false,
            banner: String::new(),
        };
        let input = link.input.as_ref().expect("stdin is piped");
        fcntl(input, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map_err(io::Error::from)?;
        Ok(link)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn call(&mut self, request: &Request, patience: Duration) -> Result<Reply, Fault> {
        let outcome = self.exchange(request, patience);
        if matches!(outcome, Err(Fault::Broken(_) | Fault::Silent(_))) {
            // Just long enough for a worker to end the user's command.
            self.grace = Duration::from_millis(100);
        }
        outcome
    }

    fn exchange(&mut self, request: &Request, patience: Duration) -> Result<Reply, Fault> {
        let mut line = serde_json::to_vec(request).map_err(io::Error::from)?;
        line.push(b'\n');
        let (mut unsent, mut waited) = (line.as_slice(), Duration::ZERO);
        loop {
            let began = Instant::now();
            if self.watch.stop_requested() {
                return Err(Fault::Stopped);
            }
            unsent = self.send(unsent)?;
            let left = patience.checked_sub(waited).ok_or(Fault::Silent(patience))?;
            self.receive(!unsent.is_empty(), left.min(STOP_CHECK))?;
            if let Some(reply) = self.next_reply()? {
                return if let Reply::Refused(refusal) = reply { Err(refusal.into()) } else { Ok(reply) };
            }
            waited += began.elapsed().min(LONGEST_LOOK);
        }
    }

    /// Writes what the pipe will take, and returns the rest.
    fn send<'b>(&mut self, unsent: &'b [u8]) -> io::Result<&'b [u8]> {
        let Some(input) = self.input.as_mut().filter(|_| !unsent.is_empty()) else { return Ok(unsent) };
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
        let mut watched = vec![PollFd::new(self.output.as_fd(), PollFlags::POLLIN)];
        watched.extend(self.errors.iter().map(|errors| PollFd::new(errors.as_fd(), PollFlags::POLLIN)));
        watched.extend(self.input.iter().filter(|_| sending).map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT)));
        match poll(&mut watched, PollTimeout::from(wait.as_millis() as u16 + 1)) {
            Err(Errno::EINTR) => return Ok(()),
            polled => polled.map_err(io::Error::from)?,
        };
        let ready: Vec<_> = watched.iter().map(|pipe| pipe.any().unwrap_or(true)).collect();
        if self.errors.is_some() && ready[1] {
            self.read_errors()?;
        }
        if ready[0] {
            let mut buffer = [0; 8192];
            match self.output.read(&mut buffer)? {
                0 => return Err(self.death()),
                read => self.unread.extend(&buffer[..read]),
            }
        }
        Ok(())
    }

    fn read_errors(&mut self) -> io::Result<()> {
        let mut buffer = [0; 8192];
        match self.errors.as_mut().map_or(Ok(0), |errors| errors.read(&mut buffer))? {
            0 => self.errors = None,
            read => self.last_errors.extend(&buffer[..read]),
        }
        self.last_errors.drain(..self.last_errors.len().saturating_sub(QUOTED_BYTES));
        Ok(())
    }

    fn next_reply(&mut self) -> Result<Option<Reply>, Fault> {
        if self.unread.len() > OUTPUT_LIMIT {
            return Err(Fault::Broken(format!("it printed noise in place of an answer: {}", quote(&self.unread))));
        }
        if !self.greeted {
            let Some(start) = memchr::memmem::find(&self.unread, GREETING.as_bytes()) else { return Ok(None) };
            let Some(length) = memchr::memchr(b'\n', &self.unread[start..]) else { return Ok(None) };
            let version = quote(&self.unread[start + GREETING.len()..start + length]);
            if version != VERSION {
                return Err(Fault::Broken(format!("the worker is isoprof {version}, and this is {VERSION}")));
            }
            self.banner = quote(&self.unread[..start]);
            self.unread.drain(..=start + length);
            self.greeted = true;
        }
        let Some(end) = memchr::memchr(b'\n', &self.unread) else { return Ok(None) };
        let line: Vec<_> = self.unread.drain(..=end).collect();
        let noise = |_| Fault::Broken(format!("it printed noise in place of an answer: {}", quote(&line)));
        serde_json::from_slice(&line).map(Some).map_err(noise)
    }

    /// Says how the worker ended, in its own last words.
    fn death(&mut self) -> Fault {
        let status = self.child.wait_timeout(Duration::from_millis(500)).ok().flatten();
        // Shells and runtimes pass a signal on as 128 plus its number.
        if status.is_some_and(|s| s.signal() == Some(libc::SIGSYS) || s.code() == Some(128 + libc::SIGSYS)) {
            return Fault::Killed;
        }
        if let Some(errors) = &self.errors
            && fcntl(errors, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).is_ok()
        {
            // An error here only means that there is no more to read.
            let _ = self.read_errors();
        }
        let status = status.map_or("its output closed".to_owned(), |status| status.to_string());
        let words = [&self.last_errors, &self.unread].map(|bytes| quote(bytes)).join(" ");
        let words = if words.trim().is_empty() { String::new() } else { format!(": {}", words.trim()) };
        Fault::Broken(format!("the worker ended without an answer ({status}){words}"))
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.input = None;
        // Nothing more can be done about a child that cannot be waited for or signalled.
        let _ = self.child.wait_timeout(self.grace);
        let _ = killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGKILL);
        let _ = self.child.wait_timeout(Duration::from_secs(2));
    }
}

/// The start of some output, on one line.
pub fn quote(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(&output[..output.len().min(QUOTED_BYTES)]);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
