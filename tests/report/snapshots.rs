//! Every output, whole. After a deliberate change, run with `INSTA_UPDATE=always` and read the diff of `snapshots/`.

use serde_json::json;

use crate::made_up::{every_field, service, serving};
use crate::support::project_file;
use crate::workspace::{FORMATS, Workspace};

/// `real.json` and `made-up.json` as they were saved, and `later.json`, in which the made-up figures have moved.
fn saved_records() -> Workspace {
    let mut later = every_field();
    later["host"]["cpu"] = json!("Another CPU");
    later["fence"]["cold_start"][1]["median_ms"] = json!(260.0);
    later["fence"]["cold_start"][1]["ci95_ms"] = json!([250.0, 270.0]);
    later["parcels"][0]["name"] = json!("web:2");
    later["parcels"][0]["download_bytes"] = json!(66_000_000);
    later["parcels"][0]["packages"]["items"][0]["version"] = json!("9.9");

    let workspace = Workspace::with(&[("made-up", &every_field()), ("later", &later)]);
    workspace.write("served.json", serving(&[service("web:1", 50.0)]).to_string());
    workspace.write("real.json", std::fs::read(project_file("fixtures/records/schema-1.json")).unwrap());
    workspace
}

fn assert_snapshot(name: &str, text: String) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

fn assert_every_format(name: &str, arguments: &str, code: i32) {
    let workspace = saved_records();
    for format in FORMATS {
        let output = workspace.run(&format!("{arguments} --format {format}"), code);
        let text = String::from_utf8(output.stdout).unwrap();
        // A page is one long line, which would make every diff of it unreadable.
        let text = if format == "html" { text.replace("><", ">\n<") } else { text };
        assert_snapshot(&format!("{name}-{format}"), text);
    }
}

#[test]
fn a_real_record() {
    assert_every_format("real", "report real.json", 0);
}

#[test]
fn a_record_with_every_field_and_budgets() {
    let budgets = "--budget download=50MB --budget packages=10 --budget overhead=20% --budget cold-start=1s";
    assert_every_format("made-up", &format!("report made-up.json --details --published {budgets}"), 3);
}

#[test]
fn a_service() {
    assert_every_format("served", "report served.json --details --budget latency=10% --budget p99=5ms", 3);
}

#[test]
fn several_records() {
    assert_snapshot("several-table", saved_records().stdout("report real.json made-up.json later.json --details"));
}

#[test]
fn a_diff() {
    assert_every_format("diff", "diff made-up.json later.json --details --budget download=5%", 3);
}

#[test]
fn help_and_the_manual_page() {
    let workspace = Workspace::with(&[]);
    assert_snapshot("help", workspace.stdout("--help"));
    for command in ["fence", "serve", "weigh", "weigh-in", "report", "diff", "host", "clean", "completions", "man"] {
        assert_snapshot(&format!("help-{command}"), workspace.stdout(&format!("{command} --help")));
    }
    assert_snapshot("man", workspace.stdout("man"));
}
