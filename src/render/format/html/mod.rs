//! One page that needs no network and no script, and carries its own records.

mod svg;
mod tiles;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::json;
use super::style::Style;
use crate::record::EMBEDDING;
use crate::render::document::{Depth, Document, Fact, Headline, Section, Table, Tone};
use crate::render::report::Report;
use crate::render::text::{printable, unbroken};
use crate::render::view;

/// Should any text ever get past the escaping, it can still run nothing and fetch nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

/// A longer cell may break anywhere, so that one name cannot stretch its table.
const LONG_CELL: usize = 24;

pub(super) fn write(report: &Report, _: Style) -> String {
    let document = view::document(report);
    let (folded, open): (Vec<_>, Vec<_>) =
        document.sections.iter().partition(|section| section.depth == Depth::Appendix);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                // Without an icon of its own, a browser asks the server for one.
                link rel="icon" href="data:,";
                title {
                    (printable(&document.title))
                    @if let Some(heading) = &document.heading { ": " (printable(heading)) }
                }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (headline(&document))
                main {
                    @for section in open {
                        section.half[section.charts.len() == 1] { h2 { (printable(&section.title)) } (contents(section)) }
                    }
                    @if !document.commands.is_empty() {
                        section {
                            h2 { (Document::COMMANDS) }
                            @for command in &document.commands { p.command { code { (printable(command)) } } }
                        }
                    }
                    @if !folded.is_empty() {
                        section.appendix {
                            h2 { "Details" }
                            @for section in folded {
                                details { summary { (printable(&section.title)) } (contents(section)) }
                            }
                        }
                    }
                }
                footer { "This file holds its own record, which " code { "isoprof report" } " reads back." }
                (PreEscaped(format!("\n{EMBEDDING}{}</script>\n", json::embeddable(report.records))))
            }
        }
    };
    page.into_string() + "\n"
}

pub(super) fn is_own(ends: &str) -> bool {
    ends.contains("<title>isoprof ")
}

fn headline(document: &Document) -> Markup {
    let headline = &document.headline;
    html! {
        header #headline {
            p.byline {
                @match &document.heading {
                    Some(heading) => strong.heading { (printable(heading)) },
                    None => strong { (printable(&document.title)) },
                }
                " " span { (printable(&document.byline)) }
            }
            h1 { @for sentence in &headline.answer { span { (unbroken(sentence)) } " " } }
            @if !headline.limits.is_empty() {
                aside.limits { h2 { (Headline::LIMITS) } (facts(&headline.limits)) }
            }
            @if !headline.findings.is_empty() {
                ul.findings { @for finding in &headline.findings { li { (unbroken(finding)) } } }
            }
            @if !document.terms.is_empty() {
                aside.terms aria-label=(Document::TERMS) {
                    @for term in &document.terms { p { strong { (printable(&term.name)) } " " (printable(&term.text)) } }
                }
            }
        }
    }
}

fn contents(section: &Section) -> Markup {
    let is_in_caption = |note: &str| section.charts.iter().any(|chart| chart.conditions.contains(note));
    let tables = html! { @for each in &section.tables { (table(each)) } };
    html! {
        @if !section.facts.is_empty() { (facts(&section.facts)) }
        @if let Some(treemap) = &section.treemap {
            (tiles::figure(treemap))
            details.figures { summary { "As a table" } (tables) }
        } @else if section.charts.is_empty() {
            (tables)
        } @else {
            div.charts.pairs[section.charts.len() == 4] { @for chart in &section.charts { (svg::figure(chart)) } }
            details.figures { summary { "As a table" } (tables) }
        }
        @for note in section.notes.iter().filter(|note| !is_in_caption(note)) { p.note { (printable(note)) } }
    }
}

fn facts(facts: &[Fact]) -> Markup {
    html! {
        dl {
            @for named in facts.chunk_by(|a, b| a.name == b.name) {
                dt { (printable(&named[0].name)) }
                @for fact in named { dd { (printable(&fact.text)) } }
            }
        }
    }
}

fn table(table: &Table) -> Markup {
    let class = |tone| match tone {
        Tone::Plain => None,
        Tone::Muted => Some("muted"),
        Tone::Up => Some("up"),
        Tone::Down => Some("down"),
    };
    let numeric = |index: usize| table.columns[index].numeric.then_some("figure");
    html! {
        div.scroll tabindex="0" { table {
            thead { tr {
                @for (index, column) in table.columns.iter().enumerate() {
                    th scope="col" class=[numeric(index)] { (printable(&column.title)) }
                }
            } }
            @for (group, rows) in table.groups() {
                tbody {
                    @if !group.is_empty() {
                        tr { th scope="rowgroup" colspan=(table.columns.len()) { (printable(group)) } }
                    }
                    @for row in rows {
                        tr class=[class(row.tone)] {
                            @for (index, cell) in row.cells.iter().enumerate() {
                                td class=[numeric(index).or((cell.len() > LONG_CELL).then_some("long"))] { (printable(cell)) }
                            }
                        }
                    }
                }
            }
        } }
    }
}
