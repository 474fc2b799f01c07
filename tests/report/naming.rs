//! `--title`, `--label`, several files at once, and the command that a report shows.

use serde_json::Value;

use crate::made_up::{image, weighing};
use crate::support::project_file;
use crate::workspace::{Workspace, assert_says};

fn weigh_sample(options: &str) -> String {
    format!("weigh 'oci:{}' {options}", project_file("fixtures/sample-image").display())
}

#[test]
fn one_run_writes_several_formats_and_keeps_its_title_and_label() {
    let workspace = Workspace::with(&[]);
    let printed = workspace.stdout(&weigh_sample("--title 'Our <app>' --label main -o a.json -o a.html -o a.md -o -"));
    assert!(printed.starts_with("Our <app>\n"), "{printed}");
    assert!(workspace.read("a.md").starts_with("## Our "));
    assert_says(&workspace.read("a.html"), &["<title>isoprof weigh: Our &lt;app&gt;", "--label main -o a.json"]);
    assert_eq!(serde_json::from_str::<Value>(&workspace.read("a.json")).unwrap()["label"], "main");

    assert!(workspace.stdout("report a.html").starts_with("Our <app>\n"));
    assert!(workspace.stdout("report a.html --title Other").starts_with("Other\n"));
    assert_says(
        &workspace.stdout("report a.json a.html --label first"),
        &["oci:sample-image (first)", "oci:sample-image (main)"],
    );
}

#[test]
fn every_file_is_checked_before_any_is_written() {
    let workspace = Workspace::with(&[("a", &weighing(&[image("app", 1, &[])]))]);
    for (options, code, words) in [
        ("-o b.md -o ./b.md", 2, "twice"),
        ("-o b.md -o a.json", 2, "would destroy"),
        ("-o b.md -o absent/b.html", 1, "cannot write absent/b.html"),
        ("-o b.md --label x --label y", 2, "2 labels"),
        ("-o b.md --title ' '", 2, "empty"),
    ] {
        assert_says(&workspace.stderr(&format!("report a.json {options}"), code), &[words]);
        assert_eq!(workspace.files(), ["a.json"]);
    }
    assert!(workspace.stdout("report a.json --format csv -o b.md -o -").starts_with("kind,"));
    assert!(workspace.read("b.md").starts_with("## "));
}

#[test]
fn the_command_is_shown_without_its_secrets() {
    let workspace = Workspace::with(&[]);
    let repository = "--pkg-repo 'http://me:hunter2@127.0.0.1:1/repo?token=hunter2'";
    workspace.run(&weigh_sample(&format!("{repository} -o a.html -o a.md -o a.json")), 0);
    for file in ["a.html", "a.md", "a.json"] {
        assert_says(&workspace.read(file), &["http://***@127.0.0.1:1/repo?***"]);
        assert!(!workspace.read(file).contains("hunter2"));
    }
}

#[test]
fn of_several_files_that_cannot_be_replaced_the_record_is_the_one_that_is_printed() {
    let workspace = Workspace::with(&[]);
    workspace.run(&weigh_sample("-o a.md -o a.json"), 0);
    let output = workspace.run(&weigh_sample("dir:missing -o a.md -o a.json"), 1);
    assert_eq!(crate::support::json(&output)["parcels"][1]["name"], "dir:missing");
    let output = workspace.run("report a.json missing.json --label one --label two", 1);
    assert_says(&crate::support::stderr(&output), &["--label is not applied"]);
}
