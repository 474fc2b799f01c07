//! What one package says of another: `Depends: a (>= 2) | b` and its like.

use std::cmp::Ordering;

use anyhow::{Context, Result};

use crate::weigh::install::names::Name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// `Depends` or `Pre-Depends`.
    Depends,
    /// `Conflicts` or `Breaks`.
    Conflicts,
    Recommends,
    Suggests,
}

#[derive(Clone, Copy)]
pub(super) struct Relation {
    pub kind: Kind,
    pub target: Name,
    pub bound: Option<(Operator, Name)>,
    /// The next relation would do as well.
    pub has_alternative: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Earlier,
    AtMost,
    Exactly,
    AtLeast,
    Later,
}

/// A lone `<` or `>` is an old spelling that includes the bound.
const OPERATORS: [(&str, Operator); 7] = [
    ("<<", Operator::Earlier),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    (">>", Operator::Later),
    ("=", Operator::Exactly),
    ("<", Operator::AtMost),
    (">", Operator::AtLeast),
];

impl Operator {
    /// `order` is that of a version to the bound.
    pub fn allows(self, order: Ordering) -> bool {
        match self {
            Self::Earlier => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Exactly => order.is_eq(),
            Self::AtLeast => order.is_ge(),
            Self::Later => order.is_gt(),
        }
    }

    pub fn spelling(self) -> &'static str {
        OPERATORS.iter().find(|&&(_, operator)| operator == self).map_or("", |&(spelling, _)| spelling)
    }
}

/// A relation as it is written.
pub(super) struct Term<'a> {
    pub target: &'a str,
    pub bound: Option<(Operator, &'a str)>,
    pub has_alternative: bool,
}

pub(super) fn terms(field: &str) -> impl Iterator<Item = Result<Term<'_>>> {
    let written = field.split_inclusive([',', '|']).filter(|text| !text.trim_end_matches(',').trim_ascii().is_empty());
    written.map(|text| term(text).with_context(|| format!("`{:.100}` is not a relation", text.trim_ascii())))
}

fn term(text: &str) -> Option<Term<'_>> {
    let has_alternative = text.ends_with('|');
    let text = text.trim_end_matches([',', '|']).trim_ascii();
    let (target, bound) = match text.split_once('(') {
        Some((target, rest)) => (target.trim_ascii(), Some(bound(rest.strip_suffix(')')?.trim_ascii()))),
        None => (text, None),
    };
    let is_name = !target.is_empty() && !target.bytes().any(|byte| byte.is_ascii_whitespace());
    is_name.then_some(Term { target, bound, has_alternative })
}

fn bound(text: &str) -> (Operator, &str) {
    let split = |&(spelling, operator)| Some((operator, text.strip_prefix::<&str>(spelling)?.trim_ascii()));
    OPERATORS.iter().find_map(split).unwrap_or((Operator::Exactly, text))
}
