//! What a parcel's program can reach. It looks around, and serves only if it finds itself shut in.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Command;

use super::images::nginx;
use crate::rig::{Served, serve};
use crate::scene::Scene;

const LOOK_AROUND: &str = r#"
    refuse() { echo "found $1"; exit 1; }
    [ ! -e "$HOSTS_FILE" ] || refuse "a file of the host's"
    [ ! -e /proc/self/fd/9 ] || refuse "a descriptor of the caller's"
    [ -z "$CALLERS_SECRET" ] || refuse "a variable of the caller's"
    [ ! -e /written ] || refuse "what an earlier instance wrote"
    : > /written
    [ "$(cat /shown/page)" = hello ] || refuse "no mount"
    ! (: > /shown/page) 2>/dev/null || refuse "that a read-only mount can be written"
    echo >> /kept/count
    ! mknod /disk b 8 0 2>/dev/null || refuse "that it can make a device"
    ! mount -t tmpfs none /mnt 2>/dev/null || refuse "that it can mount"
    [ "$(stat -c %d:%i /dev/full)" != "$HOSTS_DEVICE" ] || ! chmod "$(stat -c %a /dev/full)" /dev/full 2>/dev/null ||
        refuse "that it can change a device of the host's"
    [ "$(stat -L -c %d /dev/stdin)" != "${HOSTS_DEVICE%:*}" ] || refuse "a device of the host's as its input"
    ! grep -q '^[a-z0-9]*.00000000' /proc/net/route || refuse "a default route"
    [ ! -w /proc/sys/kernel/core_pattern ] || refuse "that it can change the kernel's settings"
    exec nginx -g 'daemon off;'
"#;

#[test]
fn an_image_sees_only_its_own_files_and_its_mounts() {
    let Some(image) = nginx() else { return };
    let scene = Scene::shared();
    for dir in ["shown", "kept"] {
        fs::create_dir(scene.path(dir)).unwrap();
    }
    let page = scene.write("shown/page", "hello");
    let fences = ["bubblewrap", "runc+nat", "podman"];
    let mut command = scene.as_its_user("sh".as_ref());
    command.args(["-c", r#"exec "$@" 9<"$0""#, &page]).arg(scene.path("isoprof")).env("CALLERS_SECRET", "1");
    command.args(["serve", &image, "--pairs=2", "--format=json", "--fence", &fences.join(",")]);
    command.args(["--mount=../shown:/shown", "--mount=../kept:/kept:rw", &format!("--env=HOSTS_FILE={page}")]);
    let device = fs::metadata("/dev/full").unwrap();
    command.arg(format!("--env=HOSTS_DEVICE={}:{}", device.dev(), device.ino()));
    let served = Served::of(&command.args(["--", "sh", "-c", LOOK_AROUND]).output().unwrap());
    scene.assert_nothing_left();

    served.assert_measured("control");
    fences.iter().filter(|fence| served.raised(fence)).for_each(|fence| served.assert_measured(fence));
    assert_eq!(fs::read_to_string(&page).unwrap(), "hello");
    assert!(fs::read(scene.path("kept/count")).unwrap().len() >= 4);
    assert!(!served.record.to_string().contains(&page), "the value of a variable is in the record");
}

#[test]
fn a_root_whose_links_point_at_the_host_changes_nothing_there() {
    if nginx().is_none() {
        return;
    }
    let scene = Scene::shared();
    let (root, victim) = (scene.path("root"), scene.path("victim"));
    for dir in [&root, &victim] {
        fs::create_dir(dir).unwrap();
    }
    for name in ["proc", "dev", "sys", "etc", "data"] {
        symlink(&victim, root.join(name)).unwrap();
    }
    fs::create_dir_all(root.join(victim.strip_prefix("/").unwrap())).unwrap();
    // isoprof itself is the service, with the libraries that it needs.
    let copy =
        r#"cp "$0" "$1/server" && for it in $(ldd "$0" | grep -o '/[^ ]*'); do cp --parents -L "$it" "$1"; done"#;
    assert!(Command::new("sh").args(["-c", copy]).arg(scene.path("isoprof")).arg(&root).status().unwrap().success());

    let options = ["dir:../root", "--fence=bubblewrap,runc", "--mount=.:/data/inner"];
    let served = serve(&scene, &[&options[..], &["--", "/server", "__server", "{host}:{port}"]].concat());
    served.assert_measured("control");
    assert_eq!(fs::read_dir(victim).unwrap().count(), 0);
    assert!(root.join("proc").is_symlink(), "the user's own directory was changed");
}
