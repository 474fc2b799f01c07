//! Waits for the network on the caller's own thread, and gives up on a silence or a request to stop.
//! reqwest's blocking client could not be interrupted, and would pass every chunk between two threads.

use std::io;
use std::pin::pin;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use crate::Watch;

const STOP_POLL: Duration = Duration::from_millis(50);

pub(super) struct Waiter<'a> {
    pub watch: &'a dyn Watch,
    /// Started by the first request, and driven by whichever thread is waiting.
    runtime: OnceLock<io::Result<Runtime>>,
}

impl<'a> Waiter<'a> {
    pub(super) fn new(watch: &'a dyn Watch) -> Self {
        Self { watch, runtime: OnceLock::new() }
    }

    /// Fails with `TimedOut` once `timeout` has passed.
    pub(super) fn wait<T>(&self, timeout: Duration, work: impl Future<Output = T>) -> io::Result<T> {
        let runtime = self.runtime.get_or_init(|| Builder::new_current_thread().enable_all().build());
        let runtime = runtime.as_ref().map_err(|error| io::Error::other(format!("cannot use the network: {error}")))?;
        let began = Instant::now();
        let mut work = pin!(work);
        runtime.block_on(async {
            while !self.watch.stop_requested() {
                let left = timeout.checked_sub(began.elapsed()).ok_or(io::ErrorKind::TimedOut)?;
                if let Ok(outcome) = tokio::time::timeout(STOP_POLL.min(left), &mut work).await {
                    return Ok(outcome);
                }
            }
            Err(io::Error::other("interrupted"))
        })
    }

    /// Ends early if the run is asked to stop, which the next request then reports.
    pub(super) fn pause(&self, length: Duration) {
        let _ = self.wait(length, std::future::pending::<()>());
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        // Otherwise the run would wait for a name server that it has given up on.
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
