//! Only figures that are counted alike are set against each other, and only those of one program get a ratio.

use serde_json::{Value, json};

use crate::made_up::{fence_run, image, result, weighing};
use crate::workspace::{Workspace, assert_says, report};

const MB: u64 = 1_000_000;

fn weight(download: u64) -> Value {
    json!({"download_bytes": download, "installed_bytes": download * 3, "packages": 1})
}

fn image_on_a_base(name: &str, above: u64, with: u64) -> Value {
    let mut parcel = image(name, with, &[]);
    parcel["base"] = json!({"name": "debian", "inferred": true});
    parcel["above_base"] = weight(above);
    parcel
}

fn install(package: &str, above: u64, with: Option<u64>) -> Value {
    let mut parcel = image(&format!("pkg:{package}"), above, &[(package, "1")]);
    parcel["kind"] = json!("pkg");
    parcel["platform"] = json!("freebsd/amd64");
    parcel["with_base"] = json!(with.map(weight));
    parcel
}

fn has_ratio(record: &Value) -> bool {
    let found = ["table", "markdown", "html"].map(|format| report(record, &format!("--format {format}")).contains('×'));
    assert_eq!(found, [found[0]; 3]);
    found[0]
}

#[test]
fn each_ratio_names_its_convention_whichever_is_heavier() {
    let record = weighing(&[image_on_a_base("web:1", 20 * MB, 60 * MB), install("web", 2 * MB, Some(180 * MB))]);
    assert_says(
        &report(&record, ""),
        &[
            "Counting the base system, web:1 is 60.0 MB to download and pkg:web 180 MB: 3.00× apart.",
            "Where the base system is already there, web:1 is 20.0 MB to download and pkg:web 2.00 MB: 10.0× apart.",
            "debian (inferred)",
        ],
    );
    assert!(has_ratio(&record));
    assert_says(&report(&record, "--format html"), &["The base is inferred for web:1."]);
}

#[test]
fn an_image_with_its_base_is_never_divided_by_an_install_without_one() {
    let record = weighing(&[image("web:1", 60 * MB, &[]), install("web", 2 * MB, None)]);
    let sentence = "web:1 is 60.0 MB to download with its base and pkg:web is 2.00 MB to download above its base, so \
                    they cannot be compared.";
    assert_says(&report(&record, ""), &[sentence]);
    assert!(!has_ratio(&record));
}

#[test]
fn different_programs_stand_side_by_side_without_a_ratio() {
    let record = weighing(&[image_on_a_base("nginx", 20 * MB, 60 * MB), install("curl", 2 * MB, Some(180 * MB))]);
    assert_says(&report(&record, ""), &["nginx is 20.0 MB to download and pkg:curl 2.00 MB.", "no ratio is given"]);
    assert!(!has_ratio(&record));
}

#[test]
fn an_uncompressed_base_leaves_only_the_installed_sizes_to_compare() {
    let mut plan = install("web", 2 * MB, Some(180 * MB));
    plan["gaps"] = json!([{"field": "with_base", "kind": "note", "reason": "plain", "code": "base_uncompressed"}]);
    let text = report(&weighing(&[image_on_a_base("web:1", 20 * MB, 60 * MB), plan]), "");
    assert_says(&text, &["Counting the base system, web:1 is 180 MB installed", "download web:1 60.0 MB █"]);
}

#[test]
fn a_fences_start_is_added_only_to_what_could_run_in_it() {
    let mut record = fence_run(&[result("seccomp", "syscall", 19.5, 0.4)]);
    record["host"]["arch"] = json!("x86_64");
    record["parcels"] = json!([image("app", 25 * MB, &[]), install("app", 5 * MB, None), image("arm", 25 * MB, &[])]);
    record["parcels"][0]["unpack_ms"] = json!(400.0);
    record["parcels"][2]["platform"] = json!("linux/arm64");
    record["fence"]["fences"] = json!([{"fence": "seccomp"}, {"fence": "podman"}]);
    assert_says(&report(&record, ""), &["modelled at 100 Mbit/s", "app 2.00 s 400 ms none fits 2.40 s"]);

    record["fence"]["cold_start"].as_array_mut().unwrap().push(json!({"fence": "podman", "median_ms": 300.0}));
    assert_says(
        &report(&record, ""),
        &[
            "app 2.00 s 400 ms 300 ms 2.70 s",
            "pkg:app 400 ms not measured none fits",
            "arm 2.00 s not measured none fits",
        ],
    );
    assert_says(&report(&record, "--bandwidth 1Gbit"), &["modelled at 1 Gbit/s", "app 200 ms 400 ms 300 ms 900 ms"]);
}

#[test]
fn paths_are_left_to_the_details() {
    let record = weighing(&[image("oci:/home/me/old/web", MB, &[]), image("/home/me/new/web.tar", MB, &[])]);
    let text = report(&record, "");
    assert_says(&text, &["oci:web is 1.00 MB to download and web.tar 1.00 MB"]);
    assert!(!text.contains("/home/me"));
    assert_says(&report(&record, "--details"), &["/home/me/new/web.tar"]);
}

#[test]
fn every_chart_of_what_is_needed_carries_its_caveat() {
    let mut parcel = image("web", MB, &[("web", "1"), ("library", "1")]);
    parcel["needed"] = json!({"files": 1, "bytes": 1000, "packages": 1});
    parcel["packages"]["items"][1]["needed"] = json!(false);
    let page = report(&weighing(&[parcel]), "--format html");
    let charts = Vec::from_iter(page.split("<figure").skip(1).filter_map(|rest| Some(rest.split_once("</figure>")?.0)));
    assert_eq!(charts.len(), 3);
    for chart in charts {
        assert_says(chart, &["may be needed too", "may not even start without the rest"]);
    }
}

#[test]
fn the_first_screen_explains_the_words_that_it_uses() {
    let page = report(&fence_run(&[result("overlayfs", "open", 40.0, 1.0)]), "--format html");
    let first_screen = page.split_once("</header>").unwrap().0;
    assert_says(first_screen, &["is the layered file system", "opens and closes a file", "a way to isolate a program"]);
}

#[test]
fn quoted_figures_say_so_in_every_format() {
    let record = fence_run(&[result("seccomp", "syscall", 19.5, 0.4)]);
    for format in crate::workspace::FORMATS {
        assert_says(&report(&record, &format!("--published --format {format}")), &["The Bench Marker", "quoted from"]);
    }
}

#[test]
fn plans_by_different_conventions_get_no_ratio_and_no_growth() {
    let planned = |above, recommends: bool, in_the_base: u64| {
        let mut parcel = install("web", above, None);
        parcel["name"] = json!("apt:web");
        parcel["kind"] = json!("apt");
        parcel["planned_as"] = json!({"manager": "apt 2.6", "recommends": recommends});
        parcel["base"] = json!({"name": "dir:root", "inferred": false, "weight": {"packages": in_the_base}});
        parcel
    };
    let usual = planned(5 * MB, true, 90);
    assert!(has_ratio(&weighing(&[usual.clone(), planned(10 * MB, true, 91)])));
    for (other, reason) in [(planned(MB, false, 90), "recommended packages"), (planned(MB, true, 0), "different bases")]
    {
        let record = weighing(&[usual.clone(), other.clone()]);
        assert!(!has_ratio(&record));
        assert_says(&report(&record, ""), &[reason]);
        let workspace =
            Workspace::with(&[("old", &weighing(&[other])), ("new", &weighing(std::slice::from_ref(&usual)))]);
        workspace.run("diff old.json new.json --budget download=1MB", 1);
    }
}
