//! `overlayfs`: the worker's directory as a container's root is, with an empty layer below and its writes above.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::CloneFlags;
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};

use super::{Step, hierarchy, namespaces};
use crate::fence::backend::fence::{Backend, SelfImposed};
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::refusal::Refusal;

pub const BACKEND: Backend = Backend {
    name: "overlayfs",
    launches: false,
    prepare: |context| {
        let covers = if context.times_a_command() {
            "the command's working directory; what it writes there is thrown away"
        } else {
            "the probes' directory; their file is in the upper layer"
        };
        SelfImposed::of(Step::Overlayfs, &[("overlay covers", covers), ("lower layers", "1")])
    },
};

pub fn enter(workspace: &Workspace) -> Result<Vec<String>> {
    namespaces::unshare_mounts_and(CloneFlags::empty())?;
    if let Some(command) = &workspace.command {
        let below = |mount: &PathBuf| mount.starts_with(&command.cwd) && *mount != command.cwd;
        if let Some(mount) = hierarchy::mounts().into_iter().map(|mount| mount.mount_point).find(below) {
            let reason = format!("an overlay on the working directory would hide the mount {}", mount.display());
            return Err(Refusal::unavailable(reason, "run the command in a directory with no mount below it").into());
        }
        cover(&command.cwd, "command", "")?;
    }
    fs::create_dir("probes")?;
    // Unmounting any other overlay flushes the whole file system below it. Linux has this option from 5.10.
    cover(Path::new("probes"), "volatile", ",volatile").or_else(|_| cover(Path::new("probes"), "probes", ""))?;
    std::env::set_current_dir("probes")?;
    Ok(vec!["statfs says that the working directory is on overlayfs".to_owned()])
}

/// Mounts an overlay of `dir` on itself. Its upper layer is made in the worker's directory.
fn cover(dir: &Path, name: &str, extra: &str) -> Result<()> {
    let (upper, work) = (format!("{name}-upper"), format!("{name}-work"));
    fs::create_dir(&upper)?;
    fs::create_dir(&work)?;
    // By descriptor, since a comma or colon in a path would be read as more options.
    let lower = File::open(dir)?;
    let attributes = if nix::unistd::geteuid().is_root() { "" } else { ",userxattr" };
    let options =
        format!("lowerdir=/proc/self/fd/{},upperdir={upper},workdir={work}{attributes}{extra}", lower.as_raw_fd());
    mount(Some("overlay"), dir, Some("overlay"), MsFlags::empty(), Some(options.as_str())).map_err(|errno| {
        let remedy = match errno {
            Errno::ENODEV => "load the overlay kernel module",
            Errno::EPERM => "run as root, or on Linux 5.11 or later",
            Errno::ELOOP => "run the command in a directory that does not hold TMPDIR",
            _ => "set TMPDIR to a file system that can hold an upper layer, such as ext4, XFS or tmpfs",
        };
        Refusal::unavailable(format!("cannot mount an overlay: {}", errno.desc()), remedy)
    })?;
    ensure!(statfs(dir)?.filesystem_type() == OVERLAYFS_SUPER_MAGIC, "the overlay does not cover {}", dir.display());
    Ok(())
}
