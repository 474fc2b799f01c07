//! Whether a slim image answered as the original did.

use anyhow::{Context, Result, bail};

use super::visit::Visit;

/// How much was the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    Statuses,
    Bodies,
}

/// An error says what differed. `again` serves the original once more, to see whether its bodies repeat. That comes
/// after the slim image's turn, so that a body which tells the time cannot repeat unless the slim image's did too.
pub fn compare(original: &Visit, slim: &Visit, again: impl FnOnce() -> Result<Visit>) -> Result<Likeness> {
    let pairs = || original.answers.iter().zip(&slim.answers);
    if let Some((expected, found)) = pairs().find(|(expected, found)| expected.status != found.status) {
        bail!("it gave {} where the original gave {}", found.status, expected.status);
    }
    if let (None, Some(wrong)) = (&original.error, &slim.error) {
        bail!("under load {wrong}, and the original does not");
    }
    let Some((expected, found)) = pairs().find(|(expected, found)| expected.body != found.body) else {
        return Ok(if original.answers.is_empty() { Likeness::Statuses } else { Likeness::Bodies });
    };
    if again().context("the original could not be served again")?.answers != original.answers {
        return Ok(Likeness::Statuses);
    }
    let (expected, found) = (expected.body.length, found.body.length);
    bail!("its body differs from the original's, which was the same in two runs (length {found}, against {expected})")
}
