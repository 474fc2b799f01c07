//! A condition on a name, as in `musl`, `libssl3>=3.5`, `python3~3.12` or `!libressl`.

use std::cmp::Ordering;
use std::fmt;

use anyhow::{Result, ensure};

use super::version;

/// `T` is the name's and the version's text, or what stands for it.
#[derive(Clone, Copy)]
pub(super) struct Dependency<T> {
    pub name: T,
    pub bound: Option<(Operator, T)>,
    /// Nothing that fits may be installed.
    pub is_conflict: bool,
}

/// The versions that fit, by their order to a bound.
#[derive(Clone, Copy)]
pub(super) struct Operator {
    earlier: bool,
    equal: bool,
    later: bool,
    is_loose: bool,
}

impl<'a> Dependency<&'a str> {
    pub fn parse(word: &'a str) -> Result<Self> {
        const SIGNS: [char; 4] = ['<', '>', '=', '~'];
        let rest = word.strip_prefix('!').unwrap_or(word);
        let (name, condition) = rest.split_at(rest.find(SIGNS).unwrap_or(rest.len()));
        let version = condition.trim_start_matches(SIGNS);
        let signs = &condition[..condition.len() - version.len()];
        ensure!(!name.is_empty() && signs.is_empty() == version.is_empty(), "`{word:.100}` is not a dependency");
        let is_loose = signs.contains('~');
        let equal = is_loose || signs.contains('=');
        let operator = Operator { earlier: signs.contains('<'), equal, later: signs.contains('>'), is_loose };
        let bound = (!signs.is_empty()).then_some((operator, version));
        Ok(Self { name, bound, is_conflict: rest.len() < word.len() })
    }
}

impl Operator {
    pub const EQUAL: Self = Self { earlier: false, equal: true, later: false, is_loose: false };

    pub fn allows(self, version: &str, bound: &str) -> bool {
        let compare = if self.is_loose { version::compare_loosely } else { version::compare };
        match compare(version, bound) {
            Ordering::Less => self.earlier,
            Ordering::Equal => self.equal,
            Ordering::Greater => self.later,
        }
    }
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signs = [(self.earlier, "<"), (self.later, ">"), (self.equal, if self.is_loose { "~" } else { "=" })];
        signs.into_iter().filter(|&(applies, _)| applies).try_for_each(|(_, sign)| f.write_str(sign))
    }
}
