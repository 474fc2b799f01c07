//! A Berkeley DB hash file, in the byte order of the machine that wrote it. Keys number the packages.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};

use super::bytes::{ByteOrder, TakeHeader, span};

const HASH_MAGIC: usize = 0x0006_1561;

// Offsets in the first page.
const MAGIC: usize = 12;
const PAGE_SIZE: usize = 20;
const LAST_PAGE: usize = 32;

// Offsets in every other page.
const NEXT_PAGE: usize = 16;
const ITEM_COUNT: usize = 20;
const OVERFLOW_LENGTH: usize = 22;
const PAGE_KIND: usize = 25;
const PAGE_BODY: usize = 26;

const HASH_PAGES: [u8; 2] = [2, 13];
const OVERFLOW_PAGE: u8 = 7;
const INLINE_ITEM: u8 = 1;
const OVERFLOW_ITEM: u8 = 3;

/// The record under key zero is a counter, not a package.
const COUNTER_KEY: [u8; 5] = [INLINE_ITEM, 0, 0, 0, 0];

pub(super) fn each_header(file: &[u8], take: TakeHeader) -> Result<()> {
    let has_magic = |order: &ByteOrder| order.number(file, MAGIC, 4).is_ok_and(|magic| magic == HASH_MAGIC);
    let order = [ByteOrder::Little, ByteOrder::Big].into_iter().find(has_magic);
    let order = order.context("it is not a Berkeley DB hash file")?;
    let page_size = order.number(file, PAGE_SIZE, 4)?;
    ensure!((512..=65536).contains(&page_size), "its page size of {page_size} is impossible");
    let pages = span(file, 0, order.number(file, LAST_PAGE, 4)?.saturating_add(1).saturating_mul(page_size))?;
    let store = Store { order, page_size, pages };

    for page in pages.chunks_exact(page_size).filter(|page| HASH_PAGES.contains(&page[PAGE_KIND])) {
        for pair in 0..order.number(page, ITEM_COUNT, 2)? / 2 {
            if store.item(page, 2 * pair)? != COUNTER_KEY {
                take(&store.value(store.item(page, 2 * pair + 1)?)?)?;
            }
        }
    }
    Ok(())
}

struct Store<'a> {
    order: ByteOrder,
    page_size: usize,
    pages: &'a [u8],
}

impl<'a> Store<'a> {
    /// Items fill a page from its end, so each ends where the one before begins.
    fn item(&self, page: &'a [u8], index: usize) -> Result<&'a [u8]> {
        let start = |index| self.order.number(page, PAGE_BODY + 2 * index, 2);
        let end = if index == 0 { page.len() } else { start(index - 1)? };
        page.get(start(index)?..end).context("an item lies outside its page")
    }

    fn value(&self, item: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        match item {
            [INLINE_ITEM, value @ ..] => Ok(value.into()),
            [OVERFLOW_ITEM, ..] => {
                Ok(self.overflow(self.order.number(item, 4, 4)?, self.order.number(item, 8, 4)?)?.into())
            }
            _ => bail!("an item is of a kind that rpm does not write"),
        }
    }

    fn overflow(&self, first_page: usize, length: usize) -> Result<Vec<u8>> {
        ensure!(length <= self.pages.len(), "a record is longer than the file");
        let mut value = Vec::with_capacity(length);
        let mut number = first_page;
        while value.len() < length {
            let page = span(self.pages, number.saturating_mul(self.page_size), self.page_size)?;
            let part = span(page, PAGE_BODY, self.order.number(page, OVERFLOW_LENGTH, 2)?)?;
            ensure!(page[PAGE_KIND] == OVERFLOW_PAGE && !part.is_empty(), "a record's chain of pages is broken");
            value.extend_from_slice(part);
            number = self.order.number(page, NEXT_PAGE, 4)?;
        }
        ensure!(value.len() == length && number == 0, "a record's chain of pages is too long");
        Ok(value)
    }
}
