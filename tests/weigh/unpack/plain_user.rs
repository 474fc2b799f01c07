//! A user who can give no file away, and cannot write in a read-only directory.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use isoprof::spec::Ownership;
use serde_json::json;
use tar::EntryType;

use super::*;
use crate::support::{self, is_root};

const NOBODY: u32 = 65534;

/// Under root, runs the calling test again as nobody and returns true.
fn ran_as_nobody() -> bool {
    if !is_root() {
        return false;
    }
    let home = Home::new();
    fs::set_permissions(home.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    // A child of this process makes the copy, so that no other test's fork holds it open for writing.
    home.run("cp", &[std::env::current_exe().unwrap().to_str().unwrap(), "tests"]);
    let mut again = support::isolated(&home.path("tests"), &home.path(""));
    again.args(["--exact", std::thread::current().name().unwrap()]).uid(NOBODY).gid(NOBODY).current_dir("/");
    let output = again.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    true
}

#[test]
fn owners_and_capabilities_are_withheld_and_the_rest_is_written() {
    if ran_as_nobody() {
        return;
    }
    let home = Home::new();
    let lower = Tar::new()
        .pax(&[("uid", b"33")])
        .entry(EntryType::Directory, "closed", "", 0o555, &[])
        .pax(&[("gid", b"42"), ("SCHILY.xattr.user.note", b"kept")])
        .entry(EntryType::Regular, "closed/tool", "", 0o2555, b"program")
        .pax(&[("uid", b"7")])
        .file("closed/gone", "");
    let upper = Tar::new()
        .file("closed/.wh.gone", "")
        .symlink("link", "closed")
        .pax(&[("SCHILY.xattr.security.capability", &CAPABILITY)])
        .program("link/ping", "program");
    let mut unpacked = unpack(&home, &layout(&home, &Image::of([lower, upper])));

    let owned = |path: &str, uid, gid, mode| Ownership { path: path.into(), uid, gid, mode, xattrs: Vec::new() };
    assert_eq!(unpacked.withheld.pop(), Some(owned("closed", 33, 0, 0o555)));
    unpacked.withheld.sort_by_key(|it| it.gid);
    let xattrs = vec![("security.capability".into(), CAPABILITY.to_vec())];
    let expected = [Ownership { xattrs, ..owned("closed/ping", 0, 0, 0o755) }, owned("closed/tool", 0, 42, 0o2555)];
    assert_eq!(unpacked.withheld, expected[usize::from(!is_linux())..]);

    let found = survey(&unpacked.dir);
    assert_eq!(found[Path::new("closed")].mode, 0o040_555);
    assert_eq!(found[Path::new("closed/tool")].mode, 0o102_555);
    assert_eq!(found[Path::new("closed/tool")].xattrs["user.note"], b"kept");
    assert_eq!(found.len(), 5);
    fs::set_permissions(unpacked.dir.join("closed"), fs::Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn a_failure_removes_a_tree_that_is_deeper_than_a_path_can_say() {
    if ran_as_nobody() {
        return;
    }
    let home = Home::new();
    let depth = libc::PATH_MAX as usize / 2 - 2;
    let deep = Tar::new().file(&format!("{}f", "d/".repeat(depth)), "");
    let name = layout(&home, &Image::of([deep]).with("User", json!("unlisted")));
    assert!(try_unpack(&home, &name, &()).unwrap_err().to_string().contains("user unlisted"));
}
