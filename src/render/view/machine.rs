//! The machine behind the figures, and the answer of `isoprof host`.

use super::collect::grouped;
use crate::record::{Host, Offer, Record};
use crate::render::document::{Depth, Fact, Section, Table, Tone, fact, row, words};
use crate::render::number;
use crate::render::report::{Report, label};
use crate::render::text::{counted, join, list, list_some};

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
        Some(Host::BARE_METAL) => "bare metal".to_owned(),
        Some(name) => format!("a virtual machine ({name})"),
        None => "not known to be bare metal".to_owned(),
    }
}

pub(super) fn summary(host: &Host) -> String {
    join([host.cpu.clone(), host.core_type.clone(), Some(system(host)), Some(platform(host))], ", ")
}

/// Linux's flaws whose state begins with `word`.
fn flaws<'a>(host: &'a Host, word: &str) -> Vec<&'a str> {
    let matching = host.mitigations.iter().filter(|(_, state)| state.trim_start_matches("KVM: ").starts_with(word));
    matching.map(|(name, _)| name.as_str()).collect()
}

/// Names up to `limit` of each sort. With a limit of 0 it counts them.
pub(super) fn mitigations(host: &Host, limit: usize) -> String {
    if host.mitigations.is_empty() {
        "none recorded".to_owned()
    } else if host.os == "linux" {
        linux_mitigations(host, limit)
    } else {
        key_sysctls(host)
    }
}

fn linux_mitigations(host: &Host, limit: usize) -> String {
    let named = |flaws: Vec<&str>| if limit == 0 { counted(flaws.len(), "flaw") } else { list_some(flaws, limit) };
    let mitigated = flaws(host, "Mitigation");
    let mut text =
        if mitigated.is_empty() { "none in force".to_owned() } else { format!("on for {}", named(mitigated)) };
    let open = flaws(host, "Vulnerable");
    if !open.is_empty() {
        text += &format!("; vulnerable to {}", named(open));
    }
    text
}

fn key_sysctls(host: &Host) -> String {
    let mut settings = Vec::new();
    for key in KEY_SYSCTLS {
        if let Some(value) = host.mitigations.get(key) {
            settings.push(format!("{}={value}", key.trim_start_matches("machdep.mitigations.")));
        }
    }
    let recorded = format!("{} recorded", counted(host.mitigations.len(), "setting"));
    join([Some(settings.join(", ")), Some(recorded)], "; ")
}

/// The machine in one line, to go wherever a timing goes.
pub(in crate::render) fn conditions(record: &Record) -> String {
    format!("{}; mitigations: {}", summary(&record.host), mitigations(&record.host, 0))
}

/// A chart's caption: `method`, then every machine that timed something.
pub(super) fn caption(report: &Report, method: &str) -> String {
    let mut machines = Vec::new();
    for record in report.records.iter().filter(|record| record.is_timed()) {
        let partial = if record.partial { "; a partial run" } else { "" };
        machines.push((format!("{}{partial}.", conditions(record)), label(record)));
    }
    let mut sentences = vec![method.to_owned()];
    for (conditions, labels) in grouped(machines) {
        let labels = report.is_of_several().then(|| list_some(labels, 4));
        sentences.push(join([labels, Some(conditions)], ": "));
    }
    sentences.join(" ")
}

pub(in crate::render) fn facts(record: &Record) -> Vec<Fact> {
    let host = &record.host;
    let known = |name: &str, text: String| fact(name, if text.is_empty() { "not known".to_owned() } else { text });
    let cpus = host.cpus.map(|cpus| cpus.to_string());
    let smt = host.smt.map(|on| format!("SMT {}", if on { "on" } else { "off" }));
    let clock_step = host.clock_resolution_ns.map(|step| format!("steps of {}", number::nanos(step)));
    vec![
        known("CPU", join([host.cpu.clone(), host.core_type.clone()], ", ")),
        known("Threads", join([cpus, smt], ", ")),
        known("Kernel", join([Some(system(host)), Some(host.arch.clone())], ", ")),
        known("Runs on", platform(host)),
        known("Clock", join([host.clock.clone(), clock_step], ", ")),
    ]
}

pub(super) fn answer(record: &Record) -> String {
    let offers: Vec<&Offer> = record.offers.iter().filter(|offer| !offer.is_control()).collect();
    if offers.is_empty() {
        return format!("{}.", summary(&record.host));
    }
    let tried = counted(offers.len(), "fence");
    let available: Vec<&String> = offers.iter().filter(|offer| offer.available).map(|offer| &offer.fence).collect();
    match available.len() {
        0 => format!("This machine can raise none of {tried}."),
        count => format!("This machine can raise {count} of {tried}: {}.", list(available)),
    }
}

pub(super) fn sections(report: &Report) -> Vec<Section> {
    let mut sections = Vec::new();
    for record in report.records {
        let depth = if record.is_of_machine() && !report.is_of_several() { Depth::Main } else { Depth::Appendix };
        sections.extend([
            Section { facts: facts(record), ..Section::new(report.name(record, "Machine"), depth) },
            Section::of_table(report.name(record, "Fences"), depth, offer_table(&record.offers)),
            mitigation_section(report.name(record, "Mitigations"), depth, &record.host),
        ]);
    }
    sections
}

fn mitigation_section(title: String, depth: Depth, host: &Host) -> Section {
    let (mut rows, mut spared) = (Vec::new(), Vec::new());
    for (name, state) in &host.mitigations {
        if state == UNAFFECTED {
            spared.push(name);
        } else {
            rows.push(row([name, state]));
        }
    }
    let mut section = Section::of_table(title, depth, Table::new([words("name"), words("state")], rows));
    if !spared.is_empty() {
        section.notes.push(format!("{UNAFFECTED}: {}.", list(spared)));
    }
    section
}

fn offer_table(offers: &[Offer]) -> Table {
    let mut rows = Vec::new();
    for offer in offers.iter().filter(|offer| !offer.is_control()) {
        if offer.available {
            rows.push(row([offer.fence.as_str(), "yes"]));
        } else {
            let why = join([offer.reason.clone(), offer.remedy.clone()], "; ");
            rows.push(row([offer.fence.as_str(), "no", &why]).toned(Tone::Muted));
        }
    }
    Table::new([words("fence"), words("available"), words("cause and remedy")], rows)
}
