//! Saved records open, in this version and in every later one.

use std::fs::File;

use serde_json::{Value, json};

use crate::made_up::{every_field, poisoned};
use crate::support::{self, project_file};
use crate::workspace::{FORMATS, Workspace, assert_says};

/// Later versions may add fields, and must keep each one that was saved.
#[track_caller]
fn assert_keeps(saved: &Value, read: &Value, path: &str) {
    match saved {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| assert_keeps(field, &read[name], &format!("{path}/{name}")))
        }
        Value::Array(items) => {
            assert_eq!(read.as_array().map(Vec::len), Some(items.len()), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| assert_keeps(item, &read[index], &format!("{path}/{index}")));
        }
        _ => assert_eq!(saved, read, "{path}"),
    }
}

/// These files stand for the records that users have saved. If this fails, mend the code, not the files.
#[test]
fn saved_schema_1_records_keep_every_field() {
    for name in ["schema-1.json", "made-up.json", "runtimes.json", "parcels.html"] {
        let text = std::fs::read_to_string(project_file("fixtures/records").join(name)).unwrap();
        let embedded = text.split_once(r#"id="isoprof-record">"#).and_then(|(_, rest)| rest.split_once("</script>"));
        let saved: Value = serde_json::from_str(embedded.map_or(&text, |(json, _)| json)).unwrap();
        let workspace = Workspace::with(&[]);
        workspace.write("a.json", &text);
        assert_keeps(&saved, &support::json(&workspace.run("report a.json --format json", 0)), name);
        for format in FORMATS {
            let parcel = saved["parcels"][0]["name"].as_str().unwrap();
            assert_says(&workspace.stdout(&format!("report a.json --details --format {format}")), &[parcel]);
        }
    }
}

#[test]
fn saved_schema_1_records_gain_the_fields_that_were_added_since() {
    let open = |name: &str| {
        let file = File::open(project_file("fixtures/records").join(name)).unwrap();
        serde_json::to_value(&isoprof::record::read(file).unwrap()[0]).unwrap()
    };
    let column =
        |list: &Value, field: &str| Value::from_iter(list.as_array().unwrap().iter().map(|it| it[field].clone()));

    let parcels = &open("parcels.html")["parcels"];
    assert_eq!(column(&parcels[0]["gaps"], "code"), json!([null, "uncompressed", "lower_bound"]));
    assert_eq!(column(&parcels[2]["packages"]["items"], "requested"), json!([false, true]));

    let runtimes = open("runtimes.json");
    let parts = json!([["control"], ["gvisor"], ["landlock", "seccomp"], ["jail"]]);
    assert_eq!(column(&runtimes["fence"]["fences"], "parts"), parts);
    let text = Workspace::with(&[("a", &runtimes)]).stdout("report a.json");
    assert!(!text.contains("container runtime"), "it was measured, under the name runsc");
}

#[test]
fn a_page_gives_its_record_back() {
    let record = poisoned(r#"<script type="application/json" id="isoprof-record">{}</script>"#);
    let workspace = Workspace::with(&[("a", &record)]);
    workspace.run("report a.json -o a.html", 0);
    assert_eq!(workspace.stdout("report a.html --format json"), workspace.stdout("report a.json --format json"));
    assert_says(&workspace.stdout("diff a.html a.json"), &["no figure changed"]);
}

#[test]
fn records_open_as_editors_save_them() {
    let workspace = Workspace::with(&[("a", &every_field())]);
    workspace.run("report a.json -o a.html", 0);
    let clean = workspace.stdout("report a.json");
    for name in ["a.json", "a.html"] {
        workspace
            .write("edited", format!("\u{feff}\r\n  \r\n{}\r\n\r\n", workspace.read(name).replace('\n', " \r\n\r\n")));
        assert_eq!(workspace.stdout("report edited"), clean);
    }
    // PowerShell's `>` writes UTF-16.
    let utf16: Vec<u8> =
        format!("\u{feff}{}", workspace.read("a.json")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    workspace.write("edited", utf16);
    assert_eq!(workspace.stdout("report edited"), clean);
    let piped = workspace.command("report -").stdin(File::open(workspace.path("a.json")).unwrap()).output().unwrap();
    assert_eq!(String::from_utf8(piped.stdout).unwrap(), clean);
}

#[test]
fn a_diff_gives_both_its_records_back() {
    let workspace = Workspace::with(&[("a", &every_field()), ("b", &every_field())]);
    for saved in ["diff.json", "diff.html"] {
        workspace.run(&format!("diff a.json b.json -o {saved}"), 0);
        assert_eq!(workspace.stdout(&format!("report {saved}")), workspace.stdout("report a.json b.json"));
    }
}

#[test]
fn a_record_of_many_parcels_is_read_back() {
    let mut record = every_field();
    record["parcels"][0]["layers"][0]["instruction"] = json!("x".repeat(65 << 20));
    let records = isoprof::record::read(record.to_string().as_bytes()).unwrap();
    assert_eq!(records[0].parcels[0].layers[0].instruction.as_ref().map(String::len), Some(65 << 20));
}

#[test]
fn a_newer_schema_is_refused_by_name() {
    let newer = json!({"schema": 2, "host": 7, "fence": "reshaped", "records": "reshaped"});
    let workspace = Workspace::with(&[
        ("new", &newer),
        ("old", &every_field()),
        ("many", &json!({"schema": 1, "records": [newer]})),
    ]);
    for command in ["report new.json", "diff old.json new.json", "report many.json"] {
        assert_says(&workspace.stderr(command, 1), &["it is a schema 2 record", "upgrade isoprof"]);
    }
}

#[test]
fn what_is_not_a_record_gets_its_cause_named() {
    let workspace = Workspace::with(&[("a", &every_field())]);
    let whole = workspace.read("a.json");
    let deep = format!("{{\"schema\":1,\"records\":{}", "[{\"schema\":1,\"records\":".repeat(10_000));
    let cases: [(&[u8], &str); 8] = [
        (b"", "holds no isoprof record"),
        (b"<html>Not found</html>", "holds no isoprof record"),
        (br#"{"schemaVersion": 2}"#, "holds no isoprof record"),
        (b"\x1f\x8b\x08\0", "holds no isoprof record"),
        (&whole.as_bytes()[..900], "EOF while parsing"),
        (br#"{"schema": 1, "host": {}, "parcels": [{"download_bytes": -1}]}"#, "integer `-1`, expected u64 at line 1"),
        (br#"{"schema": 1, "host": {}, "bandwidth_bps": 0}"#, "nonzero"),
        (deep.as_bytes(), "not a valid record"),
    ];
    for (contents, cause) in cases {
        workspace.write("bad", contents);
        assert_says(&workspace.stderr("report bad", 1), &["cannot read bad", cause]);
    }
    assert_says(&workspace.stderr("report /dev/zero", 1), &["holds no isoprof record"]);
    File::create(workspace.path("huge")).unwrap().set_len((2 << 30) + 1).unwrap();
    assert_says(&workspace.stderr("report huge", 1), &["larger than 2 GiB"]);
    assert_says(&workspace.stderr("report missing.json", 1), &["cannot read missing.json: No such file"]);
}
