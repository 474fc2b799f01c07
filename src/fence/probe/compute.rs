//! `compute`: loads and stores with no system call, so only the processor's own settings can slow it.

use super::timed::{Prepared, repeating};
use super::workspace::Workspace;

const SLOTS: usize = 512;

pub fn prepare(_: &mut Workspace) -> Prepared {
    let mut rng = fastrand::Rng::with_seed(1);
    let sources: Box<[u64; SLOTS]> = Box::new(std::array::from_fn(|_| rng.u64(..)));
    let mut sinks = Box::new([0; SLOTS]);
    repeating(move || {
        // Each store's address waits on a slow product. The next load can only start before that if the processor
        // may bypass the store, which is what the store-bypass mitigation forbids.
        for &source in std::hint::black_box(&*sources) {
            let slot = (source.wrapping_mul(source | 1).wrapping_mul(source >> 7) >> 55) as usize;
            sinks[slot] = source;
        }
        std::hint::black_box(&mut sinks);
        Ok(())
    })
}
