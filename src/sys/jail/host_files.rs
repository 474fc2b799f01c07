//! Showing the host's files in a jail, for a user's command that must find them there.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ::jail::RunningJail;
use anyhow::Result;

use super::dirs::make_dir;
use super::mount::{self, Access, Mount};
use super::place::AREA;

/// File systems that hold no files of their own.
const SYNTHETIC: [&str; 7] = ["devfs", "fdescfs", "procfs", "linprocfs", "linsysfs", "autofs", "mqueuefs"];
const BASE: [&str; 8] = ["/bin", "/boot", "/etc", "/lib", "/libexec", "/rescue", "/sbin", "/usr"];
const NOT_BASE: [&str; 5] = ["/usr/home", "/usr/local", "/usr/obj", "/usr/ports", "/usr/src"];

/// Mounts the host's directories under `root`, but no mount that belongs to another jail. Only /tmp and the one
/// that holds the working directory can be written, and never the base system.
pub(super) fn share(root: &Path) -> Result<()> {
    let mounts = mount::list()?;
    let hidden = hidden_paths(&mounts);
    let shown = |path: &Path| !hidden.iter().any(|hidden| path.starts_with(hidden)) && !is_in_a_run(path);

    let mut shares = BTreeSet::new();
    make_dir(root, "usr")?;
    for entry in fs::read_dir("/")?.chain(fs::read_dir("/usr")?) {
        let entry = entry?;
        let path = entry.path();
        let kind = entry.file_type()?;
        let inside = path.strip_prefix("/")?;
        if kind.is_symlink() && root.join(inside).symlink_metadata().is_err() {
            symlink(fs::read_link(&path)?, root.join(inside))?;
        } else if kind.is_dir() && path != Path::new("/usr") && shown(&path) {
            make_dir(root, inside)?;
            shares.insert(path);
        }
    }
    // nullfs shows one file system, and none that is mounted within it.
    let is_within = |path: &PathBuf| shares.iter().any(|share| path.starts_with(share)) && shown(path) && path.is_dir();
    let within: Vec<_> = mounts.into_iter().map(|mount| mount.path).filter(is_within).collect();
    shares.extend(within);

    let working = std::env::current_dir()?;
    let holder = shares.iter().rfind(|share| working.starts_with(share));
    for share in &shares {
        let holds_the_work = Some(share) == holder && !is_base(share);
        let writable = holds_the_work || share == Path::new("/tmp");
        let access = if writable { Access::ReadWrite } else { Access::ReadOnly };
        mount::nullfs(share, &root.join(share.strip_prefix("/")?), access)?;
    }
    Ok(())
}

/// The roots of other jails, and the mounts that hold no files or that root did not make.
fn hidden_paths(mounts: &[Mount]) -> Vec<PathBuf> {
    let mut hidden: Vec<_> = RunningJail::all().filter_map(|jail| jail.path().ok()).collect();
    // A jail may have the host's own root.
    hidden.retain(|root| root.parent().is_some());
    for mount in mounts {
        if SYNTHETIC.contains(&mount.kind.as_str()) || !mount.by_root {
            hidden.push(mount.path.clone());
        }
    }
    hidden
}

fn is_base(path: &Path) -> bool {
    BASE.iter().any(|base| path.starts_with(base)) && !NOT_BASE.iter().any(|other| path.starts_with(other))
}

/// Holding another run's mounts would keep that run from removing them.
fn is_in_a_run(path: &Path) -> bool {
    path.as_os_str().to_string_lossy().contains(&format!("/{AREA}/isoprof-"))
}
