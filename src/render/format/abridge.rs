//! Shortens a document, for a format that has only so much room.

use crate::render::document::{Document, Fact, Section, Tone, row};
use crate::render::text::{clip, counted};

/// How much of everything is kept.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// The rows of a table, and the items of any other list.
    items: usize,
    /// The characters of one text.
    characters: usize,
}

/// Ever smaller. In the last, a headline of nothing but the longest escapes takes under 60,000 bytes.
pub(super) const ROOMS: [Room; 6] = [
    Room { items: 200, characters: 2000 },
    Room { items: 100, characters: 2000 },
    Room { items: 50, characters: 1000 },
    Room { items: 25, characters: 500 },
    Room { items: 10, characters: 300 },
    Room { items: 3, characters: 200 },
];

impl Room {
    pub(super) fn fit(self, document: &mut Document) {
        document.heading.iter_mut().for_each(|heading| self.text(heading));
        self.text(&mut document.byline);
        self.texts(&mut document.headline.answer);
        self.texts(&mut document.headline.findings);
        self.facts(&mut document.headline.limits);
        self.facts(&mut document.terms);
        self.texts(&mut document.commands);
        document.sections.iter_mut().for_each(|section| self.section(section));
    }

    fn section(self, section: &mut Section) {
        self.text(&mut section.title);
        self.facts(&mut section.facts);
        self.texts(&mut section.notes);
        for table in &mut section.tables {
            table.columns.iter_mut().for_each(|column| self.text(&mut column.title));
            if table.rows.len() > self.items {
                let left_out = table.rows.split_off(self.items);
                let mut last = row([format!("and {}", counted(left_out.len(), "more row"))]).toned(Tone::Muted);
                last.cells.resize(table.columns.len(), String::new());
                last.group = table.rows[self.items - 1].group.clone();
                table.rows.push(last);
            }
            for row in &mut table.rows {
                self.text(&mut row.group);
                row.cells.iter_mut().for_each(|cell| self.text(cell));
            }
        }
    }

    /// The last is kept, since among findings it is the budgets'.
    fn texts(self, texts: &mut Vec<String>) {
        if texts.len() > self.items + 1 {
            texts.drain(self.items..texts.len() - 1);
        }
        texts.iter_mut().for_each(|text| self.text(text));
    }

    fn facts(self, facts: &mut Vec<Fact>) {
        facts.truncate(self.items);
        for fact in facts {
            *fact = Fact { name: clip(&fact.name, self.characters / 4), text: clip(&fact.text, self.characters) };
        }
    }

    fn text(self, text: &mut String) {
        if text.len() > self.characters {
            *text = clip(text, self.characters);
        }
    }
}
