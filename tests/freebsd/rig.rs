//! A place to run isoprof in, and ways to look at what it does from outside and from inside its jails.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use jail::RunningJail;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use crate::support;

/// Long enough for an emulator.
const PATIENCE: Duration = Duration::from_secs(600);

pub fn try_sh(script: &str) -> Output {
    Command::new("/bin/sh").args(["-ec", script]).env("PATH", "/sbin:/bin:/usr/sbin:/usr/bin").output().unwrap()
}

/// The output of a script that must succeed.
pub fn sh(script: &str) -> String {
    let output = try_sh(script);
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        let looked = Instant::now();
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
        // In an emulator, looking all the time would starve what is being waited for.
        std::thread::sleep(Duration::from_millis(20) + looked.elapsed().min(Duration::from_millis(100)) * 3);
    }
}

/// A directory for a test's own files, with a TMPDIR in it that only this test's runs use.
pub struct Rig {
    dir: TempDir,
    pub tmp: PathBuf,
}

impl Rig {
    pub fn new() -> Self {
        let dir = TempDir::with_prefix_in("jail-test-", std::env::temp_dir().canonicalize().unwrap()).unwrap();
        // The space catches a path that reaches a shell unquoted.
        let tmp = dir.path().join("t mp");
        fs::create_dir(&tmp).unwrap();
        Self { dir, tmp }
    }

    pub fn as_root() -> Option<Self> {
        support::need("root", support::is_root()).then(Self::new)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// A name for a jail or pool that no other test has.
    pub fn name(&self) -> String {
        self.dir.path().file_name().unwrap().to_str().unwrap().to_owned()
    }

    pub fn isoprof(&self, arguments: &str) -> Command {
        let mut command = support::isoprof(self.dir.path());
        command.args(shell_words::split(arguments).unwrap()).env("TMPDIR", &self.tmp).current_dir(self.dir.path());
        command
    }

    /// A run whose length does not depend on the machine's speed: one pair for each probe, and seven cold starts.
    pub fn try_fence(&self, arguments: &str) -> Output {
        let output = self.isoprof(&format!("fence --format json --protocol lmbench {arguments}")).output().unwrap();
        self.assert_nothing_left();
        output
    }

    pub fn fence(&self, arguments: &str) -> Record {
        let output = self.try_fence(arguments);
        assert!(output.status.success(), "{}", support::stderr(&output));
        Record::of(&output)
    }

    /// A run that goes on until it is stopped.
    pub fn start(&self, arguments: &str) -> Run<'_> {
        let mut command = self.isoprof(&format!("fence --format json --time 1h {arguments}"));
        Run { rig: self, child: command.stdout(Stdio::null()).spawn().unwrap() }
    }

    pub fn clean(&self) -> String {
        let output = self.isoprof("clean").output().unwrap();
        assert!(output.status.success(), "{}", support::stderr(&output));
        String::from_utf8_lossy(&output.stdout).into_owned() + &support::stderr(&output)
    }

    pub fn jails(&self) -> Vec<RunningJail> {
        RunningJail::all().filter(|jail| jail.path().is_ok_and(|path| path.starts_with(&self.tmp))).collect()
    }

    pub fn mounts(&self) -> Vec<String> {
        sh("mount").lines().filter(|line| line.contains(self.tmp.to_str().unwrap())).map(str::to_owned).collect()
    }

    pub fn assert_nothing_left(&self) {
        assert_eq!(self.jails(), []);
        assert_eq!(self.mounts(), [""; 0]);
        let files: Vec<_> = fs::read_dir(&self.tmp).unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(files.is_empty(), "{files:?}");
    }
}

impl Drop for Rig {
    /// After a failure, the directory must not be removed through a mount that is still in it.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.isoprof("clean").output();
        }
        self.dir.disable_cleanup(sh("mount").contains(&self.name()));
    }
}

pub struct Run<'a> {
    rig: &'a Rig,
    child: Child,
}

