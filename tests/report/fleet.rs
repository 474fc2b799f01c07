//! `isoprof report` on several records.

use serde_json::json;

use crate::made_up::{fence_run, result};
use crate::workspace::{Workspace, assert_says};

fn two_machines() -> Workspace {
    let web = fence_run(&[result("seccomp", "syscall", 19.5, 0.4)]);
    let mut db = fence_run(&[result("seccomp", "syscall", 8.0, 0.4)]);
    db["host"]["kernel"] = json!("6.1");
    db["host"]["hypervisor"] = json!("none");
    db["host"]["mitigations"]["meltdown"] = json!("Vulnerable");
    Workspace::with(&[("web", &web), ("db", &db)])
}

#[test]
fn it_points_out_what_differs_and_nothing_else() {
    let text = two_machines().stdout("report web.json db.json");
    assert_says(
        &text,
        &[
            "2 records, which differ in kernel, hypervisor and mitigations.",
            "meltdown web Mitigation: PTI db Vulnerable",
            "web: seccomp 200 ns 239 ns +19.5%",
            "db: seccomp 200 ns 216 ns +8.0%",
        ],
    );
    assert!(!text.contains("mds"));
    assert_says(&two_machines().stdout("report web.json web.json"), &["2 records, alike in", "web (2): seccomp"]);
}

#[test]
fn a_report_of_several_reads_back_with_its_names() {
    let workspace = two_machines();
    for saved in ["fleet.json", "fleet.html"] {
        workspace.run(&format!("report web.json db.json -o {saved}"), 0);
        assert_eq!(workspace.stdout(&format!("report {saved}")), workspace.stdout("report web.json db.json"));
        assert_says(&workspace.stderr(&format!("diff web.json {saved}"), 1), &["holds 2 records"]);
    }
}

#[test]
fn files_of_one_name_are_told_apart_by_their_paths() {
    let workspace = two_machines();
    std::fs::create_dir(workspace.path("old")).unwrap();
    workspace.write("old/web.json", workspace.read("db.json"));
    assert_says(&workspace.stdout("report web.json old/web.json"), &["old/web.json: seccomp 200 ns 216 ns"]);
}

#[test]
fn one_bad_file_does_not_lose_the_others() {
    let output = two_machines().run("report web.json missing.json db.json", 1);
    assert_says(&String::from_utf8_lossy(&output.stdout), &["2 records"]);
    assert_says(&crate::support::stderr(&output), &["missing.json"]);
}
