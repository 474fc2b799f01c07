//! Lines of the databases that are text. They hold paths, which need not be UTF-8.

use crate::bom::without_bom;

/// The lines of a file, without a byte-order mark or line ends.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let text = without_bom(text);
    let mut start = 0;
    memchr::memchr_iter(b'\n', text).chain([text.len()]).map(move |end| {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        line.strip_suffix(b"\r").unwrap_or(line)
    })
}

/// The same with line numbers, and a blank line at the end to close the last paragraph.
pub(super) fn numbered_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..).zip(lines(text).chain([&[][..]]))
}

/// What stands before and after the first `separator`.
pub(super) fn split_once(line: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(separator, line).map(|at| (&line[..at], &line[at + 1..]))
}