impl Run<'_> {
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// Freezes isoprof at a moment when `look` finds something.
    pub fn pause_when<T>(&mut self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        kill(self.pid(), Signal::SIGCONT).unwrap();
        wait_for(what, || {
            assert_eq!(self.child.try_wait().unwrap(), None, "isoprof ended before {what}");
            kill(self.pid(), Signal::SIGSTOP).unwrap();
            waitpid(self.pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
            let found = look();
            if found.is_none() {
                kill(self.pid(), Signal::SIGCONT).unwrap();
            }
            found
        })
    }

    /// Freezes isoprof while a worker is in a throwaway jail other than `earlier`.
    pub fn pause_in_jail(&mut self, earlier: Option<&Inside>) -> Inside {
        let rig = self.rig;
        self.pause_when("a worker in a jail", || {
            let jid = rig.jails().into_iter().map(|jail| jail.jid).find(|&jid| earlier.is_none_or(|e| e.jid != jid))?;
            Inside { jid }.worker().map(|_| Inside { jid })
        })
    }

    pub fn end(&mut self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
        kill(self.pid(), Signal::SIGCONT).unwrap();
        wait_for("isoprof to end", || self.child.try_wait().unwrap());
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A running jail.
pub struct Inside {
    pub jid: i32,
}

impl Inside {
    pub fn try_sh(&self, script: &str) -> Output {
        try_sh(&format!("jexec {} /bin/sh -ec {}", self.jid, shell_words::quote(script)))
    }

    pub fn sh(&self, script: &str) -> String {
        sh(&format!("jexec {} /bin/sh -ec {}", self.jid, shell_words::quote(script)))
    }

    pub fn parameter(&self, name: &str) -> String {
        sh(&format!("jls -j {} {name}", self.jid))
    }

    pub fn worker(&self) -> Option<u32> {
        let listing = String::from_utf8(try_sh(&format!("ps -ww -J {} -o pid= -o args=", self.jid)).stdout).unwrap();
        listing.lines().find(|line| line.ends_with("__worker"))?.split_whitespace().next()?.parse().ok()
    }
}

/// A jail that stands for a user's own. Its root holds a /tmp and nothing else.
pub struct UsersJail {
    pub name: String,
    pub root: PathBuf,
    pub inside: Inside,
}

impl UsersJail {
    pub fn start(rig: &Rig) -> Self {
        let (name, root) = (rig.name(), rig.path("users-jail"));
        fs::create_dir_all(root.join("tmp")).unwrap();
        fs::set_permissions(root.join("tmp"), fs::Permissions::from_mode(0o1777)).unwrap();
        let jid = sh(&format!("jail -i -c name={name} path='{}' persist", root.display())).parse().unwrap();
        Self { name, root, inside: Inside { jid } }
    }

    /// Its parameters, processes and files.
    pub fn state(&self) -> String {
        let (jid, root) = (self.inside.jid, self.root.display());
        sh(&format!("jls -j {jid} -n; ps -J {jid} -o pid= || true; find -s '{root}' -exec stat -f '%N %p %u' {{}} +"))
    }
}

impl Drop for UsersJail {
    fn drop(&mut self) {
        try_sh(&format!("jail -R {}", self.name));
    }
}

/// A pool in a file, with no dataset mounted.
pub struct Pool {
    pub name: String,
}

impl Pool {
    pub fn create(rig: &Rig) -> Option<Self> {
        support::need("zfs", Path::new("/dev/zfs").exists()).then(|| {
            let (name, file) = (rig.name(), rig.path("pool"));
            fs::File::create(&file).unwrap().set_len(4 << 30).unwrap();
            sh(&format!("zpool create -o cachefile=none -m none {name} '{}'", file.display()));
            Self { name }
        })
    }

    /// Makes `NAME/web@golden` with the files that `script` writes, and returns that name.
    pub fn snapshot(&self, rig: &Rig, script: &str) -> String {
        let (name, at) = (&self.name, rig.path("web"));
        sh(&format!("zfs create -o mountpoint='{0}' {name}/web; cd '{0}'; {script}", at.display()));
        sh(&format!("zfs snapshot {name}/web@golden"));
        format!("{name}/web@golden")
    }

    /// Every dataset and snapshot, with its identity and the properties set on it.
    pub fn state(&self) -> String {
        sh(&format!("zfs list -Hrt all -o name,guid {0}; zfs get -Hr -s local all {0}", self.name))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        try_sh(&format!("zpool destroy -f {}", self.name));
    }
}

/// The fence half of a record.
pub struct Record(pub Value);

impl Record {
    pub fn of(output: &Output) -> Self {
        Self(support::json(output)["fence"].take())
    }

    fn entry(&self, list: &str, fence: &str, probe: Option<&str>) -> &Value {
        let fits = |entry: &&Value| entry["fence"] == fence && probe.is_none_or(|probe| entry["probe"] == probe);
        self.0[list].as_array().unwrap().iter().find(fits).unwrap_or_else(|| panic!("no {fence} in {}", self.0[list]))
    }

    pub fn result(&self, fence: &str, probe: &str) -> &Value {
        self.entry("results", fence, Some(probe))
    }

    pub fn shape(&self, fence: &str) -> &Value {
        self.entry("fences", fence, None)
    }

    /// What the worker saw inside, where that differs from the host.
    pub fn seen(&self, fence: &str, what: &str) -> Option<&str> {
        self.shape(fence)["differences"].as_array()?.iter().find(|seen| seen["what"] == what)?["inside"].as_str()
    }

    pub fn phases(&self, fence: &str) -> Vec<&str> {
        let phases = self.entry("cold_start", fence, None)["phases"].as_array().unwrap();
        assert!(phases.iter().all(|phase| phase["median_ms"].as_f64().unwrap() > 0.0));
        phases.iter().map(|phase| phase["name"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_status(&self, fence: &str, probes: &[&str], status: &str) {
        for probe in probes {
            assert_eq!(self.result(fence, probe)["status"], status, "{}", self.result(fence, probe));
        }
    }
}
