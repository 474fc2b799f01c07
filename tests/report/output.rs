//! `-o`, closed pipes and full disks.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, Signal, signal};

use crate::made_up::every_field;
use crate::support;
use crate::workspace::{Workspace, assert_says};

fn workspace() -> Workspace {
    Workspace::with(&[("a", &every_field())])
}

#[test]
fn the_extension_picks_the_format_unless_one_is_given() {
    let workspace = workspace();
    for (name, format) in
        [("b.json", "json"), ("b.md", "markdown"), ("b.csv", "csv"), ("b.HTML", "html"), ("b", "table")]
    {
        assert_eq!(workspace.stdout(&format!("report a.json -o {name}")), "");
        assert_eq!(workspace.read(name), workspace.stdout(&format!("report a.json --format {format}")));
    }
    workspace.run("report a.json -o b.md --format json", 0);
    assert_eq!(workspace.read("b.md"), workspace.read("b.json"));
    assert_says(&workspace.stderr("report a.json -o b.pdf", 2), &["cannot tell the format of b.pdf"]);
}

#[test]
fn a_bad_destination_is_found_before_the_run() {
    let workspace = workspace();
    fs::create_dir(workspace.path("directory")).unwrap();
    symlink("loop", workspace.path("loop")).unwrap();
    for path in ["missing/b.json", "directory", "missing/", "missing/.", "a.json/b.json", "loop"] {
        let stderr = workspace.stderr(&format!("fence --fence control --time 2s -o {path} -- touch ran"), 1);
        assert_says(&stderr, &["cannot write"]);
    }
    assert_eq!(workspace.files(), ["a.json", "directory", "loop"]);
}

#[test]
fn a_file_is_replaced_whole_and_keeps_its_mode_and_its_links() {
    let workspace = workspace();
    workspace.write("b.md", "old");
    fs::set_permissions(workspace.path("b.md"), Permissions::from_mode(0o640)).unwrap();
    symlink("b.md", workspace.path("link.md")).unwrap();
    symlink("later.md", workspace.path("dangling.md")).unwrap();
    let reader = File::open(workspace.path("b.md")).unwrap();

    workspace.run("report a.json -o link.md", 0);
    workspace.run("report a.json -o dangling.md", 0);

    assert_eq!(std::io::read_to_string(reader).unwrap(), "old", "a reader never sees half of each");
    assert!(workspace.read("b.md").starts_with("## isoprof") && workspace.read("later.md").starts_with("## isoprof"));
    assert_eq!(fs::metadata(workspace.path("b.md")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(workspace.path("link.md").is_symlink());
    assert_eq!(workspace.files(), ["a.json", "b.md", "dangling.md", "later.md", "link.md"]);
}

#[test]
fn root_keeps_a_files_owner_and_follows_no_planted_link() {
    const STRANGER: u32 = 12345;
    if !support::need("root", support::is_root()) {
        return;
    }
    let workspace = workspace();
    workspace.write("precious", "old");
    fs::create_dir(workspace.path("shared")).unwrap();
    fs::set_permissions(workspace.path("shared"), Permissions::from_mode(0o1777)).unwrap();
    symlink("../precious", workspace.path("shared/b.md")).unwrap();
    lchown(workspace.path("shared/b.md"), Some(STRANGER), None).unwrap();
    assert_says(&workspace.stderr("report a.json -o shared/b.md", 1), &["another user's symlink"]);
    assert_eq!(workspace.read("precious"), "old");

    lchown(workspace.path("precious"), Some(STRANGER), None).unwrap();
    workspace.run("report a.json -o precious", 0);
    assert_eq!(fs::metadata(workspace.path("precious")).unwrap().uid(), STRANGER);
}

#[test]
fn a_run_that_fails_leaves_the_old_file() {
    let workspace = workspace();
    workspace.write("b.md", "old");
    workspace.run("report missing.json -o b.md", 1);
    workspace.run("report missing.json -o c.md", 1);
    assert_eq!(workspace.read("b.md"), "old");
    assert_eq!(workspace.files(), ["a.json", "b.md"]);
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_prints_the_results() {
    let workspace = workspace();
    workspace.write("b.md", "old");
    let mut command = workspace.command("report a.json -o b.md");
    // SAFETY: both calls are safe between fork and exec. They make a write fail part way, as a full disk does.
    unsafe {
        command.pre_exec(|| {
            signal(Signal::SIGXFSZ, SigHandler::SigIgn)?;
            Ok(setrlimit(Resource::RLIMIT_FSIZE, 100, 100)?)
        })
    };
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&support::stderr(&output), &["cannot write b.md, so the results went to standard output"]);
    assert_eq!(String::from_utf8(output.stdout).unwrap(), workspace.stdout("report a.json --format markdown"));
    assert_eq!(workspace.read("b.md"), "old");
    assert_eq!(workspace.files(), ["a.json", "b.md"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_a_mount_point_is_written_in_place() {
    if !support::need("root", support::is_root()) || !support::need_programs(&["unshare", "mount"]) {
        return;
    }
    let workspace = workspace();
    let expected = workspace.stdout("report a.json --format markdown");
    for (old, directory) in [("old".to_owned(), "rw"), ("old".repeat(expected.len()), "ro")] {
        workspace.write("outside.md", old);
        fs::create_dir(workspace.path(directory)).unwrap();
        workspace.write(&format!("{directory}/b.md"), "");
        let script = format!(
            "mount --bind -o {directory} {directory} {directory}; mount --bind outside.md {directory}/b.md; \
             exec \"$0\" report a.json -o {directory}/b.md"
        );
        let mut command = support::isolated(Path::new("unshare"), &workspace.path(""));
        command.args(["--mount", "sh", "-ec", &script]).arg(support::binary()).current_dir(workspace.path(""));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(workspace.read("outside.md"), expected);
        assert_eq!(fs::read_dir(workspace.path(directory)).unwrap().count(), 1);
    }
}

#[test]
fn standard_output_by_name_is_written_not_replaced() {
    let workspace = workspace();
    let table = workspace.stdout("report a.json");
    for name in ["-", "/dev/stdout"] {
        assert_eq!(workspace.stdout(&format!("report a.json -o {name}")), table);
        workspace.write("log", "earlier\n");
        let log = File::options().append(true).open(workspace.path("log")).unwrap();
        assert!(workspace.command(&format!("report a.json -o {name}")).stdout(log).status().unwrap().success());
        assert_eq!(workspace.read("log"), format!("earlier\n{table}"));
    }
}

#[test]
fn a_named_pipe_stays_a_pipe() {
    let workspace = workspace();
    nix::unistd::mkfifo(&workspace.path("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut child = workspace.command("report a.json -o fifo").spawn().unwrap();
    let mut text = String::new();
    File::open(workspace.path("fifo")).unwrap().read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(text, workspace.stdout("report a.json"));
    assert!(fs::metadata(workspace.path("fifo")).unwrap().file_type().is_fifo());
}

#[test]
fn a_closed_pipe_is_quiet_and_changes_no_exit_code() {
    for (options, code) in [("", 0), ("--budget download=1", 3)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = workspace().command(&format!("report a.json {options}")).stdout(writer).output().unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(support::stderr(&output).lines().all(|line| line.contains("budget")), "{output:?}");
    }
}

#[test]
fn a_full_standard_output_is_an_error() {
    if support::need("dev-full", Path::new("/dev/full").exists()) {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let output = workspace().command("report a.json").stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_says(&support::stderr(&output), &["cannot write standard output: No space left"]);
        workspace().run("report a.json --budget download=1 -o /dev/full", 3);
    }
}
