//! Markdown fits in a comment on a pull request, whatever the record holds.

use serde_json::{Value, json};

use crate::made_up::{image, weighing};
use crate::workspace::{Workspace, assert_says};

const COMMENT_CHARACTERS: usize = 65_536;

fn with_packages(name: &str, count: usize, version: &str) -> Value {
    let names: Vec<String> = (0..count).map(|index| format!("package-{index}")).collect();
    image(name, 1_000_000, &Vec::from_iter(names.iter().map(|name| (name.as_str(), version))))
}

#[test]
fn long_tables_are_cut_and_the_budgets_verdict_stays() {
    let [old, new] = [1, 4000].map(|count| weighing(&[with_packages("app", count, "1")]));
    let workspace = Workspace::with(&[("old", &old), ("new", &new)]);
    for command in ["report new.json", "diff old.json new.json"] {
        let output = workspace.run(&format!("{command} --format markdown --budget packages=5"), 3);
        let comment = String::from_utf8(output.stdout).unwrap();
        assert!(comment.chars().count() <= COMMENT_CHARACTERS);
        assert_says(&comment, &["Over budget: packages=5", "more rows", "shortened to fit in a comment"]);
    }
}

#[test]
fn many_parcels_with_long_names_fit_too() {
    let long = "@\u{202e}".repeat(400);
    let mut record = weighing(&Vec::from_iter((0..40).map(|index| with_packages(&format!("{index}{long}"), 2, &long))));
    record["title"] = json!(long.repeat(100));
    record["command_line"] = json!([long.repeat(100)]);
    let workspace = Workspace::with(&[("a", &record)]);
    for command in ["report a.json", "diff a.json a.json"] {
        let comment = workspace.stdout(&format!("{command} --format markdown"));
        assert!(comment.chars().count() <= COMMENT_CHARACTERS, "{command}: {}", comment.len());
        assert_says(&comment, &["shortened to fit in a comment", "Measured by isoprof"]);
    }
}
