//! Inside: how a keeper waits. Meanwhile it drains the service's output and collects the processes that end.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use signal_hook::consts::{SIGCHLD, SIGTERM};

use super::channel::Channel;
use super::output::Output;
use crate::sys::wait::GaveUp;

/// A service that writes is read at this pace, so that no line of its access log has to wake a reader.
const DRAIN_EVERY: Duration = Duration::from_millis(5);
/// The statuses of this many orphans are remembered, in case a runtime later names one of them as the service.
const MOST_STATUSES: usize = 1024;

pub struct Vigil {
    pub channel: Channel,
    pub output: Output,
    is_writing: bool,
    /// Readable after a signal.
    signalled: UnixStream,
    told_to_end: Arc<AtomicBool>,
    statuses: HashMap<i32, Option<ExitStatus>>,
}

impl Vigil {
    pub fn new(channel: Channel) -> io::Result<Self> {
        let (signalled, signaller) = UnixStream::pair()?;
        signalled.set_nonblocking(true)?;
        let told_to_end = Arc::default();
        signal_hook::flag::register(SIGTERM, Arc::clone(&told_to_end))?;
        signal_hook::low_level::pipe::register(SIGTERM, signaller.try_clone()?)?;
        signal_hook::low_level::pipe::register(SIGCHLD, signaller)?;
        let output = Output::new()?;
        Ok(Self { channel, output, is_writing: false, signalled, told_to_end, statuses: HashMap::new() })
    }

    /// Has the status of the child `pid` kept, however many others end.
    pub fn follow(&mut self, pid: i32) {
        self.statuses.insert(pid, None);
    }

    pub fn status(&self, pid: i32) -> Option<ExitStatus> {
        self.statuses.get(&pid).copied().flatten()
    }

    /// Returns once isoprof has sent something, or has gone.
    pub fn await_request(&mut self) -> Result<(), GaveUp> {
        while !self.wait(Duration::from_secs(1), true, None) {
            if self.told_to_end.load(Ordering::Relaxed) {
                return Err(GaveUp::Interrupted);
            }
        }
        Ok(())
    }

    /// A pause in the middle of a request. isoprof sends nothing then, so whatever comes means that it has given up.
    pub fn pause(&mut self, longest: Duration, also: Option<BorrowedFd>) -> Result<(), GaveUp> {
        let has_given_up = self.wait(longest, true, also);
        if has_given_up || self.told_to_end.load(Ordering::Relaxed) { Err(GaveUp::Interrupted) } else { Ok(()) }
    }

    /// A pause that isoprof cannot cut short.
    pub fn rest(&mut self, longest: Duration) {
        self.wait(longest, false, None);
    }

    /// Returns whether the channel is readable.
    fn wait(&mut self, longest: Duration, heeds_isoprof: bool, also: Option<BorrowedFd>) -> bool {
        let mut watched = Vec::from_iter(heeds_isoprof.then(|| self.channel.as_fd()));
        watched.push(self.signalled.as_fd());
        watched.extend(also);
        watched.extend((!self.is_writing).then(|| self.output.as_fd()));
        let mut watched: Vec<_> = watched.into_iter().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let longest = if self.is_writing { longest.min(DRAIN_EVERY) } else { longest };
        // A signal ends it early, which is what the signal is for.
        let _ = poll(&mut watched, PollTimeout::try_from(longest).unwrap_or(PollTimeout::MAX));
        let has_request = heeds_isoprof && watched[0].any() == Some(true);

        self.is_writing = self.output.drain();
        if (&self.signalled).read(&mut [0; 64]).is_ok() {
            self.collect();
        }
        has_request
    }

    pub fn collect(&mut self) {
        let mut status = 0;
        // SAFETY: the pointer is to a writable integer.
        while let pid @ 1.. = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            if self.statuses.len() < MOST_STATUSES || self.statuses.contains_key(&pid) {
                self.statuses.insert(pid, Some(ExitStatus::from_raw(status)));
            }
        }
    }
}
