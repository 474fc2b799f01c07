//! How both sides put things into words.

/// The most of another program's output that a message repeats.
pub const QUOTED_BYTES: usize = 600;

/// The start of some output, on one line.
pub fn quote(output: &[u8]) -> String {
    let start = &output[..output.len().min(QUOTED_BYTES)];
    let text = String::from_utf8_lossy(start);
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ")
}

/// As in `0-3,8`.
pub fn cpu_ranges(cpus: &[usize]) -> String {
    let mut ranges = Vec::new();
    for neighbours in cpus.chunk_by(|cpu, next| next.checked_sub(*cpu) == Some(1)) {
        ranges.push(match neighbours {
            [first, .., last] => format!("{first}-{last}"),
            _ => neighbours[0].to_string(),
        });
    }
    ranges.join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbours_are_written_as_a_range() {
        assert_eq!(super::cpu_ranges(&[0, 1, 2, 5, 7, 8]), "0-2,5,7-8");
    }
}
