//! rpm's own store, which SUSE uses: pages of slots, each pointing to a blob.

use anyhow::{Result, ensure};

use super::bytes::ByteOrder::Little;
use super::bytes::{TakeHeader, span};

const PAGE: usize = 4096;
const FILE_HEADER: usize = 32;
const SLOT: usize = 16;
const BLOCK: usize = 16;
const BLOB_HEADER: usize = 16;

pub(super) fn each_header(file: &[u8], take: TakeHeader) -> Result<()> {
    ensure!(file.starts_with(b"RpmP"), "it is not an ndb database");
    let version = Little.number(file, 4, 4)?;
    ensure!(version == 0, "it is ndb version {version}, and isoprof reads version 0");
    let slot_pages = span(file, 0, Little.number(file, 12, 4)?.saturating_mul(PAGE))?;
    ensure!(!slot_pages.is_empty(), "it has no slots");
    for slot in slot_pages[FILE_HEADER..].chunks_exact(SLOT) {
        ensure!(slot.starts_with(b"Slot"), "a slot is damaged");
        let (package, block) = (Little.number(slot, 4, 4)?, Little.number(slot, 8, 4)?);
        if block == 0 {
            continue;
        }
        let blob = span(file, block.saturating_mul(BLOCK), Little.number(slot, 12, 4)?.saturating_mul(BLOCK))?;
        ensure!(blob.starts_with(b"BlbS") && Little.number(blob, 4, 4)? == package, "a slot points to the wrong blob");
        take(span(blob, BLOB_HEADER, Little.number(blob, 12, 4)?)?)?;
    }
    Ok(())
}
