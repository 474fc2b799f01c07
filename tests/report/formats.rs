//! CSV, Markdown and HTML, read as their consumers read them.

use std::collections::HashMap;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::made_up::every_field;
use crate::workspace::{assert_says, report};

pub fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>().unwrap()
}

#[test]
fn csv_is_one_table_of_unrounded_figures() {
    let rows = csv_rows(&report(&every_field(), "--format csv"));
    let row = |kind: &str, column: &str, name: &str| {
        rows.iter().find(|row| row["kind"] == kind && row[column] == name).unwrap()
    };
    assert_eq!(row("result", "fence", "control")["overhead_pct"], "-0.1");
    assert_eq!(row("result", "fence", "docker")["ci95_high_pct"], "20.4");
    assert_eq!(row("cold_start", "fence", "docker")["median_ms"], "200.0");
    assert_eq!(row("first_run", "probe", "command")["ci95_high_pct"], "59.6");
    assert_eq!(row("parcel", "name", "web:1")["download_bytes"], "60000000");
    assert_eq!(row("parcel", "name", "web:slim")["packages"], "", "unknown is not zero");
    assert_eq!(row("package", "name", "libc")["version"], "2.36");
    assert!(rows.iter().all(|row| row["machine"].contains("a virtual machine (KVM)")));
}

#[test]
fn every_markdown_table_parses_as_one() {
    let markdown = report(&every_field(), "--format markdown");
    let events: Vec<_> = Parser::new_ext(&markdown, Options::ENABLE_TABLES).collect();
    let tables = events.iter().filter(|event| matches!(event, Event::Start(Tag::Table(_)))).count();
    assert_eq!(tables, markdown.lines().filter(|line| line.starts_with("| ---")).count());
    assert!(tables > 5);
    assert!(!events.iter().any(|event| matches!(event, Event::Text(text) if text.contains(['|', '*']))));
}

#[test]
fn each_chart_carries_its_conditions() {
    let page = report(&every_field(), "--format html");
    let figure =
        |title: &str| page.split("<figure>").find(|figure| figure.starts_with(&format!("<h3>{title}"))).expect(title);
    let caption = |title| figure(title).split_once("<figcaption>").unwrap().1.split_once("</figcaption>").unwrap().0;
    for timed in ["syscall", "Time on the host", "Time to raise the fence", "Time to a first start"] {
        assert_says(caption(timed), &["Made-up CPU, Linux 6.12, a virtual machine (KVM); mitigations: on for 1 flaw"]);
    }
    for weighed in ["Download", "Installed", "Packages", "Time to a first start", "What one fix"] {
        assert_says(caption(weighed), &["Not alike"]);
    }
    assert_says(caption("2 layers"), &["web:1", "linux/amd64", "sha256:111111111111"]);
    assert_says(figure("Time to a first start"), &["download, modelled", "unpack, measured"]);
}

#[test]
fn published_figures_are_labelled_and_come_only_on_request() {
    for format in crate::workspace::FORMATS {
        assert!(!report(&every_field(), &format!("--format {format}")).contains("460.9"));
        let text = report(&every_field(), &format!("--format {format} --published"));
        assert_says(&text, &["published", "FreeBSD 15.0, Ryzen 5 3600, bare metal, capbench", "460.9 ms"]);
    }
}
