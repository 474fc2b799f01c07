//! Waits for the network on the caller's own thread, and gives up on a silence or a request to stop.
//! reqwest's blocking client could not be interrupted, and would pass every chunk between two threads.

use std::io;
use std::pin::pin;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

use super::Http;

const STOP_POLL: Duration = Duration::from_millis(50);

/// Started by the first request, and driven by whichever thread is waiting.
#[derive(Default)]
pub(super) struct Reactor(OnceLock<io::Result<Runtime>>);

impl Drop for Reactor {
    fn drop(&mut self) {
        // Otherwise the run would wait for a name server that it has given up on.
        if let Some(Ok(runtime)) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Http<'_> {
    /// Fails with `TimedOut` once `patience` runs out.
    pub(super) fn wait<T>(&self, patience: Duration, work: impl Future<Output = T>) -> io::Result<T> {
        let runtime = self.reactor.0.get_or_init(|| Builder::new_current_thread().enable_all().build());
        let runtime = runtime.as_ref().map_err(|error| io::Error::other(format!("cannot use the network: {error}")))?;
        let (began, mut work) = (Instant::now(), pin!(work));
        runtime.block_on(async {
            while !self.watch.stop_requested() {
                let left = patience.checked_sub(began.elapsed()).ok_or(io::ErrorKind::TimedOut)?;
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
