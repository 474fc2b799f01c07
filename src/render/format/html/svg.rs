//! A chart as inline SVG. Across, places are percentages, so it fits any width and its text keeps its size.

use maud::{Markup, html};

use crate::render::chart::{Axis, Chart, ChartRow, Ink, Mark};
use crate::render::text::{self, printable};

/// The characters that fit across the narrowest phone, and across a chart that the stylesheet calls roomy.
const LINE_CHARS: [usize; 2] = [46, 74];
/// Beside a value this short, a long label is clipped. Beside a longer one it gets a line of its own.
const SHORT_VALUE_CHARS: usize = 12;
const LINE: usize = 17;
const TRACK: usize = 12;
const ROW_GAP: usize = 9;

pub(super) fn figure(chart: &Chart) -> Markup {
    let mut top = 0;
    let rows: Vec<_> = chart.rows.iter().map(|row| draw_row(row, &chart.axis, &mut top)).collect();
    let height = if chart.axis.ticks.is_empty() { top - ROW_GAP + 1 } else { top + ROW_GAP };
    html! {
        figure {
            h3 { (printable(&chart.title)) }
            svg.chart width="100%" height=(height) role="img" aria-label=(printable(&description(chart))) {
                @for row in rows { (row) }
                @for (at, name) in &chart.axis.ticks {
                    @let place = chart.axis.place(*at);
                    @let anchor = if place < 0.04 { "start" } else if place > 0.96 { "end" } else { "middle" };
                    text.tick x=(across(place)) y=(top + 6) text-anchor=(anchor) { (name) }
                }
            }
            @if !chart.legend.is_empty() {
                ul.legend { @for (ink, name) in &chart.legend { li { i class=(class(*ink)) {} (printable(name)) } } }
            }
            figcaption { (printable(&chart.conditions)) }
        }
    }
}

fn description(chart: &Chart) -> String {
    let rows = chart.rows.iter().map(|row| format!("{} {}", row.label, row.value));
    format!("{}: {}", chart.title, text::list_some(rows, 12))
}

/// Draws a label and a value with the mark below them, and moves `top` past the row.
fn draw_row(row: &ChartRow, axis: &Axis, top: &mut usize) -> Markup {
    let label = printable(&row.label);
    let value_chars = row.value.chars().count() + 2;
    let shares_line = value_chars <= SHORT_VALUE_CHARS || label.chars().count() + value_chars <= LINE_CHARS[0];
    let lines = if shares_line { 1 } else { 2 };
    let taken_chars = if shares_line { value_chars } else { 0 };
    let [cramped, roomy] = LINE_CHARS.map(|chars| text::clip(&label, chars - taken_chars));
    let baseline = *top + 12;
    let track = *top + lines * LINE;
    *top = track + TRACK + ROW_GAP;
    html! {
        g {
            @if cramped != label { title { (label) } }
            text.cramped[cramped != roomy] x="0" y=(baseline) { (cramped) }
            @if cramped != roomy { text.roomy x="0" y=(baseline) { (roomy) } }
            text.value x="100%" y=(baseline + (lines - 1) * LINE) text-anchor="end" { (printable(&row.value)) }
            rect.track x="0" y=(track) width="100%" height=(TRACK) rx="2" {}
            (draw_mark(&row.mark, axis, track))
        }
    }
}

fn draw_mark(mark: &Mark, axis: &Axis, track: usize) -> Markup {
    let span = |ink: Ink, ends: [f64; 2]| {
        let [from, to] = ends.map(|end| axis.place(end));
        // Anything above zero stays visible.
        let width = (to - from).max(0.004);
        html! { rect class=(class(ink)) x=(across(from.min(1.0 - width))) y=(track) width=(across(width)) height=(TRACK) {} }
    };
    match mark {
        Mark::Bar(parts) => {
            let mut spans = Vec::new();
            let mut end = 0.0;
            for &(ink, length) in parts.iter().filter(|(_, length)| *length > 0.0) {
                end += length;
                spans.push(span(ink, [end - length, end]));
            }
            html! { @for part in spans { (part) } }
        }
        Mark::Point { ink, reading, noise } => {
            let x = |value| across(axis.place(value));
            let middle = track + TRACK / 2;
            html! {
                @if let Some(noise) = noise { (span(Ink::Noise, *noise)) }
                @if *ink != Ink::Neutral { g.stem { (span(*ink, [reading.value.min(0.0), reading.value.max(0.0)])) } }
                @for (at, _) in &axis.ticks {
                    line.grid.zero[*at == 0.0] x1=(x(*at)) x2=(x(*at)) y1=(track) y2=(track + TRACK) {}
                }
                @if let Some([low, high]) = reading.ci95 {
                    line class={ "interval " (class(*ink)) } x1=(x(low)) x2=(x(high)) y1=(middle) y2=(middle) {}
                }
                circle class=(class(*ink)) cx=(x(reading.value)) cy=(middle) r="4" {}
            }
        }
    }
}

fn across(fraction: f64) -> String {
    format!("{:.2}%", fraction * 100.0)
}

fn class(ink: Ink) -> &'static str {
    match ink {
        Ink::Main => "main",
        Ink::Rest => "rest",
        Ink::Up => "up",
        Ink::Down => "down",
        Ink::Neutral => "neutral",
        Ink::Noise => "noise",
        Ink::Outline => "outline",
    }
}
