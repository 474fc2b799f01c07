//! `--jail NAME`: measuring in a jail that is already running, and may be someone else's.
//!
//! Both workers become `nobody` and work in the jail's temporary directory, so they share a file system.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{Gid, Uid, fchdir, setgid, setgroups, setuid};
use serde::{Deserialize, Serialize};

use super::jail::{Attach, times_spawn};
use super::{Step, require_root};
use crate::fence::backend::fence::{Context, Fence, Launch, Phases};
use crate::fence::wire::refusal::Refusal;
use crate::record::{FenceShape, Gap};
use crate::sys::jail::{Visit, open_below};

const NOBODY: u32 = 65534;

struct Running {
    name: String,
    visit: Visit,
}

pub fn prepare(context: &Context, name: &str) -> Result<Box<dyn Fence>> {
    require_root("enter a jail")?;
    if context.times_a_command() {
        let reason = "a running jail has its own files, so the command would not do the same work there";
        return Err(Refusal::unavailable(reason, "measure the jail's twin with --jail-conf").into());
    }
    Ok(Box::new(Running { name: name.to_owned(), visit: Visit::begin(context.run_dir, name)? }))
}

impl Fence for Running {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<()> {
        let Visit { jid, root, tmp, .. } = &self.visit;
        let [on_host, inside] = self.visit.names();
        let settle =
            |root: &Path, name| Settle { parent: root.join(tmp.unwrap_or_default()), name: tmp.and(Some(name)) };
        launch.steps.push(Step::Attach(Attach { jid: *jid, work_root: None }));
        launch.steps.push(Step::Settle(settle(Path::new("/"), inside)));
        if tmp.is_some() {
            launch.host_steps.push(Step::Settle(settle(root, on_host)));
        }
        Ok(())
    }

    fn lower(&mut self, _: &Context, _: &mut Phases) -> Result<()> {
        self.visit.tidy()
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        shape.set("running jail", &self.name);
        shape.gaps.push(Gap::note("cold_start", "the jail was already running, so this is the time to enter it"));
        if times_spawn(context) {
            shape.gaps.push(Gap::note("results", "spawn starts the jail's own `true`, and on the host the host's"));
        }
        if self.visit.tmp.is_none() {
            shape.gaps.push(Gap::note("results", "the jail has no /tmp or /var/tmp in which `nobody` may write"));
        }
    }
}

/// The worker's part: dropping root, and moving into a directory of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settle {
    parent: PathBuf,
    /// `None` where it may not write, so that it stays in `parent`.
    name: Option<String>,
}

impl Settle {
    pub fn take(self) -> Result<Vec<String>> {
        // As root, since the host's path to a jail is often closed to others.
        let parent = open_below(&self.parent).with_context(|| format!("cannot open {}", self.parent.display()))?;
        // `spawn` starts a program of the jail's owner, which must not get to answer in the worker's place.
        for pipe in [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()] {
            fcntl(pipe, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        drop_root().context("cannot drop root")?;
        ensure!(setuid(Uid::from_raw(0)).is_err(), "the worker can still become root");
        fchdir(&parent)?;
        if let Some(name) = self.name {
            let entered =
                mkdirat(&parent, name.as_str(), Mode::S_IRWXU).and_then(|()| fchdir(open_below(name.as_ref())?));
            entered.with_context(|| format!("cannot make a directory in {}", self.parent.display()))?;
        }
        Ok(vec!["the worker is nobody, and cannot become root".to_owned()])
    }
}

fn drop_root() -> io::Result<()> {
    setgroups(&[Gid::from_raw(NOBODY)])?;
    setgid(Gid::from_raw(NOBODY))?;
    Ok(setuid(Uid::from_raw(NOBODY))?)
}
