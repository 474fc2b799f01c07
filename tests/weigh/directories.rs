//! `dir:` roots.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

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
    let mut command = home.command(&["dir:root"]);
    if support::is_root() {
        // Root reads everything, and `nobody` may not reach the build directory.
        set_mode("", 0o755);
        home.run("cp", &[support::binary().to_str().unwrap(), "isoprof"]);
        command = std::process::Command::new(home.path("isoprof"));
        command.args(["weigh", "--format=json", "dir:root"]).current_dir(home.path("")).uid(65534).gid(65534);
    }
    let run = Weighed::of(&mut command);
    set_mode("root/secret", 0o700);
    assert!(run.failed("cannot read /secret")["installed_bytes"].is_null());
}
