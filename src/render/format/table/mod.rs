//! The terminal view: 80 columns, the answer first.

mod layout;

use anstyle::{AnsiColor, Style as Paint};
use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use self::layout::{GAP, Layout, Slot, WIDTH, width_of};
use super::Style;
use crate::render::document::{Depth, Fact, Headline, Row, Section, Table, Tone};
use crate::render::text::{NO_BREAK_SPACE, unbroken};
use crate::render::{Report, view};

const WIDEST_FACT_NAME: usize = 26;

const PLAIN: Paint = Paint::new();
const BOLD: Paint = Paint::new().bold();
const DIM: Paint = Paint::new().dimmed();
const HEADING: Paint = BOLD.underline();

pub(super) fn write(report: &Report, style: Style) -> String {
    let document = view::document(report);
    let mut screen = Screen { text: String::new(), colour: style.colour };
    screen.headline(&document.headline);
    let is_shown = |section: &&Section| style.details || section.depth == Depth::Main;
    document.sections.iter().filter(is_shown).for_each(|section| screen.section(section));
    screen.line([]);
    let more = if document.sections.iter().all(|section| is_shown(&section)) { "" } else { " --details shows more." };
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
        wrap(text, WIDTH - indent).iter().for_each(|line| self.line([(indent, line.as_str(), paint)]));
    }

    fn heading(&mut self, title: &str) {
        self.line([]);
        self.paragraph(title, 0, HEADING);
    }

    fn headline(&mut self, headline: &Headline) {
        headline.answer.iter().for_each(|sentence| self.paragraph(sentence, 0, BOLD));
        let line = Slot { start: 0, width: WIDTH, right: false };
        headline.findings.iter().for_each(|text| self.cells(&[(line, "-", DIM), (line.indented(), text, PLAIN)]));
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
        section.notes.iter().for_each(|note| self.paragraph(note, GAP, paint));
    }

    fn facts(&mut self, facts: &[Fact]) {
        let names = facts.iter().map(|fact| width_of(&fact.name)).max().unwrap_or(0).clamp(1, WIDEST_FACT_NAME);
        let slots = [(GAP, names), (names + 2 * GAP, WIDTH - names - 2 * GAP)];
        let [name, text] = slots.map(|(start, width)| Slot { start, width, right: false });
        for named in facts.chunk_by(|a, b| a.name == b.name) {
            let name_and_text = |index: usize, slot| {
                [(name, if index == 0 { named[0].name.as_str() } else { "" }, DIM), (slot, &named[index].text, PLAIN)]
            };
            match named.len() {
                1 => self.cells(&name_and_text(0, text)),
                count => (0..count).for_each(|index| {
                    let [name, item] = name_and_text(index, text.indented());
                    self.cells(&[name, (text, "-", DIM), item]);
                }),
            }
        }
    }

    /// One row, over as many lines as its longest cell wraps to.
    fn cells(&mut self, cells: &[(Slot, &str, Paint)]) {
        let wrapped: Vec<_> = cells.iter().map(|(slot, text, _)| wrap(text, slot.width)).collect();
        for index in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
            self.line(cells.iter().zip(&wrapped).filter_map(|(&(slot, _, paint), lines)| {
                let text = lines.get(index)?.as_str();
                Some((slot.start + if slot.right { slot.width.saturating_sub(text.width()) } else { 0 }, text, paint))
            }));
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
                rows.iter().for_each(|row| self.row(row, part));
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
        let bar = layout.bar.map(|slot| (slot, row.bar_text(slot.width)));
        let cells = layout.columns.iter().map(|&(column, slot)| (slot, row.cells[column].as_str(), text_paint));
        self.cells(&Vec::from_iter(cells.chain(bar.as_ref().map(|(slot, bar)| (*slot, bar.as_str(), bar_paint)))));
    }
}
