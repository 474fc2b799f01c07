//! `overlayfs`: the worker's directory as a container's root is, with an empty layer below and its writes above.

use std::path::PathBuf;

use anyhow::Result;
use nix::sys::statvfs::{FsFlags, statvfs};
use serde::{Deserialize, Serialize};

use super::{hierarchy, namespaces, remedy, storage};
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Plans};
use crate::fence::backend::job::Files;
use crate::fence::backend::launch::Launch;
use crate::fence::wire::Refusal;
use crate::record::FenceShape;

pub const BACKEND: Backend = Backend { prepare, enter: |plan, workspace| inside::enter(plan.read()?, workspace) };

#[derive(Serialize, Deserialize)]
struct Overlay {
    /// The caller's working directory gets an overlay too, beside the probes' own.
    covers_working_dir: bool,
}

struct Overlayfs {
    overlay: Overlay,
    /// It holds the upper layers.
    work_root: PathBuf,
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let covers_working_dir = context.job.files == Files::Host;
    let work_root = if covers_working_dir { beside_working_dir(context)? } else { context.work_root() };
    Ok(Box::new(Overlayfs { overlay: Overlay { covers_working_dir }, work_root }))
}

/// A command's writes go to the upper layer, so that must be on the storage to which they go on the host.
fn beside_working_dir(context: &Context) -> Result<PathBuf> {
    let dir = std::env::current_dir()?;
    if statvfs(&dir)?.flags().contains(FsFlags::ST_RDONLY) {
        return Ok(context.work_root());
    }
    let Some(work_root) = storage::work_root_beside(context, &dir) else {
        let reason = "the upper layer must be on the working directory's file system, and there is no place for it";
        let remedy = "set TMPDIR to a directory on that file system, or run the command in a subdirectory";
        return Err(Refusal::unavailable(reason, remedy).into());
    };
    Ok(work_root)
}

impl Fence for Overlayfs {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<Plans> {
        if self.overlay.covers_working_dir {
            launch.work_root.clone_from(&self.work_root);
        }
        Plans::fenced(&self.overlay)
    }

    fn describe(&self, _: &Context, shape: &mut FenceShape) {
        let covers = if self.overlay.covers_working_dir {
            "the command's working directory; what it writes there is thrown away"
        } else {
            "the probes' directory; their file is in the upper layer"
        };
        shape.set("overlay covers", covers);
        shape.set("lower layers", "1");
        if let Some(file_system) = hierarchy::file_system(&self.work_root) {
            shape.set("upper layer on", file_system);
        }
    }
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

    use super::{Overlay, hierarchy, namespaces, remedy};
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
            Errno::EPERM => remedy::for_privilege("run as root, or on Linux 5.11 or later"),
            Errno::ENOSPC | Errno::EDQUOT => "make room on the file system that holds the upper layer",
            Errno::ELOOP => "run the command in a directory that does not hold TMPDIR",
            _ => {
                "keep TMPDIR and a command's working directory on a file system that can hold an upper layer, such as \
                  ext4, XFS or tmpfs"
            }
        };
        Refusal::unavailable(format!("cannot mount an overlay: {}", errno.desc()), remedy)
    }
}
