//! `overlayfs`: the worker's directory as a container's root is, with an empty layer below and its writes above.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{hierarchy, namespaces};
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, SelfImposed};
use crate::fence::backend::job::Files;

pub const BACKEND: Backend = Backend { prepare, enter: |plan, workspace| inside::enter(plan.read()?, workspace) };

#[derive(Serialize, Deserialize)]
struct Overlay {
    /// The caller's working directory gets an overlay too, beside the probes' own.
    covers_working_dir: bool,
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let covers_working_dir = context.job.files == Files::Host;
    let covers = if covers_working_dir {
        "the command's working directory; what it writes there is thrown away"
    } else {
        "the probes' directory; their file is in the upper layer"
    };
    SelfImposed::of(&Overlay { covers_working_dir }, &[("overlay covers", covers), ("lower layers", "1")])
}

mod inside {
    use std::fs::{self, File};
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use anyhow::{Result, ensure};
    use nix::errno::Errno;
    use nix::mount::{MsFlags, mount};
    use nix::sched::CloneFlags;
    use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};

    use super::{Overlay, hierarchy, namespaces};
    use crate::fence::probe::workspace::Workspace;
    use crate::fence::wire::{Proof, Refusal};

    pub(super) fn enter(overlay: Overlay, workspace: &Workspace) -> Result<Proof> {
        namespaces::inside::unshare_mounts_and(CloneFlags::empty())?;
        if overlay.covers_working_dir {
            check_no_mount_below(workspace.dir())?;
            cover(workspace.dir(), "command", "")?;
        }
        let probes = Path::new("probes");
        fs::create_dir(probes)?;
        // Unmounting any other overlay flushes the whole file system below it. Linux has this option from 5.10.
        if cover(probes, "volatile", ",volatile").is_err() {
            cover(probes, "probes", "")?;
        }
        std::env::set_current_dir(probes)?;
        Ok(vec!["statfs says that the working directory is on overlayfs".to_owned()])
    }

    fn check_no_mount_below(dir: &Path) -> Result<(), Refusal> {
        for mount in hierarchy::mounts() {
            let path = mount.mount_point;
            if path.starts_with(dir) && path != dir {
                let reason = format!("an overlay on the working directory would hide the mount {}", path.display());
                return Err(Refusal::unavailable(reason, "run the command in a directory with no mount below it"));
            }
        }
        Ok(())
    }

    /// Mounts an overlay of `dir` on itself. Its upper layer is made in the worker's directory, under `name`.
    fn cover(dir: &Path, name: &str, more_options: &str) -> Result<()> {
        let upper = format!("{name}-upper");
        let work = format!("{name}-work");
        fs::create_dir(&upper)?;
        fs::create_dir(&work)?;
        // By descriptor, since a comma or colon in a path would be read as more options.
        let lower_dir = File::open(dir)?;
        let lower = format!("/proc/self/fd/{}", lower_dir.as_raw_fd());
        let attributes = if nix::unistd::geteuid().is_root() { "" } else { ",userxattr" };
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work}{attributes}{more_options}");
        mount(Some("overlay"), dir, Some("overlay"), MsFlags::empty(), Some(options.as_str())).map_err(refusal)?;
        let is_covered = statfs(dir)?.filesystem_type() == OVERLAYFS_SUPER_MAGIC;
        ensure!(is_covered, "the overlay does not cover {}", dir.display());
        Ok(())
    }

    fn refusal(errno: Errno) -> Refusal {
        let remedy = match errno {
            Errno::ENODEV => "load the overlay kernel module",
            Errno::EPERM => "run as root, or on Linux 5.11 or later",
            Errno::ELOOP => "run the command in a directory that does not hold TMPDIR",
            _ => "set TMPDIR to a file system that can hold an upper layer, such as ext4, XFS or tmpfs",
        };
        Refusal::unavailable(format!("cannot mount an overlay: {}", errno.desc()), remedy)
    }
}
