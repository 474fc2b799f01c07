//! The calling thread's own clock.

use std::time::Duration;

use nix::time::ClockId;

/// Processor time, which leaves out waits for the network and for other threads.
pub fn thread_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("every supported system has this clock").into()
}
