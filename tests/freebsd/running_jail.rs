use std::fs;

use nix::sys::signal::Signal;

use crate::rig::{Rig, UsersJail, sh};
use crate::support;

#[test]
fn it_is_measured_and_left_as_it_was() {
    let Some(rig) = Rig::as_root() else { return };
    let jail = UsersJail::start(&rig);
    let before = jail.state();
    let record = rig.fence(&format!("--fence jail,jail+capsicum --probe io,open --jail {}", jail.name));
    record.assert_status("jail", &["io", "open"], "measured");
    record.assert_status("jail+capsicum", &["io"], "measured");
    assert_eq!(record.seen("jail", "jailed"), Some("yes"));
    assert_eq!(jail.state(), before);
}

#[test]
fn the_worker_is_nobody_and_holds_nothing_of_the_hosts() {
    let Some(rig) = Rig::as_root() else { return };
    let jail = UsersJail::start(&rig);
    let before = jail.state();
    // Left open across exec, as a careless caller would.
    let _leaked = nix::fcntl::open("/", nix::fcntl::OFlag::O_RDONLY, nix::sys::stat::Mode::empty()).unwrap();
    let mut run = rig.start(&format!("--fence jail --jail {}", jail.name));
    let settled = || sh(&format!("find '{}' -name data", jail.root.display())).contains("-jail/data");
    let worker = run.pause_when("a worker in the jail", || jail.inside.worker().filter(|_| settled()));
    let identity = sh(&format!("echo $(ps -o uid= -o ruid= -o svuid= -o rgid= -o sid= -p {worker})"));
    assert_eq!(identity, format!("65534 65534 65534 65534 {worker}"));
    let files = sh(&format!("procstat -h -f {worker}"));
    // The `jail` row is the kernel's own note, which every process has.
    let directories: Vec<_> =
        files.lines().filter(|line| line.contains(" v d ") && !line.contains(" jail v ")).collect();
    assert!(!directories.is_empty() && directories.iter().all(|line| line.contains("users-jail")), "{files}");
    run.end(Signal::SIGKILL);
    rig.clean();
    rig.assert_nothing_left();
    crate::rig::wait_for("the worker to leave", || jail.inside.worker().is_none().then_some(()));
    assert_eq!(jail.state(), before);
}

#[test]
fn a_link_in_place_of_its_tmp_is_not_followed() {
    let Some(rig) = Rig::as_root() else { return };
    let jail = UsersJail::start(&rig);
    let (tmp, outside) = (jail.root.join("tmp"), rig.path("outside"));
    fs::rename(&tmp, &outside).unwrap();
    std::os::unix::fs::symlink(&outside, &tmp).unwrap();
    let changed = || outside.metadata().unwrap().modified().unwrap();
    let before = changed();
    let record = rig.fence(&format!("--fence jail --probe syscall,io --jail {}", jail.name));
    record.assert_status("jail", &["syscall"], "measured");
    record.assert_status("jail", &["io"], "denied");
    assert_eq!(changed(), before);
}

#[test]
fn a_link_in_place_of_a_workers_directory_is_not_followed() {
    let Some(rig) = Rig::as_root() else { return };
    let jail = UsersJail::start(&rig);
    let outside = rig.path("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("data"), "the host's").unwrap();
    let mut run = rig.start(&format!("--fence jail --jail {}", jail.name));
    let dir =
        run.pause_when("a worker's directory", || Some(fs::read_dir(jail.root.join("tmp")).ok()?.next()?.ok()?.path()));
    fs::rename(&dir, jail.root.join("moved")).unwrap();
    std::os::unix::fs::symlink(&outside, &dir).unwrap();
    run.end(Signal::SIGINT);
    rig.assert_nothing_left();
    assert_eq!(fs::read_to_string(outside.join("data")).unwrap(), "the host's");
}

#[test]
fn an_unknown_jail_is_named() {
    let Some(rig) = Rig::as_root() else { return };
    for name in ["no-such-jail", "0", "987654"] {
        let output = rig.try_fence(&format!("--fence jail --probe syscall --jail {name}"));
        assert_eq!(output.status.code(), Some(1));
        assert!(support::stderr(&output).contains(&format!("no jail {name} is running")), "{output:?}");
    }
}
