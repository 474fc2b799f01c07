//! Interruptions, and what `isoprof clean` may and may not remove.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::process::{Child, Output, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::scene::{Run, Scene, eventually, slowdown, time};

/// Starts a long run, and returns once it has made its directory.
pub fn start(scene: &Scene, args: &[&str]) -> Child {
    let before = scene.scratch_entries().len();
    let mut command = scene.command(&["fence", "--format", "json", "--time", "10m"]);
    let child = command.args(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(eventually(|| scene.scratch_entries().len() > before));
    child
}

pub fn interrupt(child: Child, signal: Signal) -> Output {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    child.wait_with_output().unwrap()
}

pub fn clean(scene: &Scene) -> String {
    let output = scene.command(&["clean"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn ctrl_c_writes_the_results_so_far() {
    let scene = Scene::new();
    let script = "echo >> runs";
    let child = start(&scene, &["--fence", "control", "--", "sh", "-c", script]);
    assert!(eventually(|| fs::read(scene.path("cwd/runs")).is_ok_and(|runs| runs.len() > 150)));
    let run = Run::of(&interrupt(child, Signal::SIGINT));
    assert_eq!((run.code, &run.record["partial"]), (Some(1), &true.into()));
    run.assert_measured("control", "command");
    scene.assert_nothing_left();
}

#[test]
fn a_suspended_run_does_not_blame_its_worker() {
    let scene = Scene::new();
    // The second worker waits.
    let script = r#"[ ! -e first ] || until [ -e go ]; do : >waiting; sleep 0.1; done; : >first; exec "$@""#;
    let slow = scene.write("slow", script);
    let mut command = scene.command(&["fence", "--format=json", "--probe=call", "--wrap", &format!("slow=sh {slow}")]);
    let child = command.arg(time(6)).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = Pid::from_raw(child.id() as i32);
    assert!(eventually(|| scene.path("cwd/waiting").exists()));
    kill(pid, Signal::SIGSTOP).unwrap();
    // Longer than the half of the run that a silent worker is given.
    std::thread::sleep((Duration::from_millis(3200) * slowdown()).min(Duration::from_secs(31)));
    kill(pid, Signal::SIGCONT).unwrap();
    fs::write(scene.path("cwd/go"), "").unwrap();
    Run::of(&child.wait_with_output().unwrap()).assert_measured("slow", "call");
}

#[test]
fn a_closed_pipe_or_a_full_disk_leaves_nothing() {
    let scene = Scene::new();
    let args = ["fence", "--fence", "control", "--probe", "io", &time(1)];
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = scene.command(&args).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
    assert_eq!(closed.code(), Some(0), "a reader that has seen enough is no error");
    scene.assert_nothing_left();
    let full = scene.command(&args).stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert!(crate::support::stderr(&full).contains("No space left"), "{full:?}");
    assert_eq!(full.status.code(), Some(1));
    scene.assert_nothing_left();
}

#[test]
fn clean_takes_a_killed_run_and_nothing_else() {
    let scene = Scene::new();
    let lookalike = scene.scratch().join("isoprof-abcdefghij");
    DirBuilder::new().mode(0o700).create(&lookalike).unwrap();
    fs::write(lookalike.join("notes"), "mine").unwrap();
    let live = start(&scene, &["--fence", "control"]);
    let mut kept = scene.scratch_entries();
    let script = format!("touch started; sleep 1000; : {}", scene.scratch().display());
    let doomed = start(&scene, &["--fence", "control", "--", "sh", "-c", &script]);
    assert!(eventually(|| scene.path("cwd/started").exists()));
    interrupt(doomed, Signal::SIGKILL);

    assert_eq!(clean(&scene).matches("removed directory").count(), 1);
    let mut left = scene.scratch_entries();
    left.sort();
    kept.sort();
    assert_eq!(left, kept);
    assert!(!Run::of(&interrupt(live, Signal::SIGTERM)).stderr.contains("cannot"));
    fs::remove_file(lookalike.join("notes")).unwrap();
    fs::remove_dir(lookalike).unwrap();
    scene.assert_nothing_left();
}

#[test]
fn clean_opens_up_read_only_directories_and_follows_no_link() {
    let scene = Scene::unprivileged();
    let script = "mkdir kept && : >kept/file && chmod 500 kept && kept=$PWD/kept && cd \"$TMPDIR\"/isoprof-* &&
                  mkdir -p $(seq -f tree/%g/inner 500) && ln -s \"$kept\" tree/1/link &&
                  chmod -R a-w tree && chmod 0 tree/2";
    let doomed = start(&scene, &["--fence", "control", "--", "sh", "-c", "touch started; sleep 1000"]);
    assert!(eventually(|| scene.path("cwd/started").exists()));
    interrupt(doomed, Signal::SIGKILL);
    assert!(scene.as_its_user("sh".as_ref()).args(["-c", script]).status().unwrap().success());
    clean(&scene);
    scene.assert_nothing_left();
    let kept = scene.path("cwd/kept");
    assert!(kept.join("file").exists() && fs::metadata(&kept).unwrap().permissions().readonly());
    fs::set_permissions(kept, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
}

/// Interrupts runs at seeded moments, as many as `ISOPROF_TEST_INTERRUPTIONS` says. `inspect` gets each run's name.
pub fn interrupt_at_random(scene: &Scene, fences: &[&str], inspect: impl Fn(&str)) {
    let count = std::env::var("ISOPROF_TEST_INTERRUPTIONS").map_or(12, |count| count.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(7);
    for round in 0..count {
        let fence = fences[round % fences.len()];
        let signal = rng.choice([Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL]).unwrap();
        let moment = Duration::from_millis(rng.u64(..900));
        eprintln!("{signal} for {fence} after {moment:?}");
        let child = start(scene, &["--fence", fence, "--probe", "io,pipe"]);
        let name = scene.scratch_entries().remove(0);
        std::thread::sleep(moment);
        let output = interrupt(child, signal);
        if signal == Signal::SIGKILL {
            assert!(clean(scene).contains(&name));
        } else {
            assert_eq!(Run::of(&output).record["partial"], true);
        }
        scene.assert_nothing_left();
        inspect(&name);
    }
}

#[test]
fn a_run_on_the_host_survives_interruptions() {
    interrupt_at_random(&Scene::unprivileged(), &["control"], |_| ());
}
