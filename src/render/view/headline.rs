//! The answer and the findings of one record.

use super::{explain, first_start, machine, parcel_answer, service_answer, verdicts};
use crate::record::Record;
use crate::render::document::Headline;

pub(super) fn of(record: &Record) -> Headline {
    let mut headline = Headline::default();
    if record.is_of_machine() {
        headline.answer.push(machine::answer(record));
    }
    service_answer::add_to_headline(record, &mut headline);
    verdicts::add_to_headline(record, &mut headline);
    headline.findings.extend(explain::findings(record));
    let about_services = headline.answer.len();
    parcel_answer::add_to_headline(record, &mut headline);
    if record.has_served() {
        headline.findings.extend(headline.answer.split_off(about_services));
    }
    headline.findings.extend(first_start::finding(record));
    headline
}
