//! A field that was cut from a saved record is unknown, and never zero.

use serde_json::{Value, json};

use crate::made_up::{every_field, fence_run, image, result, weighing};
use crate::support;
use crate::workspace::{Workspace, assert_says};

fn without(record: &Value, pointer: &str) -> Value {
    let (object, field) = pointer.rsplit_once('/').unwrap();
    let mut slimmed = record.clone();
    slimmed.pointer_mut(object).unwrap().as_object_mut().unwrap().remove(field).expect(pointer);
    slimmed
}

fn two_packages() -> Value {
    weighing(&[image("app", 1, &[("a", "1"), ("b", "1")])])
}

#[test]
fn no_budget_passes_on_a_figure_that_was_cut() {
    let mut lacking =
        fence_run(&[result("seccomp", "io", 1.0, 1.0), json!({"fence": "jail", "status": "unavailable"})]);
    lacking["fence"]["fences"] = json!([{"fence": "jail", "requested": false}]);
    for (whole, pointer, budget) in [
        (two_packages(), "/parcels/0/packages/count", "packages=2"),
        (two_packages(), "/parcels/0/executables/count", "executables=10"),
        (two_packages(), "/parcels/0/installed_bytes", "installed=3"),
        (fence_run(&[]), "/fence/cold_start/1/median_ms", "cold-start=4ms"),
        (lacking.clone(), "/fence/fences", "overhead=5%"),
        (lacking, "/fence/fences/0/requested", "overhead=5%"),
    ] {
        let workspace = Workspace::with(&[("whole", &whole), ("cut", &without(&whole, pointer))]);
        workspace.run(&format!("report whole.json --budget {budget}"), 0);
        // Saving it again must not turn the unknown into a number.
        workspace.run("report cut.json -o again.json", 0);
        for command in ["report cut.json", "report again.json", "diff whole.json cut.json"] {
            assert_says(&workspace.stderr(&format!("{command} --budget {budget}"), 1), &["could not be checked"]);
        }
    }
}

#[test]
fn a_count_without_its_list_is_still_a_count() {
    let grown = weighing(&[image("app", 1, &[("a", "1"), ("b", "1"), ("c", "1")])]);
    let workspace =
        Workspace::with(&[("cut", &without(&two_packages(), "/parcels/0/packages/items")), ("new", &grown)]);
    let output = workspace.run("diff cut.json new.json --budget packages=1 --format json", 0);
    assert_eq!(support::json(&output)["diff"]["packages"], json!([]));
    assert_says(&workspace.stdout("diff cut.json new.json"), &["app: packages +1 (+50.0%)"]);
}

#[test]
fn a_package_without_its_name_or_version_has_not_changed() {
    for field in ["name", "version"] {
        let cut = without(&two_packages(), &format!("/parcels/0/packages/items/0/{field}"));
        let workspace = Workspace::with(&[("cut", &cut), ("whole", &two_packages())]);
        assert_says(&workspace.stdout("diff cut.json whole.json"), &["app: no figure changed"]);
    }
}

#[test]
fn no_view_shows_a_cut_figure_as_zero() {
    let mut whole = every_field();
    let installed = whole["parcels"].as_array().unwrap().iter().position(|parcel| parcel["live"].is_object()).unwrap();
    whole["parcels"].as_array_mut().unwrap().swap(1, installed);
    for (pointer, field, expected) in [
        ("/parcels/0/needed/bytes", "/parcels/0/needed", Value::Null),
        ("/parcels/0/unowned/files", "/parcels/0/unowned", Value::Null),
        ("/parcels/0/layers/0/download_bytes", "/parcels/0/layers", json!([])),
        ("/parcels/1/live/install_ms", "/parcels/1/live", Value::Null),
        ("/parcels/1/kind", "/parcels/1/kind", json!("pkg")),
        ("/fence/results/0/status", "/fence/results/0/status", json!("measured")),
    ] {
        let workspace = Workspace::with(&[("cut", &without(&whole, pointer))]);
        let read = support::json(&workspace.run("report cut.json --format json", 0));
        assert_eq!(read.pointer(field).unwrap_or(&Value::Null), &expected, "{pointer}");
    }
}
