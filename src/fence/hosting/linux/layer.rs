//! Inside: a parcel's root, in the mount namespace of one instance. The mounts end with its last process.

use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, chroot, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::umask;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{fchdir, pivot_root};

use super::blueprint::{Layer, ROOT};
use crate::fence::hosting::workload::PARCELS_UMASK;
use crate::fence::wire::Refusal;
use crate::spec::Mount;

const KERNELS_DIRS: [&str; 3] = ["proc", "dev", "sys"];
const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
const DEVICE_LINKS: [(&str, &str); 4] =
    [("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")];
/// Through these, root could change the host without any capability.
pub const READ_ONLY: [&str; 5] = ["proc/sys", "proc/sysrq-trigger", "proc/irq", "proc/bus", "proc/fs"];
pub const HIDDEN: [&str; 8] = [
    "proc/acpi",
    "proc/kcore",
    "proc/keys",
    "proc/sched_debug",
    "proc/scsi",
    "proc/timer_list",
    "sys/firmware",
    "sys/devices/virtual/powercap",
];
const INERT: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV).union(MsFlags::MS_NOEXEC);

/// Mounts the root at [`ROOT`] in the working directory.
pub fn mount_root(layer: &Layer, in_user_namespace: bool) -> Result<()> {
    // Its user must be able to enter the directories that are made for it, and those that it makes as root.
    umask(PARCELS_UMASK);
    let lower = File::open(&layer.lower)?;
    let top = lower.metadata()?;
    for dir in ["upper", "work", ROOT] {
        fs::create_dir(dir)?;
    }
    chown("upper", Some(top.uid()), Some(top.gid()))?;
    fs::set_permissions("upper", Permissions::from_mode(top.mode()))?;
    let attributes = if in_user_namespace { ",userxattr" } else { "" };
    // By descriptor, since a comma or colon in a path would be read as more options.
    let options = format!("lowerdir=/proc/self/fd/{},upperdir=upper,workdir=work{attributes}", lower.as_raw_fd());
    mount(Some("overlay"), ROOT, Some("overlay"), MsFlags::MS_NODEV, Some(options.as_str())).map_err(|errno| {
        let remedy = "set TMPDIR to a directory on ext4, XFS, Btrfs or tmpfs; without root, use Linux 5.11 or later";
        Refusal::unavailable(format!("cannot mount an overlay: {}", errno.desc()), remedy)
    })?;

    let sources_are_dirs: Vec<_> = layer.mounts.iter().map(|mount| mount.from.is_dir()).collect();
    let targets = within_the_root(|| {
        KERNELS_DIRS.iter().try_for_each(|dir| make_real_dir(Path::new(dir)))?;
        fs::create_dir_all(&layer.working_dir).context("cannot make its working directory")?;
        layer
            .mounts
            .iter()
            .zip(sources_are_dirs)
            .map(|(mount, is_dir)| make_target(mount, is_dir))
            .collect::<Result<Vec<_>>>()
    })?;
    for (mount, target) in layer.mounts.iter().zip(targets) {
        let target = Path::new(ROOT).join(target);
        let access = if mount.writable { MsFlags::empty() } else { MsFlags::MS_RDONLY };
        let flags = access | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
        bind(&mount.from, &target, flags).with_context(|| format!("cannot mount {}", mount.from.display()))?;
    }
    if let Some(place) = &layer.also_at {
        mount(Some(ROOT), place, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>)?;
    }
    Ok(())
}

/// Does `work` with the parcel's root as `/`, so that none of its links leads out of it.
fn within_the_root<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let hosts_root = File::open("/")?;
    let working_dir = File::open(".")?;
    chroot(ROOT)?;
    std::env::set_current_dir("/")?;
    let outcome = work();
    fchdir(hosts_root)?;
    chroot(".")?;
    fchdir(working_dir)?;
    outcome
}

fn make_real_dir(path: &Path) -> std::io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => return Ok(()),
        Ok(_) => fs::remove_file(path)?,
        Err(_) => {}
    }
    fs::create_dir(path)
}

