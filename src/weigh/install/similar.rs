//! The names that were probably meant by one that no package has.

use std::io;

use anyhow::anyhow;

use crate::Watch;
use crate::weigh::io::interruptible;

const SUGGESTIONS: usize = 3;
/// No longer name is a slip of the hand, and comparing one takes time.
const LONGEST_COMPARED: usize = 100;

/// The error for `typed`, which is none of `names`.
pub(super) fn unknown<'a>(typed: &str, names: impl Iterator<Item = &'a str>, watch: &dyn Watch) -> anyhow::Error {
    match nearest(typed, names, watch) {
        Ok(similar) if similar.is_empty() => anyhow!("no package is named {typed:.100}"),
        Ok(similar) => anyhow!("no package is named {typed:.100}; did you mean {}?", similar.join(" or ")),
        Err(error) => error.into(),
    }
}

fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>, watch: &dyn Watch) -> io::Result<Vec<&'a str>> {
    // It may be an origin, or a name with an image's tag.
    let without_category = typed.rsplit('/').next().unwrap_or_default();
    let typed = without_category.split([':', '@']).next().unwrap_or_default().to_lowercase();
    let mut ranked = Vec::new();
    for name in names.filter(|name| name.len() <= LONGEST_COMPARED) {
        interruptible::check(watch)?;
        if let Some(distance) = distance(&typed, &name.to_lowercase()) {
            ranked.push((distance, name));
        }
    }
    ranked.sort_unstable();
    ranked.dedup();
    let Some(&(nearest, _)) = ranked.first() else { return Ok(Vec::new()) };
    ranked.retain(|&(distance, _)| distance == nearest);
    Ok(ranked.into_iter().map(|(_, name)| name).take(SUGGESTIONS).collect())
}

/// How far `name` is from what was typed, if it is near at all.
fn distance(typed: &str, name: &str) -> Option<usize> {
    if typed == name {
        return Some(0);
    }
    if typed.len() > LONGEST_COMPARED || typed.is_empty() {
        return None;
    }
    let bare_name = without_numbers(name);
    // `python3` for `python311`, or a version that the repository has moved on from.
    if bare_name == without_numbers(typed).trim_end_matches('-') {
        return Some(1);
    }
    // `postgresql` for `postgresql17-server`.
    if bare_name.split('-').any(|word| word == typed) {
        return Some(3);
    }
    let most_edits = (typed.len() / 3).clamp(1, 3);
    if typed.len().abs_diff(name.len()) > most_edits {
        return None;
    }
    let edits = strsim::osa_distance(typed, name);
    (edits <= most_edits).then_some(2 * edits)
}

fn without_numbers(name: &str) -> String {
    name.replace(|character: char| character.is_ascii_digit() || character == '.', "")
}
