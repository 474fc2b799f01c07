//! Seeded damage to sound files, for the tests of the parsers.

/// Calls `read` with many copies of `seeds`, each changed in a few places.
pub(super) fn each(seeds: &[&[u8]], read: impl Fn(&[u8])) {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let mut input = seeds[random.usize(..seeds.len())].to_vec();
        for _ in 0..random.usize(..4) {
            let (at, from) = (random.usize(..input.len()), random.usize(..input.len()));
            match random.u8(..8) {
                0 => input.truncate(at + 1),
                1..4 => input[at] = random.u8(..),
                _ => input[at] = input[from],
            }
        }
        read(&input);
    }
}
