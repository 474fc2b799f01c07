//! The order of pkg's versions, such as `1.26.2_9,3`: version 1.26.2, port revision 9, epoch 3.

use std::cmp::Ordering;

/// Words that begin a component of their own, so that `1.0rc1` comes before `1.0`.
const STAGES: [&str; 6] = ["pl", "snap", "alpha", "beta", "pre", "rc"];

pub(super) fn compare(one: &str, other: &str) -> Ordering {
    let (one, other) = (Version::parse(one), Version::parse(other));
    let compare_groups = |one: &Vec<Component>, other: &Vec<Component>| padded(one, other, Component::cmp);
    let by_groups = padded(&one.groups, &other.groups, compare_groups);
    one.epoch.cmp(&other.epoch).then(by_groups).then(one.revision.cmp(&other.revision))
}

/// Compares two lists as if the shorter went on with defaults, so that `1.0` equals `1.0.0`.
fn padded<T: Default>(one: &[T], other: &[T], compare: impl Fn(&T, &T) -> Ordering) -> Ordering {
    let blank = T::default();
    for index in 0..one.len().max(other.len()) {
        let order = compare(one.get(index).unwrap_or(&blank), other.get(index).unwrap_or(&blank));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

struct Version {
    epoch: i64,
    /// What stands between plus signs.
    groups: Vec<Vec<Component>>,
    revision: i64,
}

/// Such as `2b3`. A missing number or patch level comes before zero.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Component {
    number: i64,
    letter: Option<char>,
    patch: i64,
}

impl Version {
    fn parse(text: &str) -> Self {
        let text = text.to_ascii_lowercase();
        let (text, mut epoch) = text.rsplit_once(',').unwrap_or((&text, ""));
        let (text, mut revision) = text.rsplit_once('_').unwrap_or((text, ""));
        Self {
            epoch: take_number(&mut epoch).unwrap_or(0),
            groups: text.split('+').map(components).collect(),
            revision: take_number(&mut revision).unwrap_or(0),
        }
    }
}

fn components(mut rest: &str) -> Vec<Component> {
    let mut found = Vec::new();
    while !rest.is_empty() {
        let number = take_number(&mut rest);
        let mut component = Component { number: number.unwrap_or(-1), ..Component::default() };
        let after_word = rest.trim_start_matches(|it: char| it.is_ascii_alphabetic());
        let word = &rest[..rest.len() - after_word.len()];
        let begins_next_component = number.is_some() && STAGES.contains(&word);
        if !word.is_empty() && !begins_next_component {
            rest = after_word;
            // A patch level comes before every other stage.
            component.letter = if word == "pl" { None } else { word.chars().next() };
            component.patch = take_number(&mut rest).unwrap_or(-1);
        }
        found.push(component);
        rest = rest.trim_start_matches(|it: char| !it.is_ascii_alphanumeric());
    }
    found
}

fn take_number(text: &mut &str) -> Option<i64> {
    let rest = text.trim_start_matches(|it: char| it.is_ascii_digit());
    let digits = &text[..text.len() - rest.len()];
    *text = rest;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(i64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_as_pkg_orders_them() {
        let ascending = "1.0.pl1 1.0alpha2 1.0.b1 1.0rc1 1.0rc10 1.0 1.0_1 1.0_10 1.0+1 1.0.1 1.0a 1.0a0 1.0b 1.9 1.10 \
                         99999999999999999999 0.1,1 0.1_1,1 0.0,2";
        let ascending: Vec<_> = ascending.split(' ').collect();
        for (i, one) in ascending.iter().enumerate() {
            for (j, other) in ascending.iter().enumerate() {
                assert_eq!(compare(one, other), i.cmp(&j), "{one} against {other}");
            }
        }
        assert_eq!(compare("1.0A", "1.0a.0_0,0"), Ordering::Equal);
    }
}
