//! Waiting that ends when a time limit passes, or when the run is asked to stop.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::Watch;

/// How often a wait looks for a request to stop.
pub const STOP_CHECK: Duration = Duration::from_millis(50);
/// After a request to stop, a program gets this long to finish, so that it does not leave half of a job behind.
pub const GRACE_TO_FINISH: Duration = Duration::from_secs(3);
/// A step of cleaning up gets longer, because giving up on it leaves things for `isoprof clean`.
pub const GRACE_TO_CLEAN_UP: Duration = Duration::from_secs(10);

/// Why a wait ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GaveUp {
    #[error("the run was interrupted")]
    Interrupted,
    #[error("it gave no answer in {:.1} s", .0.as_secs_f64())]
    TimedOut(Duration),
}

impl GaveUp {
    /// The ended wait behind `error`, if there is one.
    pub fn behind(error: &anyhow::Error) -> Option<Self> {
        error.downcast_ref().copied()
    }
}

/// One wait, which begins when it is made.
pub struct Wait<'a> {
    watch: &'a dyn Watch,
    began: Instant,
    limit: Duration,
    grace: Duration,
    stop_seen: Option<Instant>,
}

impl<'a> Wait<'a> {
    pub fn new(watch: &'a dyn Watch, limit: Duration) -> Self {
        Self { watch, began: Instant::now(), limit, grace: Duration::ZERO, stop_seen: None }
    }

    /// Goes on for `grace` after a request to stop.
    pub fn with_grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Fails once it is time to give up. Call it about every [`STOP_CHECK`].
    pub fn check(&mut self) -> Result<(), GaveUp> {
        if self.watch.stop_requested() {
            let stop_seen = self.stop_seen.get_or_insert_with(Instant::now);
            if stop_seen.elapsed() >= self.grace {
                return Err(GaveUp::Interrupted);
            }
        }
        if self.began.elapsed() > self.limit {
            return Err(GaveUp::TimedOut(self.limit));
        }
        Ok(())
    }

    /// Does `work`, which may block for ever, on a thread of its own. Giving up leaves that thread behind.
    pub fn for_work<T: Send + 'static>(mut self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || sender.send(work()))?;
        loop {
            match receiver.recv_timeout(STOP_CHECK) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(RecvTimeoutError::Disconnected) => bail!("a thread of isoprof's ended early"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Stopping;

    impl Watch for Stopping {
        fn stop_requested(&self) -> bool {
            true
        }
    }

    #[test]
    fn blocked_work_is_given_up_on_for_a_stop_or_a_limit() {
        let give_up = |wait: Wait| {
            let (_sender, receiver) = mpsc::channel::<()>();
            let error = wait.for_work(move || receiver.recv()).unwrap_err();
            GaveUp::behind(&error.context("while waiting"))
        };
        assert_eq!(give_up(Wait::new(&Stopping, Duration::MAX)), Some(GaveUp::Interrupted));
        assert_eq!(give_up(Wait::new(&(), Duration::ZERO)), Some(GaveUp::TimedOut(Duration::ZERO)));
    }

    #[test]
    fn a_grace_outlasts_a_stop() {
        assert_eq!(Wait::new(&Stopping, Duration::MAX).with_grace(Duration::MAX).check(), Ok(()));
    }
}
