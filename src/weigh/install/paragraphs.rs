//! Reads text in which blank lines part the records, as in the indexes and databases of apt and apk.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result};

use super::limits;
use crate::Watch;
use crate::weigh::io::interruptible::Stoppable;

/// Calls `take` with each paragraph, whose lines all end in a bare line feed.
pub(super) fn each(text: impl Read, watch: &dyn Watch, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut text = BufReader::with_capacity(128 << 10, Stoppable { stream: text, watch });
    let mut paragraph = Vec::new();
    let (mut total, mut lines, mut first_line) = (0, 0_u64, 1);
    loop {
        let start = paragraph.len();
        let length = append_line(&mut text, &mut paragraph)?;
        total += length as u64;
        lines += 1;
        limits::INDEX.check(total)?;
        if paragraph.len() > start {
            continue;
        }
        // Old descriptions are in Latin-1, and no figure depends on them.
        let (decoded, _) = encoding_rs::UTF_8.decode_with_bom_removal(&paragraph);
        if !decoded.trim_ascii().is_empty() {
            take(&decoded).with_context(|| format!("the record at line {first_line}"))?;
        }
        if length == 0 {
            return Ok(());
        }
        paragraph.clear();
        first_line = lines + 1;
    }
}

/// Appends nothing for an empty line. Returns how many bytes were read.
fn append_line(text: &mut impl BufRead, paragraph: &mut Vec<u8>) -> io::Result<usize> {
    let start = paragraph.len();
    let length = text.take(limits::PARAGRAPH.max + 1).read_until(b'\n', paragraph)?;
    limits::PARAGRAPH.check(paragraph.len() as u64)?;
    while matches!(paragraph[start..], [.., b'\n' | b'\r']) {
        paragraph.pop();
    }
    if paragraph.len() > start {
        paragraph.push(b'\n');
    }
    Ok(length)
}
