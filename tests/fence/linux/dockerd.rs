//! A Docker daemon of one test's own, on a private socket.

use std::fs::{self, File};
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::scene::{NOBODY, eventually};
use crate::support::{is_root, need, need_programs};

pub struct Dockerd {
    daemon: Child,
    pub host: String,
    pub dir: TempDir,
}

impl Dockerd {
    pub fn start() -> Option<Self> {
        if !need("root", is_root()) || !need_programs(&["dockerd", "docker"]) {
            return None;
        }
        let dir = TempDir::with_prefix_in("d", "/tmp").unwrap();
        std::os::unix::fs::chown(&dir, Some(NOBODY), None).unwrap();
        let host = format!("unix://{}/socket", dir.path().display());
        let path = |name: &str| dir.path().join(name);
        // Before Docker 23 the daemon writes a key, by default under /etc.
        let version = Command::new("dockerd").arg("--version").output().unwrap().stdout;
        let old = String::from_utf8_lossy(&version).contains("version 20.");
        let config =
            if old { serde_json::json!({ "deprecated-key-path": path("key") }) } else { serde_json::json!({}) };
        fs::write(path("config"), config.to_string()).unwrap();
        let mut command = Command::new("dockerd");
        command.args(["--host", &host, "--group", &NOBODY.to_string()]);
        command.args(["--iptables=false", "--ip-forward=false", "--bridge=none"]);
        for (option, name) in
            [("--config-file", "config"), ("--data-root", "data"), ("--exec-root", "run"), ("--pidfile", "pid")]
        {
            command.arg(option).arg(path(name));
        }
        let daemon = command.stderr(File::create(path("log")).unwrap()).spawn().unwrap();
        let dockerd = Self { daemon, host, dir };
        let up = eventually(|| dockerd.docker().arg("version").output().unwrap().status.success());
        assert!(up, "{}", fs::read_to_string(dockerd.dir.path().join("log")).unwrap());
        Some(dockerd)
    }

    fn docker(&self) -> Command {
        let mut command = Command::new("docker");
        command.env("DOCKER_HOST", &self.host).env("HOME", self.dir.path());
        command
    }

    pub fn assert_empty(&self) {
        for list in ["ps", "images"] {
            let output = self.docker().args([list, "--all", "--quiet"]).output().unwrap();
            assert!(output.status.success() && output.stdout.is_empty(), "docker {list}: {output:?}");
        }
    }
}

impl Drop for Dockerd {
    fn drop(&mut self) {
        kill(Pid::from_raw(self.daemon.id() as i32), Signal::SIGTERM).unwrap();
        self.daemon.wait().unwrap();
        // It leaves the host's network namespace mounted, if a container used that.
        let _ = nix::mount::umount(&self.dir.path().join("run/netns/default"));
    }
}
