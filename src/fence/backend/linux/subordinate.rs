//! User namespaces in which a plain user is root, and work on files that belong to that user's subordinate ids.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use nix::unistd::{User, geteuid};
use serde::{Deserialize, Serialize};

use crate::fence::wire::{Refusal, quote};
use crate::spec::Ownership;

pub use inside::{enter, serve};

/// The one argument that has this program do one [`Task`].
pub const OWNER_ARGUMENT: &str = "__owner";
const REMEDY: &str = "run as root, or install uidmap and have root run \
                      `usermod --add-subuids 100000-165535 --add-subgids 100000-165535 YOU`";

/// The first id and the length of each range.
type Ranges = Vec<(u32, u32)>;

/// They follow the user's own id in the namespace, as they do in rootless Podman's.
#[derive(Clone, Serialize, Deserialize)]
pub struct SubordinateIds {
    users: Ranges,
    groups: Ranges,
}

#[derive(Serialize, Deserialize)]
enum Task {
    Own { root: PathBuf, owners: Vec<Ownership> },
    Remove(PathBuf),
}

impl SubordinateIds {
    pub fn of_this_user() -> Result<Self, Refusal> {
        let uid = geteuid();
        let mut names = vec![uid.to_string()];
        names.extend(User::from_uid(uid).ok().flatten().map(|user| user.name));
        let ranges_in = |file| ranges(&std::fs::read_to_string(file).unwrap_or_default(), &names);
        let ids = Self { users: ranges_in("/etc/subuid"), groups: ranges_in("/etc/subgid") };
        if ids.users.is_empty() || ids.groups.is_empty() || which::which("newuidmap").is_err() {
            let reason = "the parcel has users of its own, and you have no subordinate ids for them";
            return Err(Refusal::unavailable(reason, REMEDY));
        }
        Ok(ids)
    }

    pub fn give_owners(&self, root: &Path, owners: Vec<Ownership>) -> Result<()> {
        self.run(&Task::Own { root: root.to_owned(), owners })
    }

    pub fn remove(&self, dir: &Path) -> Result<()> {
        self.run(&Task::Remove(dir.to_owned()))
    }

    fn run(&self, task: &Task) -> Result<()> {
        let mut command = Command::new("/proc/self/exe");
        command.arg(OWNER_ARGUMENT).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        child.stdin.take().context("it has no input")?.write_all(&serde_json::to_vec(&(self, task))?)?;
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), Refusal::unavailable(quote(&output.stderr), REMEDY));
        Ok(())
    }
}

fn ranges(listing: &str, names: &[String]) -> Ranges {
    let range = |line: &str| match line.trim().split(':').collect::<Vec<_>>()[..] {
        [name, first, length] if names.iter().any(|own| own == name) => first.parse().ok().zip(length.parse().ok()),
        _ => None,
    };
    listing.lines().filter_map(range).collect()
}

mod inside {
    use std::fs::{self, Permissions};
    use std::io::{self, Read};
    use std::os::unix::fs::{PermissionsExt, lchown};
    use std::path::Path;
    use std::process::Command;

    use anyhow::{Context, Result, ensure};
    use nix::sched::{CloneFlags, unshare};
    use nix::sys::wait::{WaitStatus, waitpid};
    use nix::unistd::{ForkResult, Pid, fork, getegid, geteuid, getpid};

    use super::super::remedy::FOR_NAMESPACES;
    use super::{REMEDY, Ranges, SubordinateIds, Task};
    use crate::fence::wire::Refusal;
    use crate::spec::Ownership;
    use crate::sys::scratch::remove_tree;

    pub fn serve() -> Result<()> {
        let (ids, task): (SubordinateIds, Task) = serde_json::from_reader(io::stdin().lock())?;
        enter(Some(&ids))?;
        match task {
            Task::Own { root, owners } => owners.iter().try_for_each(|owner| {
                own(&root, owner).with_context(|| format!("cannot give /{} its owner", owner.path.display()))
            }),
            Task::Remove(dir) => remove_tree(&dir),
        }
    }

    fn own(root: &Path, owner: &Ownership) -> io::Result<()> {
        let path = root.join(&owner.path);
        lchown(&path, Some(owner.uid), Some(owner.gid))?;
        // A change of owner clears the set-id bits and the capabilities, so those come after it.
        if !path.is_symlink() {
            fs::set_permissions(&path, Permissions::from_mode(owner.mode))?;
        }
        owner.xattrs.iter().try_for_each(|(name, value)| xattr::set(&path, name, value))
    }

    /// Makes this process, which must have one thread, root in a new user namespace.
    pub fn enter(ids: Option<&SubordinateIds>) -> Result<()> {
        let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
        let refusal =
            |error| Refusal::unavailable(format!("the kernel refuses a user namespace: {error}"), FOR_NAMESPACES);
        let Some(ids) = ids else {
            unshare(CloneFlags::CLONE_NEWUSER).map_err(io::Error::from).map_err(refusal)?;
            fs::write("/proc/self/setgroups", "deny").map_err(refusal)?;
            fs::write("/proc/self/uid_map", format!("0 {uid} 1")).map_err(refusal)?;
            return Ok(fs::write("/proc/self/gid_map", format!("0 {gid} 1")).map_err(refusal)?);
        };

        // Only a process that has stayed outside can have the ids mapped.
        let (mut has_left, leaving) = io::pipe()?;
        let pid = getpid();
        // SAFETY: the process has one thread.
        let ForkResult::Parent { child } = unsafe { fork() }? else {
            drop(leaving);
            let waited = has_left.read(&mut [0]).is_ok();
            let mapped = waited && map("newuidmap", pid, uid, &ids.users) && map("newgidmap", pid, gid, &ids.groups);
            // SAFETY: it ends the copy without running anything that belongs to the original.
            unsafe { libc::_exit((!mapped).into()) }
        };
        let left = unshare(CloneFlags::CLONE_NEWUSER);
        drop(leaving);
        let mapped = matches!(waitpid(child, None)?, WaitStatus::Exited(_, 0));
        left.map_err(io::Error::from).map_err(refusal)?;
        ensure!(mapped, Refusal::unavailable("newuidmap or newgidmap refuses your subordinate ids", REMEDY));
        Ok(())
    }

    fn map(program: &str, pid: Pid, own: u32, ranges: &Ranges) -> bool {
        let mut numbers = vec![pid.as_raw() as u32, 0, own, 1];
        let mut next: u32 = 1;
        for &(first, length) in ranges {
            numbers.extend([next, first, length]);
            next = next.saturating_add(length);
        }
        Command::new(program).args(numbers.iter().map(u32::to_string)).output().is_ok_and(|ran| ran.status.success())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranges_are_found_by_name_or_by_number() {
        let listing = "ann:100000:65536\r\nbob:165536:65536\n# note\n1000:300000:10\nann:x:1\n";
        assert_eq!(super::ranges(listing, &["1000".to_owned(), "ann".to_owned()]), [(100_000, 65_536), (300_000, 10)]);
    }
}
