//! How a worker gets into either sort of jail.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::super::privilege::is_jailed;

/// What one worker does, in this order.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub attach: Option<Attach>,
    pub settle: Option<Settle>,
}

/// Joining a jail.
#[derive(Serialize, Deserialize)]
pub struct Attach {
    pub jid: i32,
    /// What the jail calls the parent of the worker's directory, if it can see that.
    pub work_root: Option<PathBuf>,
}

/// Giving up root, and moving into a directory of the worker's own.
#[derive(Serialize, Deserialize)]
pub struct Settle {
    pub parent: PathBuf,
    /// `None` where it may not write, so that it stays in `parent`.
    pub name: Option<String>,
}

pub mod inside {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;
    use std::{env, fs, io};

    use ::jail::RunningJail;
    use anyhow::{Context as _, Result, ensure};
    use nix::errno::Errno;
    use nix::fcntl::{FcntlArg, FdFlag, fcntl};
    use nix::sys::signal::kill;
    use nix::sys::stat::{Mode, mkdirat};
    use nix::unistd::{Gid, Uid, fchdir, getppid, setgid, setgroups, setuid};

    use super::{Attach, Entry, Settle, is_jailed};
    use crate::fence::wire::{Proof, Refusal};
    use crate::sys::affinity::CpuMask;
    use crate::sys::jail::{leave_terminal, open_below};
    use crate::sys::process::forbid_tracing;

    const NOBODY: u32 = 65534;

    pub fn enter(entry: Entry) -> Result<Proof> {
        let mut proof = Proof::new();
        if let Some(plan) = entry.attach {
            proof.extend(attach(plan)?);
        }
        if let Some(plan) = entry.settle {
            proof.extend(settle(plan)?);
        }
        Ok(proof)
    }

    fn attach(Attach { jid, work_root }: Attach) -> Result<Proof> {
        let hosts_root = root_identity()?;
        let own_dir = env::current_dir()?;
        let cpus = CpuMask::of_the_caller()?;
        leave_terminal().context("cannot give up the terminal")?;
        // Root in the jail must not read the worker's environment, or steer it.
        forbid_tracing().context("cannot forbid tracing")?;
        // SAFETY: the worker has opened nothing yet, so these can only be descriptors that isoprof's caller leaked.
        unsafe { libc::closefrom(3) };
        RunningJail::from_jid_unchecked(jid).attach().context("cannot attach to the jail")?;
        if cpus.apply().is_err() {
            let remedy = "run isoprof under `cpuset -l CPU`, with a CPU that `cpuset -g -j JAIL` lists";
            return Err(Refusal::unavailable("the jail may not use the CPU that the host's worker has", remedy).into());
        }

        ensure!(is_jailed(), "the worker is not jailed");
        ensure!(kill(getppid(), None) == Err(Errno::ESRCH), "the worker still sees the host's processes");
        let mut proof =
            vec!["security.jail.jailed is 1".to_owned(), "the host's processes are out of sight".to_owned()];
        if root_identity()? != hosts_root {
            proof.push("the root directory is not the host's".to_owned());
        }
        if let (Some(work_root), Some(name)) = (work_root, own_dir.file_name()) {
            env::set_current_dir(work_root.join(name)).context("the jail lacks the worker's directory")?;
        }
        Ok(proof)
    }

    fn root_identity() -> io::Result<(u64, u64)> {
        let root = fs::metadata("/")?;
        Ok((root.dev(), root.ino()))
    }

    fn settle(Settle { parent: path, name }: Settle) -> Result<Proof> {
        // As root, since the host's path to a jail is often closed to others.
        let parent = open_below(&path).with_context(|| format!("cannot open {}", path.display()))?;
        // `spawn` starts a program of the jail's owner, which must not get to answer in the worker's place.
        for pipe in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()] {
            fcntl(pipe, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        drop_root().context("cannot drop root")?;
        ensure!(setuid(Uid::from_raw(0)).is_err(), "the worker can still become root");
        fchdir(&parent)?;
        if let Some(name) = name {
            let context = || format!("cannot make a directory in {}", path.display());
            mkdirat(&parent, name.as_str(), Mode::S_IRWXU).with_context(context)?;
            let own_dir = open_below(name.as_ref()).with_context(context)?;
            fchdir(own_dir).with_context(context)?;
        }
        Ok(vec!["the worker is nobody, and cannot become root".to_owned()])
    }

    fn drop_root() -> nix::Result<()> {
        setgroups(&[Gid::from_raw(NOBODY)])?;
        setgid(Gid::from_raw(NOBODY))?;
        setuid(Uid::from_raw(NOBODY))
    }
}
