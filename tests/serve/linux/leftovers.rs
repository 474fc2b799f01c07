//! Interruptions at random moments, after which the machine is as it was.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::images::redis;
use crate::scene::{Scene, eventually, slowdown};

const FENCES: [&str; 6] = ["runc+nat", "podman+pasta", "gvisor", "cgroup+slirp4netns", "bubblewrap+veth", "seccomp"];

/// Every network namespace that a process is in, and the interfaces and rules of the machine's own.
fn networks() -> (BTreeSet<String>, String) {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let namespaces = processes.filter_map(|entry| fs::read_link(entry.path().join("ns/net")).ok());
    let listing = Command::new("sh").args(["-c", "ip -o link; nft list tables"]).output().unwrap();
    (namespaces.map(|link| link.display().to_string()).collect(), String::from_utf8(listing.stdout).unwrap())
}

fn cgroups_of(run: &str) -> Vec<String> {
    let entries = walkdir::WalkDir::new("/sys/fs/cgroup").into_iter().flatten();
    entries.map(|entry| entry.path().display().to_string()).filter(|path| path.contains(run)).collect()
}

/// As `pkill -9 isoprof` would.
fn kill_every_copy(scene: &Scene) {
    for process in fs::read_dir("/proc").unwrap().flatten() {
        let is_a_copy = fs::read_link(process.path().join("exe")).is_ok_and(|exe| exe == scene.path("isoprof"));
        if let Some(pid) = process.file_name().to_string_lossy().parse().ok().filter(|_| is_a_copy) {
            let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
        }
    }
}

/// `ISOPROF_TEST_INTERRUPTIONS` says how many.
#[test]
fn nothing_remains_after_a_signal_at_any_moment() {
    let Some(image) = redis() else { return };
    let scene = Scene::new();
    let (namespaces_before, machine_before) = networks();
    let count = std::env::var("ISOPROF_TEST_INTERRUPTIONS").map_or(12, |count| count.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(7);
    for round in 0..count {
        let fence = FENCES[round % FENCES.len()];
        // One run in four is caught while it unpacks. Unpacking is slow, so most of the others have nothing to unpack.
        let (parcel, awaits_an_instance) =
            [(Some(&image), false), (Some(&image), true), (None, true), (None, true)][rng.usize(..4)];
        let mut command = scene.command(&["serve", "--time=10m", "--baseline", fence, "--fence=control"]);
        let mut child = command.args(parcel).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        assert!(eventually(|| !scene.scratch_entries().is_empty()));
        let run = scene.scratch_entries().remove(0);
        let served = scene.scratch().join(&run).join("served");
        let is_an_instance = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with(&run);
        let has_an_instance = || fs::read_dir(&served).is_ok_and(|entries| entries.flatten().any(is_an_instance));
        assert!(!awaits_an_instance || eventually(has_an_instance), "{fence} never started");
        let moment = Duration::from_millis(rng.u64(..600)) * slowdown();
        std::thread::sleep(moment);

        let (signal, reaches_all) =
            [(Signal::SIGINT, false), (Signal::SIGKILL, false), (Signal::SIGKILL, true)][rng.usize(..3)];
        eprintln!("{signal} for {fence} and {parcel:?} after {moment:?}; every copy: {reaches_all}");
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        if reaches_all {
            kill_every_copy(&scene);
        }
        child.wait().unwrap();
        if signal == Signal::SIGKILL {
            let cleaned = scene.command(&["clean"]).output().unwrap();
            assert!(cleaned.status.success(), "{cleaned:?}");
        }
        scene.assert_nothing_left();
        assert!(eventually(|| networks().0.is_subset(&namespaces_before)), "a network namespace is still in use");
        assert_eq!((networks().1, cgroups_of(&run)), (machine_before.clone(), Vec::new()));
    }
}
