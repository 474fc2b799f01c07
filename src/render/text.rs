//! Words: making a stranger's text harmless, and joining our own.

use std::fmt::Display;

use super::number;

pub(super) const NO_BREAK_SPACE: char = '\u{a0}';

/// Text from anywhere, made safe to show on one line of a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Controls, and the invisible characters that break a line, reorder it or hide in a name.
pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

/// [`printable`], with no-break spaces that keep a figure on one line with its unit and its uncertainty.
pub(super) fn unbroken(text: &str) -> String {
    const UNITS: [&str; 12] = ["B", "kB", "MB", "GB", "TB", "KiB", "ns", "µs", "ms", "s", "Mbit/s", "Gbit/s"];
    let mut joined = String::with_capacity(text.len());
    for (index, word) in printable(text).split(' ').enumerate() {
        let is_unit = UNITS.contains(&word.trim_end_matches(['.', ',', ';', ':', ')']));
        let follows_figure = joined.ends_with(|c: char| c.is_ascii_digit());
        let clings = word.starts_with('±') || (is_unit && follows_figure);
        if index > 0 {
            joined.push(if clings { NO_BREAK_SPACE } else { ' ' });
        }
        joined += word;
    }
    joined
}

/// At most `limit` characters, with runs of white space as one space.
pub(super) fn clip(text: &str, limit: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let text = words.join(" ");
    if text.chars().count() <= limit {
        return text;
    }
    text.chars().take(limit - 1).chain(['…']).collect()
}

/// At most `limit` characters of a path, whose end tells the most.
pub(super) fn clip_path(path: &str, limit: usize) -> String {
    let length = path.chars().count();
    if length <= limit {
        return path.to_owned();
    }
    let start = limit / 3;
    path.chars().take(start).chain(['…']).chain(path.chars().skip(length - (limit - start - 1))).collect()
}

/// `a, b and c`.
pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    list_some(items, usize::MAX)
}

/// `a, b and 5 more`.
pub(super) fn list_some(items: impl IntoIterator<Item = impl Display>, limit: usize) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len().saturating_sub(1) > limit {
        let rest = items.split_off(limit);
        items.push(format!("{} more", rest.len()));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// `1 file`, `2 files`.
pub(super) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", number::count(count), if count == 1 { "" } else { "s" })
}

/// The parts that are present, with `separator` between them.
pub(super) fn join(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_reordering_marks_become_visible() {
        assert_eq!(printable("a\u{1b}[2J\u{9b}\n\u{202e}é"), r"a\u{1b}[2J\u{9b}\n\u{202e}é");
    }

    #[test]
    fn lists_read_as_prose() {
        assert_eq!(list(["a"]), "a");
        assert_eq!(list(["a", "b", "c"]), "a, b and c");
        assert_eq!(list_some(["a", "b", "c"], 2), "a, b and c");
        assert_eq!(list_some(["a", "b", "c", "d"], 2), "a, b and 2 more");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("é \n é", 3), "é é");
        assert_eq!(clip("éééé", 3), "éé…");
    }
}
