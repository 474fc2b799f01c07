//! The machine behind the figures, and the answer of `isoprof host`.

use super::{cell, grouped, is_of_machine};
use crate::record::{CONTROL, Host, Offer, Record};
use crate::render::document::{Depth, Fact, Headline, Section, Table, Tone, fact, row, words};
use crate::render::text::{counted, join, list, list_some};
use crate::render::{Report, label, number};

/// Linux's words for a flaw that the processor does not have.
pub(super) const UNAFFECTED: &str = "Not affected";

/// The FreeBSD settings that move the cost of a system call most.
const KEY_SYSCTLS: [&str; 3] = ["vm.pmap.pti", "hw.ibrs_active", "machdep.mitigations.mds.state"];

pub(super) fn system(host: &Host) -> String {
    let os = match host.os.as_str() {
        "linux" => "Linux",
        "freebsd" => "FreeBSD",
        "macos" => "macOS",
        other => other,
    };
    join([Some(os.to_owned()), host.kernel.clone()], " ")
}

pub(super) fn platform(host: &Host) -> String {
    match host.hypervisor.as_deref() {
        _ if host.emulated => "an emulated processor".to_owned(),
        Some("none") => "bare metal".to_owned(),
        Some(name) => format!("a virtual machine ({name})"),
        None => "not known to be bare metal".to_owned(),
    }
}

pub(super) fn summary(host: &Host) -> String {
    join([host.cpu.clone(), Some(system(host)), Some(platform(host))], ", ")
}

/// Linux's flaws whose state begins with `word`.
fn flaws<'a>(host: &'a Host, word: &str) -> Vec<&'a str> {
    let matching = host.mitigations.iter().filter(|(_, state)| state.trim_start_matches("KVM: ").starts_with(word));
    matching.map(|(name, _)| name.as_str()).collect()
}

/// Names up to `limit` of each sort.
pub(super) fn mitigations(host: &Host, limit: usize) -> String {
    if host.mitigations.is_empty() {
        return "none recorded".to_owned();
    }
    if host.os != "linux" {
        let setting = |key: &&str| {
            Some(format!("{}={}", key.trim_start_matches("machdep.mitigations."), host.mitigations.get(*key)?))
        };
        let recorded = format!("{} recorded", counted(host.mitigations.len(), "setting"));
        return join([Some(join(KEY_SYSCTLS.iter().map(setting), ", ")), Some(recorded)], "; ");
    }
    let named = |flaws: Vec<&str>| if limit == 0 { counted(flaws.len(), "flaw") } else { list_some(flaws, limit) };
    let (on, off) = (flaws(host, "Mitigation"), flaws(host, "Vulnerable"));
    let on = if on.is_empty() { "none in force".to_owned() } else { format!("on for {}", named(on)) };
    join([Some(on), (!off.is_empty()).then(|| format!("vulnerable to {}", named(off)))], "; ")
}

/// The machine in one line, to go wherever a timing goes.
pub(in crate::render) fn conditions(record: &Record) -> String {
    format!("{}; mitigations: {}", summary(&record.host), mitigations(&record.host, 0))
}

/// A chart's caption: `method`, then every machine that timed something.
pub(super) fn caption(report: &Report, method: &str) -> String {
    let machines = report.records.iter().filter(|record| record.fence.is_some()).map(|record| {
        let partial = if record.partial { "; a partial run" } else { "" };
        (format!("{}{partial}.", conditions(record)), label(record))
    });
    let machines = grouped(machines).into_iter().map(|(conditions, labels)| {
        join([report.is_of_several().then(|| list_some(labels, 4)), Some(conditions)], ": ")
    });
    join([method.to_owned()].into_iter().chain(machines).map(Some), " ")
}

pub(in crate::render) fn facts(record: &Record) -> Vec<Fact> {
    let host = &record.host;
    let smt = host.smt.map(|on| format!("SMT {}", if on { "on" } else { "off" }));
    let step = host.clock_resolution_ns.map(|step| format!("steps of {}", number::nanos(step)));
    let facts = [
        ("CPU", cell(host.cpu.as_ref(), String::clone)),
        ("Threads", join([host.cpus.map(|cpus| cpus.to_string()), smt], ", ")),
        ("Kernel", join([Some(system(host)), Some(host.arch.clone())], ", ")),
        ("Runs on", platform(host)),
        ("Clock", join([host.clock.clone(), step], ", ")),
    ];
    facts.map(|(name, text)| fact(name, if text.is_empty() { "not known".to_owned() } else { text })).into()
}

pub(super) fn add_to_headline(record: &Record, headline: &mut Headline) {
    let offers = record.offers.iter().filter(|offer| offer.fence != CONTROL);
    let available: Vec<_> = offers.clone().filter(|offer| offer.available).map(|offer| &offer.fence).collect();
    headline.answer.push(match (available.len(), offers.count()) {
        (_, 0) => format!("{}.", summary(&record.host)),
        (0, tried) => format!("This machine can raise none of {}.", counted(tried, "fence")),
        (count, tried) => {
            format!("This machine can raise {count} of {}: {}.", counted(tried, "fence"), list(available))
        }
    });
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let mut sections = Vec::new();
    for record in report.records {
        let depth = if is_of_machine(record) && !report.is_of_several() { Depth::Main } else { Depth::Appendix };
        let title = |title| report.name(record, title);
        let states = record.host.mitigations.iter().map(|(name, state)| (name.as_str(), state.as_str()));
        let (spared, others): (Vec<_>, Vec<_>) = states.partition(|(_, state)| *state == UNAFFECTED);
        let spared =
            (!spared.is_empty()).then(|| format!("{UNAFFECTED}: {}.", list(spared.iter().map(|(name, _)| name))));
        let states =
            Table::new([words("name"), words("state")], others.into_iter().map(|(name, state)| row([name, state])));
        sections.extend([
            Section { facts: facts(record), ..Section::new(title("Machine"), depth) },
            Section { tables: vec![offers(&record.offers)], ..Section::new(title("Fences"), depth) },
            Section {
                tables: vec![states],
                notes: Vec::from_iter(spared),
                ..Section::new(title("Mitigations"), depth)
            },
        ]);
    }
    sections
}

fn offers(offers: &[Offer]) -> Table {
    let rows = offers.iter().filter(|offer| offer.fence != CONTROL).map(|offer| match offer.available {
        true => row([offer.fence.as_str(), "yes"]),
        false => {
            let why = join([offer.reason.clone(), offer.remedy.clone()], "; ");
            row([offer.fence.as_str(), "no", &why]).toned(Tone::Muted)
        }
    });
    Table::new([words("fence"), words("available"), words("cause and remedy")], rows)
}
