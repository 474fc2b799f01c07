//! Both sides of a pair write to the same kind of storage, wherever TMPDIR is.

use std::fs;
use std::path::Path;

use nix::sys::signal::Signal;
use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use tempfile::TempDir;

use super::dockerd::Dockerd;
use super::machine::raised;
use crate::leftovers::interrupt;
use crate::scene::{Run, Scene, eventually, time};
use crate::support::need;

/// A working directory on disk, and a TMPDIR in memory.
fn disk_and_memory() -> Option<(TempDir, TempDir)> {
    let is_in_memory = |dir| statfs(dir).unwrap().filesystem_type() == TMPFS_MAGIC;
    need("tmpfs", is_in_memory("/dev/shm") && !is_in_memory("/var/tmp")).then_some(())?;
    Some((TempDir::new_in("/var/tmp").unwrap(), TempDir::new_in("/dev/shm").unwrap()))
}

fn entries(dir: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_command_writes_to_its_own_disk_through_an_overlay() {
    let scene = Scene::new();
    let Some((disk, memory)) = disk_and_memory() else { return };
    // An overlay gives the size of its upper layer's file system as its own.
    let blocks = statfs(disk.path()).unwrap().blocks();
    let script = format!(r#"[ "$(stat -f -c %b .)" = {blocks} ] && [ -z "$(ls -A)" ]"#);
    let mut command =
        scene.command(&["fence", "--format=json", "--fence=overlayfs", &time(10), "--", "sh", "-c", &script]);
    let run = Run::of(&command.current_dir(&disk).env("TMPDIR", memory.path()).output().unwrap());
    if raised(&run, "overlayfs") {
        run.assert_measured("overlayfs", "command");
        assert_ne!(run.shape("overlayfs")["settings"]["upper layer on"], "tmpfs");
    }
    assert!(entries(memory.path()).is_empty());
}

#[test]
fn the_host_works_on_the_storage_that_holds_dockers_overlay() {
    let mut scene = Scene::new();
    let Some((_disk, memory)) = disk_and_memory() else { return };
    let Some(dockerd) = Dockerd::start() else { return };
    scene.docker_host = Some(dockerd.host.clone());
    let mut command = scene.command(&["fence", "--format=json", "--fence=docker", "--probe=open", &time(8)]);
    let run = Run::of(&command.env("TMPDIR", memory.path()).output().unwrap());
    let shape = run.shape("docker");
    assert!(shape["runtime"]["files"].to_string().contains("own writable root"), "{shape}");
    let daemon_is_in_memory = statfs(dockerd.dir.path()).unwrap().filesystem_type() == TMPFS_MAGIC;
    let differences = shape["differences"].as_array().unwrap();
    // Under Docker's vfs driver both sides are on one file system, and then nothing differs.
    let file_system = differences.iter().find(|difference| difference["what"] == "file system");
    let host_is_in_memory = file_system.map_or(daemon_is_in_memory, |difference| difference["host"] == "tmpfs");
    assert_eq!(host_is_in_memory, daemon_is_in_memory, "{shape}");
    assert!(file_system.is_some() || shape["settings"]["storage driver"] == "vfs", "{shape}");

    let mut command =
        scene.command(&["fence", "--format=json", "--fence=docker", "--baseline=bubblewrap", "--pairs=2"]);
    let beside_another = Run::of(&command.env("TMPDIR", memory.path()).output().unwrap());
    if !daemon_is_in_memory && raised(&beside_another, "control") {
        beside_another.assert_refused("docker", "io", "unavailable", "different storage");
    }
    assert!(entries(memory.path()).is_empty());
}

#[test]
fn clean_removes_what_a_killed_run_made_outside_tmpdir() {
    let scene = Scene::new();
    let Some((disk, memory)) = disk_and_memory() else { return };
    let mut command = scene.command(&["fence", "--fence=overlayfs", &time(60), "--", "true"]);
    command.current_dir(&disk).env("TMPDIR", memory.path());
    let child = command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let elsewhere = || {
        let links = entries(memory.path()).into_iter().flat_map(|run_dir| entries(&run_dir));
        links.filter_map(|link| fs::read_link(link).ok()).find(|dir| dir.exists())
    };
    assert!(eventually(|| elsewhere().is_some()));
    let made = elsewhere().unwrap();
    interrupt(child, Signal::SIGKILL);
    scene.assert_no_process();
    let output = scene.command(&["clean"]).env("TMPDIR", memory.path()).output().unwrap();
    assert!(output.status.success() && !made.exists() && entries(memory.path()).is_empty(), "{output:?}");
}
