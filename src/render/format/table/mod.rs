//! The terminal view: 80 columns, the answer first.

mod layout;

use anstyle::{AnsiColor, Style as Paint};
use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use self::layout::{GAP, Layout, Slot, WIDTH, width_of};
use super::style::Style;
use crate::render::document::{Depth, Fact, Headline, Row, Section, Table, Tone};
use crate::render::report::Report;
use crate::render::text::{NO_BREAK_SPACE, unbroken};
use crate::render::view;

const WIDEST_FACT_NAME: usize = 26;

const PLAIN: Paint = Paint::new();
const BOLD: Paint = Paint::new().bold();
const DIM: Paint = Paint::new().dimmed();
const HEADING: Paint = BOLD.underline();

pub(super) fn write(report: &Report, style: Style) -> String {
    let document = view::document(report);
    let mut screen = Screen { text: String::new(), colour: style.colour };
    if let Some(heading) = &document.heading {
        screen.paragraph(heading, 0, HEADING);
        screen.line([]);
    }
    screen.headline(&document.headline);
    let mut more = "";
    for section in &document.sections {
        if style.details || section.depth == Depth::Main {
            screen.section(section);
        } else {
            more = " --details shows more.";
        }
    }
    screen.line([]);
    screen.paragraph(&format!("{}.{more}", document.byline), 0, DIM);
    screen.text
}

struct Screen {
    text: String,
    colour: bool,
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = Options::new(width).word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(&unbroken(text), options).iter().map(|line| line.replace(NO_BREAK_SPACE, " ")).collect()
}

impl Screen {
    /// Each piece starts at its column.
    fn line<'a>(&mut self, pieces: impl IntoIterator<Item = (usize, &'a str, Paint)>) {
        let mut column = 0;
        for (start, text, paint) in pieces.into_iter().filter(|(_, text, _)| !text.is_empty()) {
            let paint = if self.colour { paint } else { PLAIN };
            self.text += &format!("{}{paint}{text}{paint:#}", " ".repeat(start.saturating_sub(column)));
            column = column.max(start) + text.width();
        }
        self.text.push('\n');
    }

    fn paragraph(&mut self, text: &str, indent: usize, paint: Paint) {
        for line in wrap(text, WIDTH - indent) {
            self.line([(indent, line.as_str(), paint)]);
        }
    }

    fn heading(&mut self, title: &str) {
        self.line([]);
        self.paragraph(title, 0, HEADING);
    }

    fn headline(&mut self, headline: &Headline) {
        for sentence in &headline.answer {
            self.paragraph(sentence, 0, BOLD);
        }
        let line = Slot { start: 0, width: WIDTH, right: false };
        for finding in &headline.findings {
            self.cells(&[(line, "-", DIM), (line.indented(), finding, PLAIN)]);
        }
        if !headline.limits.is_empty() {
            self.heading(Headline::LIMITS);
            self.facts(&headline.limits);
        }
    }

    fn section(&mut self, section: &Section) {
        self.heading(&section.title);
        self.facts(&section.facts);
        for (index, table) in section.tables.iter().enumerate() {
            if index > 0 || !section.facts.is_empty() {
                self.line([]);
            }
            self.table(table);
        }
        let paint = if section.tables.is_empty() { PLAIN } else { DIM };
        for note in &section.notes {
            self.paragraph(note, GAP, paint);
        }
    }

    /// Several facts of one name become a list beside it.
    fn facts(&mut self, facts: &[Fact]) {
        let widest_name = facts.iter().map(|fact| width_of(&fact.name)).max().unwrap_or(0);
        let name_slot = Slot { start: GAP, width: widest_name.clamp(1, WIDEST_FACT_NAME), right: false };
        let text_start = name_slot.width + 2 * GAP;
        let text_slot = Slot { start: text_start, width: WIDTH - text_start, right: false };
        for namesakes in facts.chunk_by(|a, b| a.name == b.name) {
            if let [fact] = namesakes {
                self.cells(&[(name_slot, &fact.name, DIM), (text_slot, &fact.text, PLAIN)]);
                continue;
            }
            for (index, fact) in namesakes.iter().enumerate() {
                let name = if index == 0 { fact.name.as_str() } else { "" };
                self.cells(&[(name_slot, name, DIM), (text_slot, "-", DIM), (text_slot.indented(), &fact.text, PLAIN)]);
            }
        }
    }

    /// One row, over as many lines as its longest cell wraps to.
    fn cells(&mut self, cells: &[(Slot, &str, Paint)]) {
        let wrapped: Vec<Vec<String>> = cells.iter().map(|(slot, text, _)| wrap(text, slot.width)).collect();
        let height = wrapped.iter().map(Vec::len).max().unwrap_or(0);
        for index in 0..height {
            let mut pieces = Vec::new();
            for (&(slot, _, paint), lines) in cells.iter().zip(&wrapped) {
                let Some(text) = lines.get(index) else { continue };
                let padding = if slot.right { slot.width.saturating_sub(text.width()) } else { 0 };
                pieces.push((slot.start + padding, text.as_str(), paint));
            }
            self.line(pieces);
        }
    }

    fn table(&mut self, table: &Table) {
        for (index, part) in Layout::of(table).iter().enumerate() {
            if index > 0 {
                self.line([]);
            }
            let titles = part.columns.iter().map(|&(column, slot)| (slot, table.columns[column].title.as_str(), DIM));
            let titles = Vec::from_iter(titles.chain(part.bar.map(|slot| (slot, table.bar_title, DIM))));
            let is_one_group = table.groups().count() == 1;
            if !is_one_group {
                self.cells(&titles);
            }
            for (group, rows) in table.groups() {
                if !group.is_empty() {
                    self.paragraph(group, GAP, BOLD);
                }
                if is_one_group {
                    self.cells(&titles);
                }
                for row in rows {
                    self.row(row, part);
                }
            }
        }
    }

    fn row(&mut self, row: &Row, layout: &Layout) {
        let (text_paint, bar_paint) = match row.tone {
            Tone::Plain => (PLAIN, AnsiColor::Blue.on_default()),
            Tone::Muted => (DIM, DIM),
            Tone::Up => (AnsiColor::Yellow.on_default(), AnsiColor::Yellow.on_default()),
            Tone::Down => (AnsiColor::Cyan.on_default(), AnsiColor::Cyan.on_default()),
        };
        let bar = row.bar_text(layout.bar.map_or(0, |slot| slot.width));
        let cells = layout.columns.iter().map(|&(column, slot)| (slot, row.cells[column].as_str(), text_paint));
        let mut cells = Vec::from_iter(cells);
        cells.extend(layout.bar.map(|slot| (slot, bar.as_str(), bar_paint)));
        self.cells(&cells);
    }
}
