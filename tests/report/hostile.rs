//! A stranger's text stays text, and a stranger's numbers cause no panic.

use isoprof::render::Format;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::formats::csv_rows;
use crate::made_up::{change_leaves, every_field_and_a_service, later, poisoned};
use crate::workspace::{FORMATS, Workspace};

pub const MARKUP: &str = "</script></title></svg><img src=/leak onerror=alert(1)>\"'><!-- ";

/// Every view of a record that has `text` in all its strings.
fn views(text: &str, format: &str) -> [String; 3] {
    let workspace =
        Workspace::with(&[("clean", &every_field_and_a_service()), ("bad", &poisoned(text)), ("later", &later(text))]);
    ["report bad.json", "report bad.json clean.json", "diff bad.json later.json"]
        .map(|command| workspace.stdout(&format!("{command} --details --format {format}")))
}

#[test]
fn no_control_character_reaches_any_format() {
    for format in FORMATS {
        for view in views("\x1b]0;title\x07\x1b[2J\r\u{9b}\u{202e}\u{7f}", format) {
            assert!(!view.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{format}");
            assert!(view.contains("[2J"), "{format} dropped the text");
        }
    }
}

#[test]
fn no_markup_gets_into_a_page() {
    for page in views(MARKUP, "html") {
        assert!(!page.contains("<img") && !page.contains("<!--"));
        assert!(!page.split_once("<script").unwrap().0.contains("\"'>"), "a quote would end an attribute");
        assert_eq!(page.matches("</script>").count(), 1);
        assert!(page.contains("&lt;img src=/leak"));
    }
}

#[test]
fn no_markup_gets_into_markdown() {
    let structure = |text: &str| -> Vec<String> {
        let is_foreign = |event: &Event| match event {
            Event::Start(
                Tag::Paragraph
                | Tag::Heading { .. }
                | Tag::Strong
                | Tag::BlockQuote(None)
                | Tag::List(None)
                | Tag::Item,
            ) => false,
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell | Tag::HtmlBlock) => false,
            Event::Html(html) => !["<details>", "<summary>Details</summary>", "</details>"].contains(&html.trim()),
            Event::Text(_) | Event::End(_) => false,
            _ => true,
        };
        Parser::new_ext(text, Options::all()).filter(is_foreign).map(|event| format!("{event:?}")).collect()
    };
    for text in [MARKUP, "![a](/leak) [b](/c) `d` _e_ *f* ~~g~~ $h$ \\", "1. a\n\n# b | c", "    <http://a.example>"] {
        for markdown in views(text, "markdown") {
            assert_eq!(structure(&markdown), [""; 0], "{text}");
        }
    }
}

#[test]
fn no_formula_gets_into_a_spreadsheet() {
    for text in ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1+1", "a;=1+1", "a; --1+1;b", "\t=1+1", "＝1+1"] {
        for csv in views(text, "csv") {
            let rows = csv_rows(&csv);
            for cell in rows.iter().flat_map(|row| row.values()).flat_map(|cell| cell.split(';')) {
                assert!(
                    !cell.trim_start().starts_with(['=', '+', '-', '@', '＝']) || cell.parse::<f64>().is_ok(),
                    "{cell}"
                );
            }
            assert!(csv.contains("1+1") || csv.contains("SUM"));
        }
    }
}

/// [`every_field_and_a_service`], with some of its figures at their extremes and some of its lists and strings emptied.
fn absurd(seed: u64) -> Value {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut record = every_field_and_a_service();
    change_leaves(&mut record, &mut |leaf| {
        let extremes = match leaf {
            _ if random.u8(..3) > 0 => return,
            Value::String(_) => vec![json!(""), json!("é"), json!("control"), json!("pkg:")],
            // The largest whole number that a field takes depends on the field.
            _ if leaf.as_u64().is_some_and(|number| number >= 1000) => vec![json!(1), json!(u64::MAX)],
            _ if leaf.is_u64() => vec![json!(0), json!(u32::MAX)],
            _ => [0.0, -1.0, -100.0, 1e-320, f64::MAX, f64::MIN].map(|number| json!(number)).into(),
        };
        *leaf = random.choice(extremes).unwrap();
    });
    for list in
        ["/fence/results", "/fence/cold_start", "/fence/fences", "/parcels/0/layers", "/parcels/0/packages/items"]
    {
        let items = record.pointer_mut(list).unwrap().as_array_mut().unwrap();
        items.retain(|_| random.u8(..4) > 0);
    }
    record
}

#[test]
fn absurd_values_are_rendered() {
    for seed in 0..100 {
        let records = isoprof::record::read(absurd(seed).to_string().as_bytes()).unwrap();
        for format in FORMATS {
            assert!(!Format::named(format).unwrap().render(&records[0]).is_empty(), "seed {seed}");
        }
    }
}

#[test]
fn absurd_values_are_compared() {
    for seed in 0..10 {
        let workspace = Workspace::with(&[("a", &absurd(seed)), ("b", &absurd(seed + 100))]);
        for command in ["report --details", "diff --budget download=1% --budget overhead=1%", "diff --format csv"] {
            let output = workspace.command(&format!("{command} a.json b.json")).output().unwrap();
            assert!(
                matches!(output.status.code(), Some(0 | 1 | 3)) && !output.stdout.is_empty(),
                "seed {seed}: {output:?}"
            );
        }
    }
}
