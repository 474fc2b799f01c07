//! Editors on Windows start a text file with a byte-order mark, which parsers take for a fault.

pub(crate) fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}
