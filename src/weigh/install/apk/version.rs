//! The order of apk's versions: `NUMBER{.NUMBER}[LETTER]{_SUFFIX[NUMBER]}[-rNUMBER]`.

use std::cmp::Ordering;

const BEFORE_RELEASE: [&str; 4] = ["alpha", "beta", "pre", "rc"];
const AFTER_RELEASE: [&str; 5] = ["cvs", "svn", "git", "hg", "p"];

/// Where two versions first differ, the one with the earlier kind of part is the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    BeforeRelease(usize),
    End,
    Revision(u64),
    SuffixNumber(u64),
    AfterRelease(usize),
    Letter(u8),
    /// A number after a dot, such as the 02 of 1.02. The more zeros it begins with, the earlier it is.
    Number {
        fewer_zeros: isize,
        value: u64,
    },
    /// What follows is not a version, and is ignored.
    Unreadable,
}

pub(super) fn compare(one: &str, other: &str) -> Ordering {
    parts(one).chain([Part::End]).cmp(parts(other).chain([Part::End]))
}

/// The order for `~`, in which 1.2.3 equals 1.2. Only the parts that both versions have are compared.
pub(super) fn compare_loosely(one: &str, other: &str) -> Ordering {
    let first_difference = parts(one).zip(parts(other)).find(|(one, other)| one != other);
    match first_difference {
        Some((one, other)) if std::mem::discriminant(&one) == std::mem::discriminant(&other) => one.cmp(&other),
        _ => Ordering::Equal,
    }
}

fn parts(mut rest: &str) -> impl Iterator<Item = Part> {
    let mut previous = None;
    std::iter::from_fn(move || {
        if rest.is_empty() || previous == Some(Part::Unreadable) {
            return None;
        }
        previous = Some(take_part(&mut rest, previous).unwrap_or(Part::Unreadable));
        previous
    })
}

fn take_part(rest: &mut &str, previous: Option<Part>) -> Option<Part> {
    if take_prefix(rest, ".") {
        let zeros = rest.bytes().take_while(|&digit| digit == b'0').count();
        return Some(Part::Number { fewer_zeros: -(zeros as isize), value: take_number(rest)? });
    }
    if take_prefix(rest, "-r") {
        return take_number(rest).map(Part::Revision);
    }
    if take_prefix(rest, "_") {
        let before = BEFORE_RELEASE.iter().position(|suffix| take_prefix(rest, suffix)).map(Part::BeforeRelease);
        return before.or_else(|| AFTER_RELEASE.iter().position(|it| take_prefix(rest, it)).map(Part::AfterRelease));
    }
    match (rest.as_bytes()[0], previous) {
        (letter @ b'a'..=b'z', Some(Part::Number { .. })) => {
            *rest = &rest[1..];
            Some(Part::Letter(letter))
        }
        (_, Some(Part::BeforeRelease(_) | Part::AfterRelease(_))) => take_number(rest).map(Part::SuffixNumber),
        _ => Some(Part::Number { fewer_zeros: 0, value: take_number(rest)? }),
    }
}

fn take_prefix(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn take_number(rest: &mut &str) -> Option<u64> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    digits.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_apk_sorts_them() {
        let rising = "1.0_alpha 1.0_alpha2 1.0_pre1 1.0_rc1 1.0_rc1-r1 1.0 1.0-r0 1.0-r2 1.0-r10 1.0_git1 1.0_p1 1.0a \
                      1.0b 1.0.1 1.02 1.1 1.9 1.10 2 10";
        let rising: Vec<_> = rising.split(' ').collect();
        for (at, one) in rising.iter().enumerate() {
            for (other_at, other) in rising.iter().enumerate() {
                assert_eq!(compare(one, other), at.cmp(&other_at), "{one} {other}");
            }
        }
        assert!(compare_loosely("3.12.11-r0", "3.12").is_eq());
        assert!(compare_loosely("3.120", "3.12").is_gt());
    }
}
