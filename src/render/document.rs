//! A report in words and tables, before any format lays it out. Its text is raw: each format escapes it.

use super::chart::{Chart, Ink};
use super::treemap::Treemap;

/// How every byline begins.
pub(super) const BYLINE: &str = "Measured by isoprof";

pub(super) struct Document {
    /// The command's name.
    pub title: String,
    /// The user's own title.
    pub heading: Option<String>,
    /// When, and by which version.
    pub byline: String,
    pub headline: Headline,
    /// What the headline's words mean, for a reader who did not run the command.
    pub terms: Vec<Fact>,
    pub sections: Vec<Section>,
    /// What to type to make each record again.
    pub commands: Vec<String>,
}

impl Document {
    pub const TERMS: &str = "In plain words";
    pub const COMMANDS: &str = "To measure it again";
}

/// What a reader must see even if they see nothing else.
#[derive(Default)]
pub(super) struct Headline {
    pub answer: Vec<String>,
    pub findings: Vec<String>,
    pub limits: Vec<Fact>,
}

impl Headline {
    pub const LIMITS: &str = "Limits";
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fact {
    pub name: String,
    pub text: String,
}

pub(super) fn fact(name: impl Into<String>, text: impl Into<String>) -> Fact {
    Fact { name: name.into(), text: text.into() }
}

/// Shown in the order of its fields.
#[derive(Default)]
pub(super) struct Section {
    pub title: String,
    pub depth: Depth,
    pub facts: Vec<Fact>,
    /// The tables as pictures, for a format that can draw. They hold no figure of their own.
    pub charts: Vec<Chart>,
    pub treemap: Option<Treemap>,
    pub tables: Vec<Table>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Depth {
    /// Always shown.
    #[default]
    Main,
    /// Left out of a terminal unless it is asked for.
    More,
    /// Also folded away in a page.
    Appendix,
}

impl Section {
    pub fn of_table(title: impl Into<String>, depth: Depth, table: Table) -> Self {
        Self { tables: vec![table], ..Self::new(title, depth) }
    }

    pub fn new(title: impl Into<String>, depth: Depth) -> Self {
        Self { title: title.into(), depth, ..Self::default() }
    }

    /// Without its empty parts, or nothing if no part is left.
    pub fn tidied(mut self) -> Option<Self> {
        self.facts.retain(|fact| !fact.text.is_empty());
        self.charts.retain(|chart| !chart.rows.is_empty());
        self.tables.retain(|table| !table.rows.is_empty());
        self.tables.iter_mut().for_each(Table::drop_empty_columns);
        let is_empty = self.facts.is_empty() && self.tables.is_empty() && self.notes.is_empty();
        (!is_empty).then_some(self)
    }
}

pub(super) struct Table {
    /// The first names the row.
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// What the bars show, where that is not plain.
    pub bar_title: &'static str,
}

pub(super) struct Column {
    pub title: String,
    pub numeric: bool,
}

pub(super) fn words(title: impl Into<String>) -> Column {
    Column { title: title.into(), numeric: false }
}

pub(super) fn figures(title: impl Into<String>) -> Column {
    Column { title: title.into(), numeric: true }
}

#[derive(Default)]
pub(super) struct Row {
    /// A heading shared with the neighbouring rows.
    pub group: String,
    pub cells: Vec<String>,
    pub tone: Tone,
    /// A bar for formats that have no charts: a solid part, then a faint one, as fractions of the full width.
    pub bar: [f64; 2],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Tone {
    #[default]
    Plain,
    /// A baseline, or a row without figures.
    Muted,
    /// Slower, larger, or over a budget.
    Up,
    /// Faster or smaller.
    Down,
}

impl Tone {
    pub fn ink(self) -> Ink {
        match self {
            Self::Up => Ink::Up,
            Self::Down => Ink::Down,
            Self::Plain | Self::Muted => Ink::Neutral,
        }
    }
}

/// The text of a figure, or an empty cell.
pub(super) fn cell<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> String {
    figure.map(show).unwrap_or_default()
}

pub(super) fn row(cells: impl IntoIterator<Item = impl Into<String>>) -> Row {
    Row { cells: cells.into_iter().map(Into::into).collect(), ..Row::default() }
}

impl Row {
    pub fn under(self, group: impl Into<String>) -> Self {
        Self { group: group.into(), ..self }
    }

    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    /// With a bar whose full width stands for `full`.
    pub fn with_bar(self, parts: [f64; 2], full: f64) -> Self {
        let fraction = |part: f64| if part / full > 0.0 { (part / full).min(1.0) } else { 0.0 };
        Self { bar: parts.map(fraction), ..self }
    }

    pub fn has_bar(&self) -> bool {
        self.bar != [0.0; 2]
    }

    /// The bar in block characters, at most `width` wide.
    pub fn bar_text(&self, width: usize) -> String {
        const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
        let [solid, faint] = self.bar.map(|part| part * width as f64);
        let cells = ((solid + faint).round() as usize).min(width);
        if faint > 0.0 && cells > 0 {
            let solid = (solid.round() as usize).min(cells);
            "█".repeat(solid) + &"░".repeat(cells - solid)
        } else {
            let eighths = ((solid + faint) * 8.0).ceil() as usize;
            "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
        }
    }
}

impl Table {
    /// A short row is filled up with empty cells.
    pub fn new(columns: impl IntoIterator<Item = Column>, rows: impl IntoIterator<Item = Row>) -> Self {
        let columns = Vec::from_iter(columns);
        let mut rows = Vec::from_iter(rows);
        for row in &mut rows {
            row.cells.resize(columns.len(), String::new());
        }
        Self { columns, rows, bar_title: "" }
    }

    /// With one heading over all its rows.
    pub fn under(mut self, group: &str) -> Self {
        for row in &mut self.rows {
            row.group = group.to_owned();
        }
        self
    }

    pub fn groups(&self) -> impl Iterator<Item = (&str, &[Row])> {
        self.rows.chunk_by(|a, b| a.group == b.group).map(|rows| (rows[0].group.as_str(), rows))
    }

    pub fn has_bars(&self) -> bool {
        self.rows.iter().any(Row::has_bar)
    }

    fn drop_empty_columns(&mut self) {
        for index in (1..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row.cells[index].is_empty()) {
                self.columns.remove(index);
                for row in &mut self.rows {
                    row.cells.remove(index);
                }
            }
        }
    }
}
