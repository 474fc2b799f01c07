//! How well isoprof measures. `cargo bench --bench fence -- NAME` runs one of these; see docs/accuracy.md.

mod common;
mod effects;
mod lmbench;
mod noise;
mod planted;
mod repeat;

const BENCHMARKS: [(&str, fn()); 7] = [
    ("quiet", noise::quiet),
    ("busy", noise::busy),
    ("repeat", repeat::measure),
    ("planted", planted::in_a_probe),
    ("command", planted::in_a_command),
    ("lmbench", lmbench::compare),
    ("effects", effects::find),
];

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    match words.as_slice() {
        [role, calls] if role == planted::TASK => return planted::task(calls),
        [role, percent, worker @ ..] if role == planted::RELAY => return planted::relay(percent, worker),
        _ => {}
    }
    for word in &words {
        assert!(BENCHMARKS.iter().any(|(name, _)| name == word), "there is no benchmark {word}");
    }
    for (name, run) in BENCHMARKS.into_iter().filter(|(name, _)| words.is_empty() || words.iter().any(|w| w == name)) {
        println!("\n## {name}");
        run();
    }
}
