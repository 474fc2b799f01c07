//! `-o` replaces neither an input nor results that are better than its own.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::made_up::every_field;
use crate::support;
use crate::workspace::{FORMATS, Workspace, assert_says};

/// With a saved record, and a root that holds one file.
fn workspace() -> Workspace {
    let workspace = Workspace::with(&[("a", &every_field())]);
    fs::create_dir(workspace.path("root")).unwrap();
    workspace.write("root/index.json", "precious");
    workspace.write("app.tar", "precious");
    workspace
}

#[test]
fn an_input_is_refused_as_the_output_under_any_name() {
    let workspace = workspace();
    symlink("app.tar", workspace.path("symlink")).unwrap();
    fs::hard_link(workspace.path("app.tar"), workspace.path("hard-link")).unwrap();
    fs::create_dir_all(workspace.path("bazel/blobs/sha256")).unwrap();
    symlink("../../../app.tar", workspace.path("bazel/blobs/sha256/00")).unwrap();
    workspace.write(".dockercfg", "precious");
    let repository_url = format!("file://{}", workspace.path("root").display());
    let record = workspace.read("a.json");
    for arguments in [
        "weigh app.tar -o app.tar",
        "weigh docker-archive:app.tar:app:1 -o symlink",
        "weigh ./symlink -o root/../hard-link",
        "weigh - -o app.tar",
        "weigh oci:root:latest -o root/index.json",
        "weigh oci:bazel -o hard-link",
        "weigh dir:root -o .dockercfg",
        "weigh pkg:a --pkg-repo 'ro${ARCH}' -o root/index.json",
        "weigh dir:root -o root/index.json",
        "weigh dir:root --ca-file app.tar -o app.tar",
        "weigh pkg:a --pkg-repo root -o root/index.json",
        &format!("weigh pkg:a --pkg-repo {repository_url} -o root/index.json"),
        "weigh-in app.tar --fence control -o app.tar",
        "fence --fence control -o app.tar -- cat app.tar",
        "fence --fence control -o app.tar -- dd if=app.tar",
        "report a.json -o a.json",
        "diff missing.json a.json -o a.json",
    ] {
        let (command, rest) = arguments.split_once(' ').unwrap();
        let mut command = workspace.command(&format!("{command} --format markdown {rest}"));
        let output = command.stdin(File::open(workspace.path("app.tar")).unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}: {output:?}");
        assert_says(&support::stderr(&output), &["would destroy what this run reads"]);
    }
    assert_eq!([workspace.read("app.tar"), workspace.read("root/index.json")], ["precious"; 2]);
    assert_eq!(workspace.read("a.json"), record);
}

#[test]
fn a_report_inside_the_weighed_root_can_be_written_again() {
    let workspace = workspace();
    for format in FORMATS {
        let arguments = format!("weigh dir:root --format {format} -o root/{format}");
        workspace.run(&arguments, 0);
        let first = workspace.read(&format!("root/{format}"));
        workspace.run(&arguments, 0);
        assert_ne!(workspace.read(&format!("root/{format}")), first, "the root now holds the first report");
    }
}

#[test]
fn a_run_that_is_not_whole_keeps_good_results_and_prints_its_own() {
    let workspace = workspace();
    for name in ["good.json", "good.html", "good.md"] {
        workspace.run(&format!("weigh dir:root -o {name}"), 0);
        let good = workspace.read(name);
        for arguments in ["weigh dir:typo", "weigh dir:root dir:root dir:typo", "report a.json typo.json"] {
            let output = workspace.run(&format!("{arguments} -o {name}"), 1);
            assert_says(&support::stderr(&output), &["does not replace earlier results", "went to standard output"]);
            assert!(!output.stdout.is_empty());
            assert_eq!(workspace.read(name), good);
        }
    }
}

#[test]
fn a_failed_record_is_not_copied_over_a_good_one() {
    let workspace = workspace();
    workspace.run("weigh dir:root -o good.json", 0);
    workspace.run("weigh dir:typo -o failed.json", 1);
    workspace.run("report failed.json -o good.json", 1);
    assert!(!workspace.read("good.json").contains("typo"));
    for name in ["page.html", "page.html", "page.md", "page.md"] {
        workspace.run(&format!("report failed.json -o {name}"), 0);
    }
}

#[test]
fn a_run_that_is_not_whole_is_written_where_nothing_is_lost() {
    let workspace = workspace();
    workspace.write("out.json", "");
    workspace.run("weigh dir:first-typo -o out.json", 1);
    assert_says(&workspace.read("out.json"), &["first-typo"]);
    workspace.run("weigh dir:root dir:second-typo -o out.json", 1);
    assert_says(&workspace.read("out.json"), &["second-typo"]);
    workspace.run("weigh dir:third-typo -o out.json", 1);
    assert_says(&workspace.read("out.json"), &["second-typo"]);
    workspace.run("weigh dir:root --budget installed=1 -o out.json", 3);
    assert!(!workspace.read("out.json").contains("typo"), "a run over its budget is whole");
}
