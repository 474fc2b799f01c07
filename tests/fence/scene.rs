//! A home, a scratch directory and a copy of the program that belong to one test, so that all it leaves is seen.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::support;
pub use crate::support::{slowdown, time};

pub const NOBODY: u32 = 65534;

/// Runs are bounded by time, so they go one at a time in order to get their share of it.
static STAGE: RwLock<()> = RwLock::new(());

enum Turn {
    Alone { _guard: RwLockWriteGuard<'static, ()> },
    Shared { _guard: RwLockReadGuard<'static, ()> },
}

pub struct Scene {
    home: TempDir,
    user: Option<u32>,
    pub docker_host: Option<String>,
    /// Replaces `PATH`.
    pub programs: Option<String>,
    _turn: Turn,
}

pub struct Run {
    pub code: Option<i32>,
    pub record: Value,
    pub stderr: String,
}

impl Scene {
    pub fn new() -> Self {
        Self::with(Turn::Alone { _guard: STAGE.write().unwrap_or_else(PoisonError::into_inner) })
    }

    /// For a test that looks at no timing and takes no port of the host's. Others of its kind may run beside it.
    #[allow(dead_code, reason = "not every test binary has one")]
    pub fn shared() -> Self {
        Self::with(Turn::Shared { _guard: STAGE.read().unwrap_or_else(PoisonError::into_inner) })
    }

    fn with(turn: Turn) -> Self {
        // Short, since podman and sockets limit the length of a path.
        let home = tempfile::Builder::new().prefix("t").rand_bytes(5).tempdir_in("/tmp").unwrap();
        let scene = Self { home, user: None, docker_host: None, programs: None, _turn: turn };
        fs::create_dir(scene.scratch()).unwrap();
        fs::create_dir(scene.path("cwd")).unwrap();
        // By another process: a child forked while this one wrote it would keep it busy.
        assert!(Command::new("cp").arg(support::binary()).arg(scene.path("isoprof")).status().unwrap().success());
        scene
    }

    /// As a user without privilege, whoever runs the tests.
    pub fn unprivileged() -> Self {
        let mut scene = Self::new();
        if support::is_root() {
            scene.user = Some(NOBODY);
            for dir in [scene.path(""), scene.scratch(), scene.path("cwd")] {
                std::os::unix::fs::chown(dir, scene.user, scene.user).unwrap();
            }
        }
        scene
    }

    pub fn is_unprivileged(&self) -> bool {
        self.user.is_some() || !support::is_root()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn scratch(&self) -> PathBuf {
        self.path("s")
    }

    pub fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.path(name), text).unwrap();
        fs::set_permissions(self.path(name), Permissions::from_mode(0o644)).unwrap();
        self.path(name).display().to_string()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.as_its_user(&self.path("isoprof"));
        command.args(args);
        command
    }

    pub fn as_its_user(&self, program: &Path) -> Command {
        let mut command = support::isolated(program, self.home.path());
        command.env("TMPDIR", self.scratch()).current_dir(self.path("cwd"));
        command.envs(self.docker_host.iter().map(|host| ("DOCKER_HOST", host)));
        command.envs(self.programs.iter().map(|path| ("PATH", path)));
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    /// Runs `isoprof fence`, and checks that it left nothing.
    pub fn fence(&self, args: &[&str]) -> Run {
        let output = self.command(&["fence", "--format", "json"]).args(args).output().unwrap();
        self.assert_nothing_left();
        Run::of(&output)
    }

    /// Takes the fewest samples that give every result, however slow the machine is.
    pub fn fence_briefly(&self, args: &[&str]) -> Run {
        self.fence(&[&["--pairs=2"], args].concat())
    }

    /// Runs `isoprof fence` for just long enough to give every result, which `seconds` is on a busy machine.
    pub fn fence_within(&self, seconds: u32, args: &[&str]) -> Run {
        self.fence_until(seconds, args, |_| true)
    }

    /// A run uses all of its `--time`, so a quarter of `seconds` is tried first. That is enough on most machines.
    pub fn fence_until(&self, seconds: u32, args: &[&str], is_enough: impl Fn(&Run) -> bool) -> Run {
        let quarter = format!("--time={}ms", 250 * seconds * slowdown());
        let brief = self.fence(&[&[quarter.as_str()], args].concat());
        if !brief.lacked_time() && is_enough(&brief) {
            return brief;
        }
        self.fence(&[&[time(seconds).as_str()], args].concat())
    }

    /// Puts a shell script in a directory of its own, and returns that directory for `PATH`.
    pub fn fake_program(&self, name: &str, script: &str) -> String {
        fs::create_dir_all(self.path("bin")).unwrap();
        let file = self.write(&format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(file, Permissions::from_mode(0o755)).unwrap();
        self.path("bin").display().to_string()
    }

    pub fn scratch_entries(&self) -> Vec<String> {
        fs::read_dir(self.scratch()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    pub fn assert_nothing_left(&self) {
        assert_eq!(self.scratch_entries(), [""; 0]);
        assert_eq!(lines_naming(self.home.path(), &["mount"]), "");
        self.assert_no_process();
    }

    pub fn assert_no_process(&self) {
        let processes = || lines_naming(&self.path("isoprof"), &PS) + &lines_naming(&self.scratch(), &PS);
        eventually(|| processes().is_empty());
        assert_eq!(processes(), "");
    }
}

pub const PS: [&str; 4] = ["ps", "axww", "-o", "args"];

pub fn lines_naming(path: &Path, command: &[&str]) -> String {
    let output = Command::new(command[0]).args(&command[1..]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).lines().filter(|line| line.contains(path.to_str().unwrap())).collect()
}

/// Waits, for long enough on any machine, and says whether it came true.
pub fn eventually(condition: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !condition() && began.elapsed() < Duration::from_secs(30) * slowdown() {
        std::thread::sleep(Duration::from_millis(10));
    }
    condition()
}

impl Run {
    pub fn of(output: &Output) -> Self {
        Self { code: output.status.code(), record: support::json(output), stderr: support::stderr(output) }
    }

    fn lacked_time(&self) -> bool {
        let results = self.record["fence"]["results"].as_array().unwrap();
        results.iter().any(|result| result["reason"].as_str().is_some_and(|reason| reason.contains("longer --time")))
    }

    pub fn names_a_cause(&self) -> bool {
        self.explanation()["cause"].is_string()
    }

    pub fn explanation(&self) -> &Value {
        &self.record["fence"]["explanations"][0]
    }

    fn entry(&self, list: &str, matches: impl Fn(&Value) -> bool) -> &Value {
        let found = self.record["fence"][list].as_array().unwrap().iter().find(|entry| matches(entry));
        found.unwrap_or_else(|| panic!("no such entry in {list}: {}", self.stderr))
    }

    pub fn result(&self, fence: &str, probe: &str) -> &Value {
        self.entry("results", |result| result["fence"] == fence && result["probe"] == probe)
    }

    pub fn shape(&self, fence: &str) -> &Value {
        self.entry("fences", |shape| shape["fence"] == fence)
    }

    pub fn cold_start(&self, fence: &str) -> &Value {
        self.entry("cold_start", |start| start["fence"] == fence)
    }

    /// The value inside of a property that differs from the host's.
    pub fn inside(&self, fence: &str, what: &str) -> Option<&str> {
        self.shape(fence)["differences"].as_array().unwrap().iter().find(|d| d["what"] == what)?["inside"].as_str()
    }

    #[track_caller]
    pub fn assert_measured(&self, fence: &str, probe: &str) {
        let result = self.result(fence, probe);
        assert_eq!(result["status"], "measured", "{fence} {probe}: {}", result["reason"]);
        assert!(result["host_ns"].as_f64().unwrap() > 0.0 && result["fenced_ns"].as_f64().unwrap() > 0.0);
    }

    #[track_caller]
    pub fn assert_refused(&self, fence: &str, probe: &str, status: &str, words: &str) {
        let result = self.result(fence, probe);
        assert_eq!(result["status"], status, "{fence} {probe}: {}", result["reason"]);
        assert!(result["reason"].as_str().unwrap().contains(words), "{}", result["reason"]);
        assert!(result["overhead_pct"].is_null() && result["fenced_ns"].is_null());
    }
}
