//! The answer and the findings of one record.

use super::{explain, first_start, machine, parcel_answer, verdicts};
use crate::record::Record;
use crate::render::document::Headline;

pub(super) fn of(record: &Record) -> Headline {
    let mut headline = Headline::default();
    if record.is_of_machine() {
        headline.answer.push(machine::answer(record));
    }
    verdicts::add_to_headline(record, &mut headline);
    headline.findings.extend(explain::findings(record));
    parcel_answer::add_to_headline(record, &mut headline);
    headline.findings.extend(first_start::finding(record));
    headline
}
