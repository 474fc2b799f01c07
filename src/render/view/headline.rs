//! The answer and the findings of one record.

use super::{breakdown, explain, first_start, machine, parcel_answer, service_answer, verdicts, waste};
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
    if record.has_served() {
        let mut of_parcels = Headline::default();
        parcel_answer::add_to_headline(record, &mut of_parcels);
        headline.findings.extend(of_parcels.answer);
    } else {
        parcel_answer::add_to_headline(record, &mut headline);
    }
    if let ([parcel], false) = (&record.parcels[..], record.is_timed()) {
        headline.findings.extend(breakdown::finding(parcel));
        headline.findings.extend(waste::findings(parcel));
    }
    headline.findings.extend(first_start::finding(record));
    headline
}