/// Returns its path through no link, relative to the root.
fn make_target(mount: &Mount, is_dir: bool) -> Result<PathBuf> {
    let context = || format!("cannot make {} in the parcel", mount.to.display());
    if is_dir {
        fs::create_dir_all(&mount.to).with_context(context)?;
    } else if !mount.to.exists() {
        fs::create_dir_all(mount.to.parent().unwrap_or(&mount.to)).with_context(context)?;
        File::create(&mount.to).with_context(context)?;
    }
    let real = mount.to.canonicalize().with_context(context)?;
    ensure!(real.parent().is_some(), "{} is the parcel's root, on which nothing can be mounted", mount.to.display());
    Ok(real.strip_prefix("/")?.to_owned())
}

fn bind(from: &Path, to: &Path, mut flags: MsFlags) -> nix::Result<()> {
    mount(Some(from), to, None::<&str>, MsFlags::MS_BIND, None::<&str>)?;
    // A user namespace may add restrictions to a mount, and must repeat those that it has.
    let held = statvfs(to)?.flags();
    let kept = [
        (FsFlags::ST_RDONLY, MsFlags::MS_RDONLY),
        (FsFlags::ST_NOSUID, MsFlags::MS_NOSUID),
        (FsFlags::ST_NODEV, MsFlags::MS_NODEV),
        (FsFlags::ST_NOEXEC, MsFlags::MS_NOEXEC),
    ];
    flags.extend(kept.into_iter().filter(|(flag, _)| held.contains(*flag)).map(|(_, flag)| flag));
    mount(None::<&str>, to, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REMOUNT | flags, None::<&str>)
}

/// For a program that shows the service the host's own devices. On a read-only mount a device can still be written,
/// but root cannot change its owner or its mode.
pub fn protect_devices() -> nix::Result<()> {
    let devices = DEVICES.iter().chain(&["tty"]).map(|name| Path::new("/dev").join(name));
    devices.filter(|device| device.exists()).try_for_each(|device| bind(&device, &device, MsFlags::MS_RDONLY))
}

/// Gives the mounted root what a runtime would, and makes it this process's own. The host's files are then gone.
pub fn move_in() -> Result<()> {
    std::env::set_current_dir(ROOT)?;
    let fresh = |kind: &str, place: &str, flags, options: &str| {
        let remedy = "run isoprof on the host, outside any container";
        let refusal = |errno| Refusal::unavailable(format!("cannot mount /{place}: {errno}"), remedy);
        mount(Some(kind), place, Some(kind), flags, Some(options)).map_err(refusal)
    };
    fresh("proc", "proc", INERT, "")?;
    fresh("sysfs", "sys", INERT | MsFlags::MS_RDONLY, "")?;
    fresh("tmpfs", "dev", INERT, "mode=755,size=1m")?;
    fs::create_dir("dev/shm")?;
    fresh("tmpfs", "dev/shm", INERT, "mode=1777,size=64m")?;
    for device in DEVICES.map(|name| Path::new("dev").join(name)) {
        File::create(&device)?;
        bind(&Path::new("/").join(&device), &device, MsFlags::MS_RDONLY)?;
    }
    for (name, target) in DEVICE_LINKS {
        symlink(target, Path::new("dev").join(name))?;
    }
    for path in READ_ONLY.map(Path::new).into_iter().filter(|path| path.exists()) {
        bind(path, path, MsFlags::MS_RDONLY)?;
    }
    for place in HIDDEN.into_iter().filter(|place| Path::new(place).exists()) {
        if Path::new(place).is_dir() {
            fresh("tmpfs", place, INERT | MsFlags::MS_RDONLY, "")?;
        } else {
            bind(Path::new("/dev/null"), Path::new(place), MsFlags::MS_RDONLY)?;
        }
    }
    pivot_root(".", ".").context("cannot change the root")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    Ok(std::env::set_current_dir("/")?)
}
