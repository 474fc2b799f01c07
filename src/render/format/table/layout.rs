//! Fitting a table into 80 columns.

use unicode_width::UnicodeWidthStr;

use crate::render::document::Table;
use crate::render::text::printable;

pub(super) const WIDTH: usize = 80;
pub(super) const GAP: usize = 2;
const NARROWEST_BAR: usize = 5;
const WIDEST_BAR: usize = 24;
/// A column of words is not wrapped to less than this.
const NARROWEST: usize = 14;

/// Where a cell goes on the line.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub start: usize,
    pub width: usize,
    pub right: bool,
}

impl Slot {
    /// What is left of it after a dash.
    pub fn indented(self) -> Self {
        Self { start: self.start + GAP, width: self.width - GAP, ..self }
    }
}

/// The columns of a table that fit on one line, by index.
pub(super) struct Layout {
    pub columns: Vec<(usize, Slot)>,
    pub bar: Option<Slot>,
}

pub(super) fn width_of(text: &str) -> usize {
    printable(text).width()
}

impl Layout {
    /// Titles are wrapped first, then words. A table that is still too wide is cut into parts, each with the first column.
    pub fn of(table: &Table) -> Vec<Self> {
        let plain = Self::fitted(table, width_of);
        if matches!(&plain[..], [whole] if whole.bar.is_some() == table.has_bars()) {
            return plain;
        }
        Self::fitted(table, |title| title.split(' ').map(width_of).max().unwrap_or(0))
    }

    fn fitted(table: &Table, title_width: fn(&str) -> usize) -> Vec<Self> {
        let indent = if table.rows.iter().all(|row| row.group.is_empty()) { GAP } else { 2 * GAP };
        let widths = column_widths(table, title_width, WIDTH - indent);
        let slot = |index: usize, start| Slot { start, width: widths[index], right: table.columns[index].numeric };
        let first = || Self { columns: vec![(0, slot(0, indent))], bar: None };
        let (mut parts, mut part) = (Vec::new(), first());
        for (index, width) in widths.iter().enumerate().skip(1) {
            if part.next_start() + width > WIDTH {
                parts.push(std::mem::replace(&mut part, first()));
            }
            part.columns.push((index, slot(index, part.next_start())));
        }
        part.bar = part.room_for_bars(table);
        parts.push(part);
        parts
    }

    fn next_start(&self) -> usize {
        self.columns.last().map_or(0, |(_, slot)| slot.start + slot.width + GAP)
    }

    /// Bars need only clear the words of the rows that have one.
    fn room_for_bars(&self, table: &Table) -> Option<Slot> {
        let &(last, slot) = self.columns.last()?;
        let rows_with_bars = table.rows.iter().filter(|row| row.has_bar());
        let widest_cell = rows_with_bars.map(|row| width_of(&row.cells[last])).max()?;
        let widest_words = widest_cell.max(width_of(&table.columns[last].title)).min(slot.width);
        let taken = if slot.right { slot.width } else { widest_words };
        let start = slot.start + taken + GAP;
        let width = WIDTH.saturating_sub(start).min(WIDEST_BAR);
        (width >= NARROWEST_BAR).then_some(Slot { start, width, right: false })
    }
}

/// Wraps the columns of words no more than `room` demands.
fn column_widths(table: &Table, title_width: fn(&str) -> usize, room: usize) -> Vec<usize> {
    let mut natural = Vec::new();
    for (index, column) in table.columns.iter().enumerate() {
        let widest_cell = table.rows.iter().map(|row| width_of(&row.cells[index])).max().unwrap_or(0);
        natural.push(widest_cell.max(title_width(&column.title)).max(1));
    }
    // Figures are never wrapped, unless they are as long as words.
    let capped = |cap: usize| -> Vec<usize> {
        let caps = table.columns.iter().map(|column| if column.numeric { 2 * NARROWEST } else { cap });
        natural.iter().zip(caps).map(|(&width, cap)| width.min(cap)).collect()
    };
    for cap in (NARROWEST..=room).rev() {
        let widths = capped(cap);
        let total: usize = widths.iter().map(|width| width + GAP).sum();
        if total <= room + GAP {
            return widths;
        }
    }
    capped(2 * NARROWEST)
}
