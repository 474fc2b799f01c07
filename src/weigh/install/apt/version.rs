//! The order of Debian's versions: `[EPOCH:]UPSTREAM[-REVISION]`, as deb-version(7) defines it.

use std::cmp::Ordering;

pub(super) fn compare(one: &str, other: &str) -> Ordering {
    let orders = parts(one).into_iter().zip(parts(other)).map(|(one, other)| compare_part(one, other));
    orders.fold(Ordering::Equal, Ordering::then)
}

fn parts(version: &str) -> [&[u8]; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision].map(str::as_bytes)
}

/// Runs of other characters and of digits take turns.
fn compare_part(mut one: &[u8], mut other: &[u8]) -> Ordering {
    while !one.is_empty() || !other.is_empty() {
        let words = compare_words(take_run(&mut one, false), take_run(&mut other, false));
        let order = words.then(number(take_run(&mut one, true)).cmp(&number(take_run(&mut other, true))));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

fn take_run<'a>(text: &mut &'a [u8], of_digits: bool) -> &'a [u8] {
    let length = text.iter().take_while(|byte| byte.is_ascii_digit() == of_digits).count();
    let (run, rest) = text.split_at(length);
    *text = rest;
    run
}

/// A key that sorts digits by their value, however many there are.
fn number(digits: &[u8]) -> (usize, &[u8]) {
    let significant = &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..];
    (significant.len(), significant)
}

/// A tilde comes before the end of a word, and letters come before other characters.
fn compare_words(one: &[u8], other: &[u8]) -> Ordering {
    let rank = |byte: Option<&u8>| match byte {
        Some(b'~') => (0, 0),
        None => (1, 0),
        Some(&letter) if letter.is_ascii_alphabetic() => (2, letter),
        Some(&sign) => (3, sign),
    };
    let places = 0..one.len().max(other.len());
    places.clone().map(|at| rank(one.get(at))).cmp(places.map(|at| rank(other.get(at))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_dpkg_sorts_them() {
        let rising = "1.0~~ 1.0~~a 1.0~rc1 1.0 1.0-1~bpo1 1.0-1 1.0-1+b1 1.0-2 1.0a 1.0+x 1.0-1-1 1.0.1 1.9 1.10 \
                      99999999999999999999998 99999999999999999999999 1:0.1 10:0";
        let rising: Vec<_> = rising.split(' ').collect();
        for (at, one) in rising.iter().enumerate() {
            for (other_at, other) in rising.iter().enumerate() {
                assert_eq!(compare(one, other), at.cmp(&other_at), "{one} {other}");
            }
        }
        assert!(compare("0:1.01-0", "1.1").is_eq());
    }
}
