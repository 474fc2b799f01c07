//! Where a slim image may go, and what an interrupted run leaves there.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::elsewhere::configure_with_umoci;
use super::specimen::{Specimen, document, snapshot};
use crate::scene::{Scene, eventually};
use crate::support::{need_programs, stderr};

#[test]
fn a_destination_that_will_not_work_is_refused_before_the_run() {
    let Some(specimen) = Specimen::new().filter(|_| need_programs(&["umoci"])) else { return };
    let scene = Scene::unprivileged();
    specimen.serve(&scene, &["--slim=ours"]).assert_proven();
    let cwd = scene.path("cwd");
    for copy in ["added", "tagged", "foreign", "edited"] {
        assert!(scene.as_its_user("cp".as_ref()).args(["-r", "ours", copy]).status().unwrap().success());
    }
    fs::write(cwd.join("added/blobs/sha256/mine"), "").unwrap();
    let mut index = document(&cwd.join("ours/index.json"));
    index["manifests"][0]["annotations"]["org.opencontainers.image.ref.name"] = "mine".into();
    fs::write(cwd.join("tagged/index.json"), index.to_string()).unwrap();
    let mut index = document(&cwd.join("ours/index.json"));
    index.as_object_mut().unwrap().remove("annotations");
    fs::write(cwd.join("foreign/index.json"), index.to_string()).unwrap();
    configure_with_umoci(&cwd.join("edited"), &["--config.entrypoint=/server"]);
    // umoci's files are private, and would be refused for that alone.
    assert!(Command::new("chmod").args(["-R", "a+rX"]).arg(cwd.join("edited")).status().unwrap().success());
    fs::write(cwd.join("file"), "mine").unwrap();
    symlink("nowhere", cwd.join("dangling")).unwrap();
    fs::create_dir(cwd.join("roots")).unwrap();
    let before = snapshot(&cwd);

    let root = &specimen.name();
    let in_the_root = &format!("--slim={}", specimen.path("out").display());
    let refusals: [(&[&str], &str); 16] = [
        (&["serve", root, "--slim=."], "no part of an image"),
        (&["serve", root, "--slim=added"], "it holds blobs/sha256/mine"),
        (&["serve", root, "--slim=tagged"], "no part of an image"),
        (&["serve", root, "--slim=foreign"], "no part of an image"),
        (&["serve", root, "--slim=edited"], "no part of an image"),
        (&["serve", root, "--slim=file"], "not a directory"),
        (&["serve", root, "--slim=dangling"], "leads nowhere"),
        (&["serve", root, "--slim=absent/out"], "cannot find"),
        (&["serve", root, "--slim=roots"], "cannot write in"),
        (&["serve", root, in_the_root], "the run reads"),
        (&["serve", "oci:ours", "--slim=ours"], "the run reads"),
        (&["serve", root, "--slim=out", "--baseline=gvisor", "--fence=control"], "add --fence namespaces"),
        (&["serve", "--slim=out"], "needs an image or a root"),
        (&["serve", "pkg:nginx", "--slim=out"], "needs an image or a root"),
        (&["weigh-in", root, "oci:ours", "--serve", "--slim=out"], "only one"),
        (&["weigh-in", root, "--slim=out"], "--serve"),
    ];
    for (arguments, words) in refusals {
        let output = scene.command(arguments).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains(words), "{arguments:?}: {output:?}");
        assert_eq!(snapshot(&cwd), before, "{arguments:?}");
    }
    scene.assert_nothing_left();
}

/// The client, which runs once for each visit after the timing, holds the run at the moment that is wanted.
#[test]
fn a_signal_while_tracing_or_proving_leaves_the_earlier_image_and_nothing_else() {
    let Some(specimen) = Specimen::new() else { return };
    let scene = Scene::new();
    specimen.serve(&scene, &["--slim=earlier", "--keep=/listed"]).assert_proven();
    let before = snapshot(&scene.path("cwd"));
    let while_tracing =
        r"grep -qs 'TracerPid:.[1-9]' $(pgrep -f '^/links/interpreter' | sed 's|.*|/proc/&/status|') </dev/null";
    let while_proving = format!("[ -e {}/*/served/slim-root ]", scene.scratch().display());
    for (moment, signal, destination) in [
        (while_tracing, Signal::SIGINT, "--slim=new"),
        (while_tracing, Signal::SIGKILL, "--slim=earlier"),
        (&while_proving, Signal::SIGINT, "--slim=earlier"),
        (&while_proving, Signal::SIGKILL, "--slim=new"),
    ] {
        let client = format!("--load-command=if {moment}; then : >../held; exec sleep 600; fi");
        let mut command = specimen.command(&scene, &[destination, &client]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        assert!(eventually(|| scene.path("held").exists()), "{moment}");
        fs::remove_file(scene.path("held")).unwrap();
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        if signal == Signal::SIGKILL {
            assert_ne!(snapshot(&scene.path("cwd")), before, "there was nothing to clean");
            assert!(scene.command(&["clean"]).output().unwrap().status.success());
        }
        scene.assert_nothing_left();
        assert_eq!(snapshot(&scene.path("cwd")), before, "{signal} {moment}");
    }
}
