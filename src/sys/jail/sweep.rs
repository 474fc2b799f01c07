//! Undoing all that this module made for a run, from the run's directory alone.

use std::ffi::CString;
use std::fs;
use std::io::ErrorKind;
use std::os::freebsd::fs::MetadataExt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ::jail::RunningJail;
use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use walkdir::WalkDir;

use super::{AREA, Place, dataset, instance, mount, tool, visit};
use crate::sys::scratch::RunDir;

/// Removes the run's jails, mounts and datasets, and names them. On success, nothing is mounted in its directory.
pub(crate) fn sweep(run_dir: &RunDir) -> Result<Vec<String>> {
    let places = match fs::read_dir(run_dir.path().join(AREA)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing?,
    };
    let mut removed = Vec::new();
    let mut outcome = Ok(());
    for entry in places {
        let entry = entry?;
        let place = Place { name: entry.file_name().to_string_lossy().into_owned(), path: entry.path() };
        // One that cannot be cleared must not keep the others standing.
        outcome = outcome.and(clear(&place, &mut removed));
    }
    outcome.map(|()| removed)
}

fn clear(place: &Place, removed: &mut Vec<String>) -> Result<()> {
    // First to cut a boot short, and again for a jail that a program of the killed run was just making.
    removed.extend(remove_jail(place)?);
    tool::wait_until_idle(&place.path)?;
    removed.extend(remove_jail(place)?);
    let id_file = instance::id_file(&place.name);
    if id_file.exists() {
        fs::remove_file(&id_file)?;
        removed.push(format!("file {}", id_file.display()));
    }
    removed.extend(visit::tidy(place)?.iter().map(|path| format!("directory {}", path.display())));
    let mounts = || mount::list().map(|all| all.into_iter().filter(|mount| mount.path.starts_with(&place.path)));
    for mount in mounts()?.rev() {
        mount.remove()?;
        removed.push(format!("mount {}", mount.path.display()));
    }
    ensure!(mounts()?.next().is_none(), "something is still mounted in {}", place.path.display());
    if let Some(name) = dataset::noted_in(&place.path)? {
        dataset::destroy(&name)?;
        removed.push(format!("dataset {name}"));
    }
    clear_flags(&place.path)
}

/// A jail is ours when it bears the place's name and has its root there.
fn remove_jail(place: &Place) -> Result<Option<String>> {
    let found = RunningJail::from_name(&place.name).ok();
    let Some(jail) = found.filter(|jail| jail.path().is_ok_and(|root| root.starts_with(&place.path))) else {
        return Ok(None);
    };
    instance::remove(jail.jid, &place.name).map(|()| Some(format!("jail {}", place.name)))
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
    match dataset::marked(&[]) {
        Ok(marked) => {
            let strays = marked.into_iter().filter(|(_, place)| matches!(place.try_exists(), Ok(false)));
            strays.map(|(name, _)| dataset::destroy(&name).map(|()| vec![format!("dataset {name}")])).collect()
        }
        Err(error) => vec![Err(error)],
    }
}
