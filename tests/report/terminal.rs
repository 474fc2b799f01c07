//! The terminal view: its width, its length and its colour.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;

use unicode_width::UnicodeWidthStr;

use crate::made_up::{every_field, fence_run, later, poisoned, result};
use crate::workspace::{Workspace, assert_says, report};

#[test]
fn every_line_fits_80_columns() {
    let long = [poisoned(&"registry.example/".repeat(9)), poisoned(&"漢字".repeat(30))];
    let workspace =
        Workspace::with(&[("a", &every_field()), ("b", &long[0]), ("c", &long[1]), ("d", &later(&"漢字".repeat(30)))]);
    for arguments in [
        "report a.json --published",
        "report b.json",
        "report c.json",
        "report a.json b.json c.json",
        "diff c.json d.json",
    ] {
        let text = workspace.stdout(&format!("{arguments} --details"));
        let too_wide: Vec<_> = text.lines().filter(|line| line.width() > 80).collect();
        assert!(too_wide.is_empty(), "{arguments}: {too_wide:#?}");
    }
}

#[test]
fn bars_are_in_proportion() {
    let text =
        report(&fence_run(&[result("seccomp", "syscall", 40.0, 0.5), result("landlock", "syscall", 20.0, 0.5)]), "");
    let bar =
        |fence| text.lines().find(|line| line.contains(fence) && line.contains("ns  ")).unwrap().matches('█').count();
    assert!(bar("seccomp") >= 8, "{text}");
    assert_eq!(bar("landlock"), bar("seccomp") / 2, "{text}");
    assert_eq!(bar("control"), 0, "{text}");
}

#[test]
fn a_large_run_is_a_matrix_until_details_are_asked_for() {
    let results: Vec<_> =
        (0..60).map(|n| result(&format!("f{}", n / 6), &format!("p{}", n % 6), n as f64, 0.5)).collect();
    let record = fence_run(&results);
    let brief = report(&record, "");
    assert_says(&brief, &["f0 same +1.0% +2.0%", "--details shows more"]);
    assert!(!brief.contains("+32.5 to +33.5"));
    assert_says(&report(&record, "--details"), &["+32.5 to +33.5"]);
}

/// What `command` writes to a terminal.
fn on_terminal(mut command: Command) -> String {
    // SAFETY: the descriptor is new and ours alone, and only this test calls `ptsname`, whose answer is copied at once.
    let (mut master, name) = unsafe {
        let fd = libc::posix_openpt(libc::O_RDWR | libc::O_NOCTTY);
        assert!(fd >= 0 && libc::grantpt(fd) == 0 && libc::unlockpt(fd) == 0);
        (File::from_raw_fd(fd), CStr::from_ptr(libc::ptsname(fd)).to_str().unwrap().to_owned())
    };
    let slave = File::options().write(true).custom_flags(libc::O_NOCTTY).open(name).unwrap();
    let mut child = command.stdout(slave).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // Linux ends a closed terminal with an error, not with an end of file.
    let _ = master.read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap().replace('\r', "")
}

#[test]
fn colour_is_for_a_terminal_that_wants_it() {
    let workspace = Workspace::with(&[("a", &every_field())]);
    let piped = workspace.stdout("report a.json");
    assert!(!piped.contains('\x1b'));
    let with = |name: &str, value: &str| {
        let mut command = workspace.command("report a.json");
        command.env("TERM", "xterm").env(name, value);
        command
    };
    assert!(on_terminal(with("TERM", "xterm")).starts_with("\x1b[1m"));
    assert!(with("CLICOLOR_FORCE", "1").output().unwrap().stdout.starts_with(b"\x1b[1m"));
    for (name, value) in [("NO_COLOR", "1"), ("CLICOLOR", "0"), ("TERM", "dumb")] {
        assert_eq!(on_terminal(with(name, value)), piped);
    }
    assert_says(&on_terminal(workspace.command("report a.json -o a.txt")), &["the largest overhead"]);
    assert_eq!(workspace.read("a.txt"), piped);
}
