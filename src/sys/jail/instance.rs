//! One running throwaway jail.

use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use ::jail::{RunningJail, StoppedJail};
use anyhow::{Context, Result, bail};
use nix::errno::Errno;

use super::blueprint::Blueprint;
use super::process::processes;
use super::root::Root;
use super::tool;
use crate::Watch;
use crate::record::Bytes;

/// It bears the name of its root's place, and is removed when dropped.
pub(crate) struct Jail {
    jid: i32,
    name: String,
}

impl Jail {
    /// Starts no process in it.
    pub fn create(root: &Root, blueprint: &Blueprint, watch: &dyn Watch) -> Result<Self> {
        let name = root.place.name.clone();
        let stopped = StoppedJail { params: blueprint.parameters.clone(), ..StoppedJail::new(root.path()) };
        let running = stopped.name(&name).start().context("cannot create the jail")?;
        let jail = Self { jid: running.jid, name };
        if blueprint.has_vnet() {
            let loopback = ["-j", &jail.name, "lo0", "inet", "127.0.0.1/8", "up"];
            tool::change(&root.place, tool::command("/sbin/ifconfig").args(loopback), watch)?;
        }
        Ok(jail)
    }

    /// Starts the jail by the script behind `service jail start`, and times that. service(8) itself would clear the
    /// environment, and with it the name of isoprof's own configuration file.
    pub fn start_as_service(root: &Root, blueprint: &Blueprint, watch: &dyn Watch) -> Result<(Self, Duration)> {
        let name = root.place.name.clone();
        let path = root.path().to_str().context("jail.conf cannot name a TMPDIR that is not UTF-8")?;
        fs::write(root.place.path.join("jail.conf"), blueprint.to_conf(&name, path))?;
        let variable = |setting: &str| format!("jail_{}_{setting}", name.replace('-', "_"));
        let mut script = tool::command("/etc/rc.d/jail");
        // Without a name, the script would start the host's own jails.
        script.args(["onestart", &name]);
        // The script does not quote its paths, so they are relative.
        script.current_dir(&root.place.path).env(variable("conf"), "./jail.conf").env("TMPDIR", ".");
        // The host's jail_flags could name another file, or one to write to.
        script.env(variable("flags"), "-q").env(variable("program"), "/usr/sbin/jail");
        let began = Instant::now();
        let printed = tool::change(&root.place, &mut script, watch)?;
        let elapsed = began.elapsed();
        // The script reports success whatever happened.
        match RunningJail::from_name(&name) {
            Ok(running) => Ok((Self { jid: running.jid, name }, elapsed)),
            Err(_) => bail!("/etc/rc.d/jail did not start the jail: {}", tool::last_lines(&printed)),
        }
    }

    pub fn jid(&self) -> i32 {
        self.jid
    }

    /// `program`, to be run inside as root, with a clean environment, no terminal and no inherited descriptor.
    pub fn command(&self, program: &str) -> Command {
        let mut command = tool::command("/usr/sbin/jexec");
        command.arg(self.jid.to_string()).arg(program);
        let detach = || {
            nix::unistd::setsid()?;
            // SAFETY: it only sets a flag on descriptors.
            Errno::result(unsafe { libc::close_range(3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC as i32) })?;
            Ok(())
        };
        // SAFETY: the hook makes two system calls and allocates nothing.
        unsafe { command.pre_exec(detach) };
        command
    }

    /// The sum over the processes in the jail.
    pub fn resident_bytes(&self, watch: &dyn Watch) -> Result<Bytes> {
        let all = processes(watch)?;
        let inside = all.iter().filter(|process| process.jid == self.jid);
        Ok(inside.map(|process| process.resident).sum())
    }

    /// Kills all that runs in it.
    pub fn remove(self) -> Result<()> {
        remove(self.jid, &self.name)
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        // What stays is removed, or reported, by the sweep.
        let _ = remove(self.jid, &self.name);
    }
}

/// Removes the jail `jid`, provided that it still bears `name`.
pub(super) fn remove(jid: i32, name: &str) -> Result<()> {
    let find = || RunningJail::from_name(name).ok().filter(|jail| jail.jid == jid);
    let Some(jail) = find() else { return Ok(()) };
    // The crate also reports an error for a jail that it did remove, if that had no resource limits.
    match jail.kill() {
        Err(error) if find().is_some() => Err(error).with_context(|| format!("cannot remove the jail {name}")),
        _ => Ok(()),
    }
}

/// Where /etc/rc.d/jail notes a jail that it started.
pub(super) fn id_file(name: &str) -> PathBuf {
    format!("/var/run/jail_{name}.id").into()
}

/// Gives up the controlling terminal, through which a jail could type into the administrator's shell.
/// The caller leads its own process group, before and after.
pub(crate) fn leave_terminal() -> io::Result<()> {
    use nix::unistd::{Pid, getpgid, getpid, getppid, getsid, setpgid, setsid};
    if getsid(None)? != getpid() {
        // A group's leader cannot start a session.
        let parents_group = getpgid(Some(getppid()))?;
        setpgid(Pid::from_raw(0), parents_group)?;
        setsid()?;
    }
    Ok(())
}
