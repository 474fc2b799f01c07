//! Fitting a table into 80 columns.

use unicode_width::UnicodeWidthStr;

use crate::render::document::Table;
use crate::render::printable;

pub(super) const WIDTH: usize = 80;
pub(super) const GAP: usize = 2;
const BAR_WIDTHS: [usize; 2] = [5, 24];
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
        let cells = table.rows.iter().filter(|row| row.has_bar()).map(|row| width_of(&row.cells[last]));
        let taken = cells.max()?.max(width_of(&table.columns[last].title)).min(slot.width);
        let start = slot.start + if slot.right { slot.width } else { taken } + GAP;
        let width = WIDTH.saturating_sub(start).min(BAR_WIDTHS[1]);
        (width >= BAR_WIDTHS[0]).then_some(Slot { start, width, right: false })
    }
}

fn column_widths(table: &Table, title_width: fn(&str) -> usize, room: usize) -> Vec<usize> {
    let natural = Vec::from_iter(table.columns.iter().enumerate().map(|(index, column)| {
        table.rows.iter().map(|row| width_of(&row.cells[index])).fold(title_width(&column.title), usize::max).max(1)
    }));
    // Figures are never wrapped, unless they are as long as words.
    let capped = |cap: usize| {
        let caps = table.columns.iter().map(|column| if column.numeric { 2 * NARROWEST } else { cap });
        Vec::from_iter(natural.iter().zip(caps).map(|(&width, cap)| width.min(cap)))
    };
    let fits = |widths: &Vec<usize>| widths.iter().map(|width| width + GAP).sum::<usize>() <= room + GAP;
    (NARROWEST..=room).rev().map(capped).find(fits).unwrap_or_else(|| capped(2 * NARROWEST))
}
