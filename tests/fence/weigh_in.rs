//! `isoprof weigh-in`: both halves in one record.

use crate::scene::{Run, Scene, time};
use crate::support::project_file;

fn weigh_in(parcel: &str) -> Run {
    let scene = Scene::new();
    let mut command =
        scene.command(&["weigh-in", parcel, "--format=json", "--fence=control", "--probe=call", &time(2)]);
    let output = command.args(["pkg:hello", "--pkg-repo"]).arg(project_file("fixtures/sample-repo")).output().unwrap();
    scene.assert_nothing_left();
    Run::of(&output)
}

#[test]
fn one_record_holds_the_parcels_and_the_fences() {
    let run = weigh_in(&format!("oci:{}", project_file("fixtures/sample-image").display()));
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    run.assert_measured("control", "call");
    assert!(run.record["parcels"][0]["download_bytes"].as_u64().unwrap() > 0);
    assert_eq!(run.record["parcels"][1]["packages"]["count"], 2);
}

#[test]
fn a_parcel_that_cannot_be_read_leaves_the_other_results() {
    let run = weigh_in("oci:missing");
    assert!(run.code == Some(1) && run.stderr.contains("missing"), "{}", run.stderr);
    run.assert_measured("control", "call");
    assert_eq!(run.record["parcels"][1]["packages"]["count"], 2);
}
