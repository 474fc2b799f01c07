//! Lines of the databases that are text. They hold paths, which need not be UTF-8.

use crate::Watch;

/// The lines of a file, without their ends. They end early when the run is stopped, and the whole
/// inventory then fails.
pub(super) fn lines<'a>(text: &'a [u8], watch: &dyn Watch) -> impl Iterator<Item = &'a [u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).chain([text.len()]).take_while(|_| !watch.stop_requested()).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line.strip_suffix(b"\r").unwrap_or(line)
    })
}

/// The same with line numbers, and a blank line at the end to close the last paragraph.
pub(super) fn numbered_lines<'a>(text: &'a [u8], watch: &dyn Watch) -> impl Iterator<Item = (usize, &'a [u8])> {
    (1..).zip(lines(text, watch).chain([&[][..]]))
}

/// What stands before and after the first `separator`.
pub(super) fn split_once(line: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(separator, line).map(|at| (&line[..at], &line[at + 1..]))
}
