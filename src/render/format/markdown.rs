//! Markdown, as a pull request renders it.

use super::abridge::ROOMS;
use super::style::Style;
use crate::render::document::{Depth, Document, Fact, Headline, Section, Table};
use crate::render::report::Report;
use crate::render::text::printable;
use crate::render::view;

const BAR_WIDTH: usize = 12;
/// A comment on GitHub holds 65,536 characters. This leaves some for whatever posts it.
const MOST_BYTES: usize = 65_000;
const ABRIDGED: &str = "This is shortened to fit in a comment. The page and the JSON have all of it.";

pub(super) fn write(report: &Report, _: Style) -> String {
    let mut document = view::document(report);
    let whole = lay_out(&document, None);
    if whole.len() <= MOST_BYTES {
        return whole;
    }
    for room in ROOMS {
        document = view::document(report);
        room.fit(&mut document);
        let text = lay_out(&document, Some(ABRIDGED));
        if text.len() <= MOST_BYTES {
            return text;
        }
    }
    document.commands.clear();
    loop {
        let text = lay_out(&document, Some(ABRIDGED));
        if text.len() <= MOST_BYTES || document.sections.is_empty() {
            return text;
        }
        document.sections.truncate(document.sections.len() * 3 / 4);
    }
}

fn lay_out(document: &Document, last_note: Option<&str>) -> String {
    let title = document.heading.as_ref().unwrap_or(&document.title);
    let mut blocks = vec![format!("## {}", escape(title)), headline(&document.headline)];
    if !document.terms.is_empty() {
        let sentence = |term: &Fact| format!("**{}** {}", escape(&term.name), escape(&term.text));
        blocks.push(format!("{}: {}", Document::TERMS, Vec::from_iter(document.terms.iter().map(sentence)).join(" ")));
    }
    let (folded, open): (Vec<_>, Vec<_>) =
        document.sections.iter().partition(|section| section.depth == Depth::Appendix);
    blocks.extend(open.into_iter().flat_map(section));
    if !document.commands.is_empty() {
        // Nothing on an indented line is markup.
        let lines: Vec<String> =
            document.commands.iter().map(|command| format!("    {}", printable(command))).collect();
        blocks.extend([format!("### {}", Document::COMMANDS), lines.join("\n")]);
    }
    if !folded.is_empty() {
        blocks.push("<details>\n<summary>Details</summary>".to_owned());
        blocks.extend(folded.into_iter().flat_map(section));
        blocks.push("</details>".to_owned());
    }
    blocks.extend(last_note.map(str::to_owned));
    blocks.push(escape(&document.byline) + ".");
    blocks.join("\n\n") + "\n"
}

/// One quotation, so that the limits are copied with the answer.
fn headline(headline: &Headline) -> String {
    let mut blocks = vec![format!("**{}**", escape(&headline.answer.join(" "))), escape(&headline.findings.join(" "))];
    if !headline.limits.is_empty() {
        blocks.push(format!("{}:\n\n{}", Headline::LIMITS, facts(&headline.limits)));
    }
    blocks.retain(|block| !block.is_empty());
    let quoted = |line: &str| format!("> {line}").trim_end().to_owned();
    blocks.join("\n\n").lines().map(quoted).collect::<Vec<_>>().join("\n")
}

fn section(section: &Section) -> Vec<String> {
    let mut blocks = vec![format!("### {}", escape(&section.title)), facts(&section.facts)];
    blocks.extend(section.tables.iter().map(table));
    blocks.extend(section.notes.iter().map(|note| escape(note)));
    blocks.retain(|block| !block.is_empty());
    blocks
}

fn facts(facts: &[Fact]) -> String {
    let item = |fact: &Fact| format!("- **{}:** {}", escape(&fact.name), escape(&fact.text));
    facts.iter().map(item).collect::<Vec<_>>().join("\n")
}

/// Several groups of rows are named in a first column. A single one is named above the table.
fn table(table: &Table) -> String {
    let has_group_column = table.groups().count() > 1;
    let has_bars = table.has_bars();
    let line = |group: String, mut cells: Vec<String>, bar: String| {
        if has_group_column {
            cells.insert(0, group);
        }
        if has_bars {
            cells.push(bar);
        }
        format!("| {} |", cells.join(" | "))
    };
    let titles = table.columns.iter().map(|column| escape(&column.title));
    let rules = table.columns.iter().map(|column| if column.numeric { "--:" } else { "---" }.to_owned());
    let mut lines = vec![
        line(String::new(), titles.collect(), escape(table.bar_title)),
        line("---".to_owned(), rules.collect(), "---".to_owned()),
    ];
    for (group, rows) in table.groups() {
        let mut heading = if group.is_empty() { String::new() } else { format!("**{}**", escape(group)) };
        if !has_group_column && !heading.is_empty() {
            lines.insert(0, format!("{heading}\n"));
        }
        for row in rows {
            let cells = row.cells.iter().map(|cell| escape(cell)).collect();
            lines.push(line(std::mem::take(&mut heading), cells, row.bar_text(BAR_WIDTH)));
        }
    }
    lines.join("\n")
}

/// Text that stays text: no markup, no link, and no mention of a person or an issue.
fn escape(raw: &str) -> String {
    const ZERO_WIDTH_SPACE: &str = "&#8203;";
    let text = printable(raw.trim());
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            _ if is_markup(before, c, after) => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
        // These are found after escapes are undone, so only a character between the halves stops them.
        let names_person = c == '@' && !after.starts_with("sha256:");
        let names_issue = c == '#' && after.starts_with(char::is_numeric);
        if names_person || names_issue {
            escaped += ZERO_WIDTH_SPACE;
        }
    }
    escaped
}

fn is_markup(before: &str, c: char, after: &str) -> bool {
    let ends_word = after.is_empty() || after.starts_with(' ');
    let is_inside_word = || before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
    let follows_list_number = || before.len() < 10 && before.bytes().all(|digit| digit.is_ascii_digit());
    let follows_www =
        || before.get(before.len().saturating_sub(3)..).is_some_and(|end| end.eq_ignore_ascii_case("www"));
    match c {
        '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' | '#' => true,
        '_' => !is_inside_word(),
        '-' | '+' => before.is_empty() && (ends_word || after.starts_with(c)),
        '.' | ')' if ends_word => follows_list_number(),
        '.' => follows_www(),
        ':' => after.starts_with("//"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn ordinary_names_and_figures_are_left_alone() {
        for text in ["x86_64", "+19.5%", "-0.1 to +0.3", "ghcr.io/a/b@sha256:00", "1:2.38.1-5+deb12u3", "(a b)"] {
            assert_eq!(escape(text), text);
        }
    }

    #[test]
    fn markup_links_and_mentions_are_disarmed() {
        assert_eq!(escape("![a](https://b) `c`|<i>"), r"!\[a\](https\://b) \`c\`\|&lt;i&gt;");
        assert_eq!(escape("@admin #1 www.a.b _c_"), r"@&#8203;admin \#&#8203;1 www\.a.b \_c\_");
        assert_eq!(["- a", "1. a", "---", "    a"].map(escape), [r"\- a", r"1\. a", r"\---", "a"]);
    }
}
