//! Outside: what a parcel's root needs before any instance can run on it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::Result;
use nix::unistd::{geteuid, syncfs};

use super::blueprint::HOSTNAME;
use crate::fence::backend::context::Context;
use crate::fence::backend::os::served;
use crate::fence::backend::os::subordinate::SubordinateIds;
use crate::fence::hosting::workload::{Origin, Workload};
use crate::spec::Mount;
use crate::sys::wait::Wait;

const HOSTS: &str = "/etc/hosts";

pub fn settle(context: &Context, workload: &mut Workload) -> Result<()> {
    let Origin::Parcel(root) = &mut workload.origin else { return Ok(()) };
    if !geteuid().is_root() {
        let has_other_users = root.user.uid != 0 || root.user.gid != 0 || !root.withheld.is_empty();
        match SubordinateIds::of_this_user() {
            Ok(ids) => {
                served::note_subordinate_ids(context.run_dir)?;
                ids.give_owners(&root.dir, std::mem::take(&mut root.withheld))?;
            }
            Err(refusal) if has_other_users => return Err(refusal.into()),
            Err(_) => {}
        }
    }
    // An engine gives every container this file, and images count on it.
    if !root.mounts.iter().any(|mount| mount.to.as_os_str() == HOSTS) {
        let from = context.run_dir.served().join("hosts");
        fs::write(&from, format!("127.0.0.1 localhost {HOSTNAME}\n::1 localhost\n"))?;
        fs::set_permissions(&from, Permissions::from_mode(0o644))?;
        root.mounts.insert(0, Mount { from, to: HOSTS.into(), writable: false });
    }
    // Otherwise the kernel would write the root out in the middle of the timing.
    let scratch = File::open(context.run_dir.path())?;
    context.watch.progress("writing the root to disk", 0.0);
    Ok(Wait::new(context.watch, Duration::MAX).for_work(move || syncfs(scratch))??)
}
