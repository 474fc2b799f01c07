//! Undoing all that this module made for a run, from the run's directory alone.

use std::ffi::CString;
use std::fs;
use std::io::ErrorKind;
use std::os::freebsd::fs::MetadataExt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use ::jail::RunningJail;
use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use walkdir::WalkDir;

use super::place::{AREA, Place};
use super::{dataset, instance, mount, tool, visit};
use crate::Watch;
use crate::sys::scratch::{RunDir, remove_tree};
use crate::sys::wait::{GRACE_TO_CLEAN_UP, GaveUp, STOP_CHECK, Wait};

/// For the programs that a killed run left working.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Removes the run's jails, mounts and datasets, and names them. On success, nothing is mounted in its directory.
pub(crate) fn sweep(run_dir: &RunDir, watch: &dyn Watch) -> Result<Vec<String>> {
    let places = match fs::read_dir(run_dir.path().join(AREA)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing?,
    };
    let mut removed = Vec::new();
    let mut standing = Vec::new();
    for entry in places {
        let entry = entry?;
        let place = Place { name: entry.file_name().to_string_lossy().into_owned(), path: entry.path() };
        // One that cannot be cleared must not keep the others standing.
        match clear(&place, watch, &mut removed) {
            Err(error) if GaveUp::behind(&error).is_some() => standing.push(Err(error)),
            Err(_) => standing.push(Ok(place)),
            Ok(()) => {}
        }
    }
    // A dataset can go only after its clones, which are in other places.
    let mut outcome = Ok(());
    for place in standing {
        let cleared = place.and_then(|place| clear(&place, watch, &mut removed));
        outcome = outcome.and(cleared);
    }
    outcome.map(|()| removed)
}

/// Undoes one place before the run ends.
pub(super) fn remove_place(place: &Place, watch: &dyn Watch) -> Result<()> {
    clear(place, watch, &mut Vec::new())?;
    remove_tree(&place.path)
}

fn clear(place: &Place, watch: &dyn Watch, removed: &mut Vec<String>) -> Result<()> {
    let mut wait = Wait::new(watch, LONGEST_WAIT).with_grace(GRACE_TO_CLEAN_UP);
    while tool::is_busy(place) {
        // It may be making a jail, or booting one, which this cuts short.
        removed.extend(remove_jail(place)?);
        let context = || format!("a program that it started is still at work in {}", place.path.display());
        wait.check().with_context(context)?;
        std::thread::sleep(STOP_CHECK);
    }
    removed.extend(remove_jail(place)?);
    let id_file = instance::id_file(&place.name);
    if id_file.exists() {
        fs::remove_file(&id_file)?;
        removed.push(format!("file {}", id_file.display()));
    }
    for directory in visit::tidy(place)? {
        removed.push(format!("directory {}", directory.display()));
    }
    for mount in mounts_in(place)?.iter().rev() {
        mount.remove()?;
        removed.push(format!("mount {}", mount.path.display()));
    }
    ensure!(mounts_in(place)?.is_empty(), "something is still mounted in {}", place.path.display());
    if let Some(name) = dataset::noted_in(&place.path, watch)? {
        dataset::destroy(&name)?;
        removed.push(format!("dataset {name}"));
    }
    clear_flags(&place.path)
}

fn mounts_in(place: &Place) -> Result<Vec<mount::Mount>> {
    let mut mounts = mount::list()?;
    mounts.retain(|mount| mount.path.starts_with(&place.path));
    Ok(mounts)
}

/// A jail is ours when it bears the place's name and has its root there. One that holds a network has the host's.
fn remove_jail(place: &Place) -> Result<Option<String>> {
    let Ok(jail) = RunningJail::from_name(&place.name) else { return Ok(None) };
    let is_ours = jail.path().is_ok_and(|root| root.starts_with(&place.path) || root == Path::new("/"));
    if !is_ours {
        return Ok(None);
    }
    instance::remove(jail.jid, &place.name)?;
    Ok(Some(format!("jail {}", place.name)))
}

/// Root in a jail can flag a file so that not even root on the host can remove it.
fn clear_flags(place: &Path) -> Result<()> {
    for entry in WalkDir::new(place).same_file_system(true).into_iter().flatten() {
        if entry.path().symlink_metadata().is_ok_and(|meta| meta.st_flags() != 0) {
            let path = CString::new(entry.path().as_os_str().as_bytes())?;
            // SAFETY: the path is a C string that outlives the call.
            let cleared = Errno::result(unsafe { libc::lchflags(path.as_ptr(), 0) });
            cleared.with_context(|| format!("cannot clear the flags of {}", entry.path().display()))?;
        }
    }
    Ok(())
}

/// Destroys the datasets of runs whose directory is gone, as after a reboot that emptied /tmp.
pub(crate) fn sweep_strays() -> Vec<Result<Vec<String>>> {
    // zfs(8) would load the module on a machine that does not use it.
    if !nix::unistd::geteuid().is_root() || !Path::new("/dev/zfs").exists() {
        return Vec::new();
    }
    let mut marked = match dataset::marked(&[], &()) {
        Ok(marked) => marked,
        Err(error) => return vec![Err(error)],
    };
    // A clone is a child of its origin, and must go first.
    marked.sort_by(|a, b| b.cmp(a));
    let mut outcomes = Vec::new();
    for (name, place) in marked {
        let is_stray = matches!(place.try_exists(), Ok(false));
        if is_stray {
            outcomes.push(dataset::destroy(&name).map(|()| vec![format!("dataset {name}")]));
        }
    }
    outcomes
}
