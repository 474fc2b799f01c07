//! The host against itself: every gap is an error, and every interval should cover zero.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::common::{fence, overhead, percentile, result, runs};

pub fn quiet() {
    let measure = |_| {
        let run = fence(&["--fence", "control", "--probe", "io", "--time", "4s"]);
        overhead(result(&run, "control", "io"))
    };
    let results: Vec<_> = (0..runs(40)).map(measure).collect();
    let gap = |percent| percentile(results.iter().map(|[gap, ..]| gap.abs()), percent);
    println!("gap: median {:.2}%, 90th percentile {:.2}%, largest {:.2}%", gap(50), gap(90), gap(100));
    println!("median interval: ±{:.2}%", percentile(results.iter().map(|[_, low, high]| (high - low) / 2.0), 50));
    let covering = results.iter().filter(|[_, low, high]| *low <= 0.0 && 0.0 <= *high).count();
    println!("intervals that cover zero: {covering} of {}", results.len());
}

/// With another thread that computes and sweeps the shared cache.
pub fn busy() {
    static DONE: AtomicBool = AtomicBool::new(false);
    let neighbour = std::thread::spawn(|| {
        let mut memory = vec![0u64; 4 << 20];
        while !DONE.load(Ordering::Relaxed) {
            memory.iter_mut().for_each(|word| *word = word.wrapping_mul(31).wrapping_add(7));
            std::hint::black_box(&mut memory);
        }
    });
    quiet();
    DONE.store(true, Ordering::Relaxed);
    neighbour.join().expect("the neighbour does not panic");
}
