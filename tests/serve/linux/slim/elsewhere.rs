//! Runs a slim image with other people's tools, and asks it something.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sched::{CloneFlags, setns};
use serde_json::json;

use super::specimen::document;
use crate::scene::{Scene, eventually};

/// Requests to a port, each of which has the service close its connection.
pub type Questions<'a> = (u16, &'a [&'a str]);

/// It is run however the test ends.
struct Removal(Command);

impl Drop for Removal {
    fn drop(&mut self) {
        let _ = self.0.output();
    }
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Changes the image in place, as its owner might.
pub fn configure_with_umoci(layout: &Path, options: &[&str]) {
    run(Command::new("umoci").args(["config", "--image", &format!("{}:latest", layout.display())]).args(options));
    run(Command::new("umoci").args(["gc", "--layout"]).arg(layout));
}

/// Returns the bundle.
pub fn unpack_with_umoci(scene: &Scene, layout: &Path) -> PathBuf {
    let bundle = scene.path("bundle");
    run(Command::new("umoci").args(["unpack", "--image", &format!("{}:latest", layout.display())]).arg(&bundle));
    bundle
}

pub fn answers_after_umoci(scene: &Scene, layout: &Path, questions: Questions) -> Vec<String> {
    let bundle = unpack_with_umoci(scene, layout);
    let mut config = document(&bundle.join("config.json"));
    // umoci grants too few for a server that changes its user.
    let granted = json!(["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_NET_BIND_SERVICE", "CAP_SETGID", "CAP_SETUID"]);
    config["process"]["capabilities"] = json!({ "bounding": granted, "effective": granted, "permitted": granted });
    config["process"]["terminal"] = false.into();
    fs::write(bundle.join("config.json"), config.to_string()).unwrap();
    let name = scene.path("").file_name().unwrap().to_str().unwrap().to_owned();
    let runc = |words: &[&str]| {
        let mut command = Command::new("runc");
        command.arg("--root").arg(scene.path("runc")).args(words).arg(&name).current_dir(&bundle);
        command
    };
    let _removal = Removal(runc(&["delete", "--force"]));
    // The service opens its output again by name, which a pipe of root's would refuse.
    let mut start = runc(&["run", "--detach", "--pid-file=pid"]);
    assert!(start.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success());
    ask(&fs::read_to_string(bundle.join("pid")).unwrap(), questions)
}

pub fn answers_under_podman(scene: &Scene, layout: &Path, questions: Questions) -> Vec<String> {
    let [store, state, temporary] = ["store", "state", "podman"].map(|name| scene.path(name).display().to_string());
    let stored = format!("containers-storage:[vfs@{store}+{state}]localhost/slim");
    run(Command::new("skopeo").args(["--insecure-policy", "copy", &format!("oci:{}", layout.display()), &stored]));
    let podman = |words: &[&str]| {
        let mut command = scene.as_its_user("podman".as_ref());
        command.args(["--root", &store, "--runroot", &state, "--tmpdir", &temporary, "--storage-driver=vfs"]);
        command.arg("--network-config-dir").arg(scene.path("networks"));
        command.args(["--cgroup-manager=cgroupfs", "--events-backend=none", "--runtime=runc"]).args(words);
        command
    };
    let _removal = Removal(podman(&["rm", "--force", "--volumes", "--time=0", "slim"]));
    let mut start = podman(&["run", "--detach", "--name=slim", "--network=none", "--pull=never"]);
    run(start.args(["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024", "localhost/slim"]));
    ask(&run(&mut podman(&["inspect", "--format={{.State.Pid}}", "slim"])), questions)
}

/// From the loopback of the container whose first process is `pid`.
fn ask(pid: &str, (port, requests): Questions) -> Vec<String> {
    let network = File::open(format!("/proc/{}/ns/net", pid.trim())).unwrap();
    let ask_one = |request: &&str| {
        let answer = OnceCell::new();
        let is_answered =
            || answer.get().is_some() || try_to_ask(port, request).is_some_and(|it| answer.set(it).is_ok());
        assert!(eventually(is_answered), "it never answered");
        answer.into_inner().unwrap()
    };
    std::thread::scope(|scope| {
        let inside = scope.spawn(|| {
            setns(network, CloneFlags::CLONE_NEWNET).unwrap();
            requests.iter().map(ask_one).collect()
        });
        inside.join().unwrap()
    })
}

/// `None` if no server has taken the request. A port that listens is no sign of one: the image's entrypoint runs
/// `nginx -t`, which listens for a moment, accepts nothing, and so resets whoever has connected.
fn try_to_ask(port: u16, request: &str) -> Option<String> {
    let mut answer = String::new();
    let outcome = TcpStream::connect(("127.0.0.1", port)).and_then(|mut stream| {
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut answer)
    });
    match outcome.map_err(|error| error.kind()) {
        Ok(_) => Some(answer),
        Err(ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) if answer.is_empty() => {
            None
        }
        Err(kind) => panic!("{kind}, after {answer:?}"),
    }
}
