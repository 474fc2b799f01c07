//! Threads that share a queue of jobs, and all stop at the first failure.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use anyhow::Result;

use crate::Watch;

/// A download mostly waits, so even one core is worth this many.
const FEWEST_THREADS: usize = 4;
/// Each holds a decoder's window.
const MOST_THREADS: usize = 8;

pub(crate) struct Crew<'a> {
    watch: &'a dyn Watch,
    /// The first failure is the cause. It stops the other jobs, whose failures say nothing.
    failure: OnceLock<anyhow::Error>,
}

impl<'a> Crew<'a> {
    /// Begins the jobs in order. Each is given a watch that also stops it when another has failed.
    pub(crate) fn run<T: Sync>(
        jobs: &[T],
        watch: &'a dyn Watch,
        work: impl Fn(&T, &dyn Watch) -> Result<()> + Sync,
    ) -> Result<()> {
        let crew = Self { watch, failure: OnceLock::new() };
        let next = AtomicUsize::new(0);
        let take_jobs = || {
            while crew.failure.get().is_none() {
                let Some(job) = jobs.get(next.fetch_add(1, Relaxed)) else { return };
                if let Err(error) = work(job, &crew) {
                    crew.failure.get_or_init(|| error);
                }
            }
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.clamp(FEWEST_THREADS, MOST_THREADS).min(jobs.len());
        thread::scope(|scope| {
            for _ in 1..threads {
                // Where no more threads are allowed, this one does their share.
                let _ = thread::Builder::new().spawn_scoped(scope, take_jobs);
            }
            take_jobs();
        });
        crew.failure.into_inner().map_or(Ok(()), Err)
    }
}

impl Watch for Crew<'_> {
    fn stop_requested(&self) -> bool {
        self.failure.get().is_some() || self.watch.stop_requested()
    }
}
