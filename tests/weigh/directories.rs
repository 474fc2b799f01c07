//! `dir:` roots.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::stat::Mode;
use serde_json::json;

use crate::rig::*;
use crate::{sample, support};

#[test]
fn a_root_weighs_what_its_image_does() {
    let home = Home::new();
    let tar = sample::layers().into_iter().next().unwrap();
    let mut archive = tar::Archive::new(std::io::Cursor::new(tar.plain()));
    archive.set_preserve_permissions(true);
    archive.unpack(home.path("root")).unwrap();
    let run = home.weigh(&["dir:root/", "--keep", "sh"]);
    assert_eq!(tree_figures(run.parcel()), tree_figures(weigh_image(&Image::of([tar]), &["--keep", "sh"]).parcel()));
    assert_eq!(run.parcel()["needed"]["files"], 3);
    assert!(run.parcel()["download_bytes"].is_null());
}

#[test]
fn links_lead_nowhere_outside_and_special_files_are_not_opened() {
    let home = Home::new();
    home.write("outside/dpkg/status", "Package: outside\nStatus: install ok installed\nVersion: 1\n");
    fs::hard_link(home.write("root/var/.wh.a", "12345"), home.path("root/b")).unwrap();
    symlink(home.path("outside"), home.path("root/var/lib")).unwrap();
    symlink("../outside/dpkg", home.path("root/bin")).unwrap();
    let run = home.weigh(&["dir:root", "--keep", "/bin/status"]);
    let parcel = run.failed("does not hold /bin/status");
    assert_eq!(json!([parcel["installed_bytes"], parcel["packages"]["count"]]), json!([5, 0]));
    fs::create_dir_all(home.path("root/lib/apk/db")).unwrap();
    nix::unistd::mkfifo(&home.path("root/lib/apk/db/installed"), Mode::S_IRWXU).unwrap();
    assert!(home.weigh(&["dir:root"]).failed("not a regular file")["packages"].is_null());
    home.weigh(&["dir:none"]).failed("cannot open the directory none");
}

#[test]
fn a_directory_without_its_prefix_gets_the_prefix_suggested() {
    let (home, server) = (Home::new(), Server::start(|_| Reply::new(404, "")));
    for name in ["./root", "My Jail", &server.image()] {
        home.write(&format!("{name}/bin/sh"), "");
        assert!(home.weigh(&[name]).stderr().contains("dir:"), "{name}");
    }
}

#[test]
fn a_directory_that_cannot_be_read_makes_the_size_null_and_not_smaller() {
    let home = Home::new();
    home.write("root/secret/a", "12345");
    let set_mode = |path, mode| fs::set_permissions(home.path(path), Permissions::from_mode(mode)).unwrap();
    set_mode("root/secret", 0);
    // Root reads everything.
    let mut command = if support::is_root() { weigh_as_nobody(&home) } else { home.command(&["dir:root"]) };
    let run = Weighed::of(&mut command);
    set_mode("root/secret", 0o700);
    assert!(run.failed("cannot read /secret")["installed_bytes"].is_null());
}

/// Runs `script` as root with mounts of its own. `"$@"` in it weighs `dir:root`.
#[cfg(target_os = "linux")]
fn with_own_mounts(home: &Home, script: &str) -> Weighed {
    let mut command = support::isolated("unshare".as_ref(), &home.path(""));
    command.current_dir(home.path("")).args(["--mount", "sh", "-ec", script, "sh"]).arg(support::binary());
    Weighed::of(command.args(["weigh", "--format=json", "dir:root"]))
}

#[test]
#[cfg(target_os = "linux")]
fn a_mount_counts_unless_its_type_is_one_of_the_kernels_views() {
    if !support::need("root", support::is_root()) || !support::need_programs(&["unshare"]) {
        return;
    }
    let mounts = r#"mkdir -p root/ram root/unbounded root/dev root/host/proc
        mount -t ramfs none root/ram; mount -t tmpfs -o size=0 none root/unbounded; mount -t tmpfs none root/dev
        mount -t proc none root/host/proc
        printf 1 >root/ram/a; printf 22 >root/unbounded/b; printf 4444 >root/dev/c; "$@""#;
    let run = with_own_mounts(&Home::new(), mounts);
    assert_eq!(run.parcel()["installed_bytes"], 7);
    assert!(run.shows("the kernel's file systems on /host/proc\""));
    with_own_mounts(&Home::new(), r#"mkdir root; mount -t proc none root; "$@""#).failed("the kernel's own");
}

#[test]
#[cfg(target_os = "linux")]
fn capabilities_are_read_from_the_disk_even_of_a_program_that_cannot_be_opened() {
    if !support::need("root", support::is_root()) {
        return;
    }
    let home = Home::new();
    let program = home.write("root/ping", "x");
    fs::set_permissions(&program, Permissions::from_mode(0o711)).unwrap();
    let net_raw = [0x0200_0001, 1 << 13, 0, 0, 0].map(u32::to_le_bytes).concat();
    xattr::set(&program, "security.capability", &net_raw).unwrap();
    for mut command in [home.command(&["dir:root"]), weigh_as_nobody(&home)] {
        assert_eq!(Weighed::of(&mut command).parcel()["privileged"][0]["capabilities"], json!(["cap_net_raw"]));
    }
}

/// Only root can do this. The program is copied, since `nobody` may not reach the build directory.
fn weigh_as_nobody(home: &Home) -> Command {
    fs::set_permissions(home.path(""), Permissions::from_mode(0o755)).unwrap();
    home.run("cp", &[support::binary().to_str().unwrap(), "isoprof"]);
    let mut command = Command::new(home.path("isoprof"));
    command.args(["weigh", "--format=json", "dir:root"]).current_dir(home.path("")).uid(65534).gid(65534);
    command
}
