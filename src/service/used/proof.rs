//! Whether a slim image answered as the original did.

use anyhow::{Context, Result, bail};

use super::visit::Visit;
use crate::service::load::kind::Load;

/// How many of the answers' statuses and bodies were compared. All of those were the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Likeness {
    pub statuses: u64,
    pub bodies: u64,
}

/// An error says what differed. `again` serves the original once more, to see which of its bodies repeat. That comes
/// after the slim image's turn, so that a body which tells the time cannot repeat unless the slim image's did too.
pub fn compare(original: &Visit, slim: &Visit, load: &Load, again: impl FnOnce() -> Result<Visit>) -> Result<Likeness> {
    let pairs = || original.answers.iter().zip(&slim.answers);
    if let Some((expected, found)) = pairs().find(|(expected, found)| expected.status != found.status) {
        bail!("it gave {} where the original gave {}", found.status, expected.status);
    }
    if let (None, Some(wrong)) = (&original.error, &slim.error) {
        bail!("under load {wrong}, and the original does not");
    }
    // A connection on which neither side speaks holds no answer.
    if *load == Load::Connect && pairs().all(|(expected, found)| expected.body.length + found.body.length == 0) {
        return Ok(Likeness::default());
    }
    let statuses = pairs().count() as u64;
    if pairs().all(|(expected, found)| expected.body == found.body) {
        return Ok(Likeness { statuses, bodies: statuses });
    }
    let again = again().context("the original could not be served again")?;
    let mut bodies = 0;
    for (number, ((expected, found), repeated)) in (1..).zip(pairs().zip(&again.answers)) {
        if expected.body == found.body {
            bodies += 1;
        } else if expected.body == repeated.body {
            let lengths = format!("answer {number} has length {}, against {}", found.body.length, expected.body.length);
            bail!("its body differs from the original's, which was the same in two runs ({lengths})");
        }
    }
    Ok(Likeness { statuses, bodies })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::service::load::transcript::{Answer, Body, Status};

    /// The statuses and bodies that were compared. Commas part the bodies of each run.
    fn compared(load: Load, runs: [&str; 3]) -> Result<(u64, u64)> {
        let answer = |body: &str| Answer { status: Status::Good, body: Body::of(body.as_bytes()) };
        let visit =
            |run: &str| Visit { start: Duration::ZERO, answers: run.split(',').map(answer).collect(), error: None };
        let [original, slim, again] = runs.map(visit);
        compare(&original, &slim, &load, || Ok(again)).map(|likeness| (likeness.statuses, likeness.bodies))
    }

    #[test]
    fn a_body_that_varies_excuses_no_other() {
        assert_eq!(compared(Load::Redis, ["1,page", "2,page", "3,page"]).unwrap(), (2, 1));
        assert_eq!(compared(Load::Redis, ["1,1", "2,2", "3,3"]).unwrap(), (2, 0));
        let failure = compared(Load::Redis, ["1,page", "2,error", "3,page"]).unwrap_err();
        assert!(failure.to_string().ends_with("(answer 2 has length 5, against 4)"), "{failure}");
    }

    #[test]
    fn a_bare_connection_is_an_answer_only_if_the_service_speaks() {
        assert_eq!(compared(Load::Connect, [","; 3]).unwrap(), (0, 0));
        assert_eq!(compared(Load::Connect, ["hello,hello"; 3]).unwrap(), (2, 2));
        assert!(compared(Load::Connect, ["hello", "", "hello"]).is_err());
    }
}
