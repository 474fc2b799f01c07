//! Ctrl-C and its kin, and writes that cannot keep a run from obeying them.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level;

/// A further signal ends at once a run that has been tidying up for this long.
const TIME_TO_TIDY: Duration = Duration::from_secs(10);
/// After a signal, this is how long in all a slow reader may keep the results waiting.
const TIME_FOR_READER: Duration = Duration::from_secs(1);
const POLL_MILLISECONDS: u8 = 50;
const NEVER: u64 = u64::MAX;

pub(super) struct Signals {
    are_caught: AtomicBool,
    /// When the first signal came, in milliseconds since the handlers were installed.
    first_at_ms: Arc<AtomicU64>,
    /// How long writes have waited since then.
    waited_ms: AtomicU64,
}

impl Signals {
    pub(super) fn new() -> Self {
        Self { are_caught: false.into(), first_at_ms: Arc::new(NEVER.into()), waited_ms: 0.into() }
    }

    /// From here on a signal asks the run to stop, so that it can tidy up and keep its results.
    pub(super) fn catch(&self) -> io::Result<()> {
        if self.are_caught.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        // SAFETY: no handler is installed yet, so none is lost. Under nohup a hang-up is ignored, and stays so.
        let under_nohup = unsafe { libc::signal(SIGHUP, libc::SIG_IGN) } == libc::SIG_IGN;
        let signals: &[i32] = if under_nohup { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] };
        let installed = Instant::now();
        for &signal in signals {
            let first_at_ms = Arc::clone(&self.first_at_ms);
            let handler = move || {
                let now_ms = installed.elapsed().as_millis() as u64;
                let first_ms = first_at_ms.fetch_min(now_ms, Ordering::Relaxed);
                if Duration::from_millis(now_ms.saturating_sub(first_ms)) > TIME_TO_TIDY {
                    let _ = low_level::emulate_default_handler(signal);
                }
            };
            // SAFETY: the handler reads the clock, sets an atomic and may raise the signal. Each is async-signal-safe.
            unsafe { low_level::register(signal, handler) }?;
        }
        Ok(())
    }

    pub(super) fn stop_requested(&self) -> bool {
        self.first_at_ms.load(Ordering::Relaxed) != NEVER
    }

    /// Writes to a pipe, terminal or file, and gives up on a stalled reader once a signal has come.
    pub(super) fn write_all(&self, output: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            self.wait_for_room(&output)?;
            // A pipe that is ready takes this much without blocking.
            let chunk = &bytes[..bytes.len().min(libc::PIPE_BUF)];
            match nix::unistd::write(&output, chunk) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::EINTR | Errno::EAGAIN) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn wait_for_room(&self, output: impl AsFd) -> io::Result<()> {
        loop {
            let waited = Duration::from_millis(self.waited_ms.load(Ordering::Relaxed));
            let is_out_of_time = waited > TIME_FOR_READER;
            let began = Instant::now();
            let mut watched = [PollFd::new(output.as_fd(), PollFlags::POLLOUT)];
            let ready = poll(&mut watched, if is_out_of_time { 0 } else { POLL_MILLISECONDS });
            if self.stop_requested() {
                self.waited_ms.fetch_add(began.elapsed().as_millis() as u64, Ordering::Relaxed);
            }
            match ready {
                Ok(0) if is_out_of_time => return Err(io::Error::other("interrupted while its reader was stalled")),
                Ok(0) | Err(Errno::EINTR) => {}
                Ok(_) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}
