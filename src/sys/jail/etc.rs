//! A jail's own /etc and /var: the base system's scripts and accounts, and none of the host's services or secrets.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use super::dirs::make_dir;
use super::place::Place;
use super::{base, tool};
use crate::Watch;

const COPIED: [&str; 14] = [
    // The loader reads these two whenever a program starts, so a jail without them would be spared that work.
    "etc/libmap.conf",
    "var/run/ld-elf.so.hints",
    "etc/rc",
    "etc/rc.subr",
    "etc/rc.d",
    "etc/network.subr",
    "etc/defaults/rc.conf",
    "etc/mtree",
    "etc/login.conf",
    "etc/login.conf.db",
    "etc/pam.d",
    "etc/protocols",
    "etc/services",
    "etc/shells",
];

const WRITTEN: [(&str, &str); 5] = [
    // A clone may hold a /firstboot.
    ("rc.conf", "firstboot_sentinel=/etc/no-firstboot\nsendmail_enable=NONE\nsyslogd_flags=-ss\n"),
    ("hosts", "127.0.0.1 localhost\n::1 localhost\n"),
    ("fstab", ""),
    ("syslog.conf", "*.notice /var/log/messages\n"),
    ("newsyslog.conf", "/var/log/messages 644 1 1000 * C\n"),
];

/// The stock libmap.conf has the loader list this. Its entries name libraries that the jail lacks.
const LIBMAP_DIR: &str = "usr/local/etc/libmap.d";

const DIRECTORIES: [&str; 8] =
    ["etc/defaults", "usr/local", "var/cache", "var/cron/tabs", "var/db", "var/empty", "var/log", "var/run"];

pub(super) fn furnish(place: &Place, root: &Path, watch: &dyn Watch) -> Result<()> {
    make_dir(root, "usr")?;
    for name in ["etc", "var", "usr/local"] {
        // A clone's own are moved out of the way, with the crontabs and all else that would start its services.
        if root.join(name).symlink_metadata().is_ok() {
            fs::rename(root.join(name), root.join(format!("{name}.{}", place.name)))?;
        }
    }
    for directory in DIRECTORIES {
        make_dir(root, directory)?;
    }
    if Path::new("/").join(LIBMAP_DIR).is_dir() {
        make_dir(root, LIBMAP_DIR)?;
    }
    let tmp = make_dir(root, "var/tmp")?;
    fs::set_permissions(tmp, Permissions::from_mode(0o1777))?;
    base::copy(&COPIED, root, watch)?;
    let etc = root.join("etc");
    for (name, text) in WRITTEN {
        write_readable(&etc.join(name), text)?;
    }
    let accounts = etc.join("master.passwd");
    write_readable(&accounts, &system_entries("/etc/passwd", user)?)?;
    write_readable(&etc.join("group"), &system_entries("/etc/group", group)?)?;
    let mut make_database = tool::command("/usr/sbin/pwd_mkdb");
    make_database.args(["-p", "-d"]).arg(&etc).arg(accounts);
    tool::change(place, &mut make_database, watch)?;
    Ok(())
}

fn write_readable(path: &Path, text: &str) -> std::io::Result<()> {
    fs::write(path, text)?;
    fs::set_permissions(path, Permissions::from_mode(0o644))
}

/// The lines of `file` that describe no person, rewritten by `rewrite`.
fn system_entries(file: &str, rewrite: fn(&[&str]) -> Option<String>) -> Result<String> {
    let bytes = fs::read(file)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut kept = String::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let fields: Vec<_> = line.split(':').collect();
        let id = fields.get(2).and_then(|id| id.parse::<u32>().ok());
        if matches!(id, Some(..1000 | 65533 | 65534)) {
            kept.extend(rewrite(&fields));
        }
    }
    Ok(kept)
}

fn user(fields: &[&str]) -> Option<String> {
    let [name, _, uid, gid, comment, home, shell] = fields else { return None };
    Some(format!("{name}:*:{uid}:{gid}::0:0:{comment}:{home}:{shell}\n"))
}

fn group(fields: &[&str]) -> Option<String> {
    let [name, _, gid, ..] = fields else { return None };
    Some(format!("{name}:*:{gid}:\n"))
}
