//! What every probe implements, and the loop that most of them share.

use std::io;
use std::time::Duration;

use crate::fence::wire::Usage;

pub type Prepared = io::Result<Box<dyn Probe>>;

pub trait Probe {
    fn run(&mut self, operations: u64) -> io::Result<()>;

    /// Operations that share a cost. `run` gets a multiple of them, or a median of blocks could leave that cost out.
    fn cycle(&self) -> u64 {
        1
    }

    /// Runs before each block, untimed.
    fn settle(&mut self) {}

    /// How much of all its time in `run` so far was spent between operations.
    fn untimed(&self) -> Duration {
        Duration::ZERO
    }

    /// What the last operation used, for a probe that runs another program.
    fn usage(&self) -> Option<Usage> {
        None
    }
}

/// A probe whose timed loop is compiled around `operation` and holds nothing else.
pub fn repeating(operation: impl FnMut() -> io::Result<()> + 'static) -> Prepared {
    struct Repeating<F>(F);

    impl<F: FnMut() -> io::Result<()>> Probe for Repeating<F> {
        fn run(&mut self, operations: u64) -> io::Result<()> {
            for _ in 0..operations {
                (self.0)()?;
            }
            Ok(())
        }
    }

    Ok(Box::new(Repeating(operation)))
}
