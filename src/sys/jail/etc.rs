//! A jail's own /etc and /var: the base system's scripts and accounts, and none of the host's services or secrets.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use super::root::make_dir;
use super::{Place, base, tool};

const COPIED: [&str; 12] = [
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

const DIRECTORIES: [&str; 8] =
    ["etc/defaults", "usr/local", "var/cache", "var/cron/tabs", "var/db", "var/empty", "var/log", "var/run"];

pub(super) fn furnish(place: &Place, root: &Path) -> Result<()> {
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
    fs::set_permissions(make_dir(root, "var/tmp")?, Permissions::from_mode(0o1777))?;
    base::copy(&COPIED, root, &())?;
    let etc = root.join("etc");
    let accounts =
        [("master.passwd", system_entries("/etc/passwd", user)?), ("group", system_entries("/etc/group", group)?)];
    for (name, text) in WRITTEN.into_iter().chain(accounts.iter().map(|(name, text)| (*name, text.as_str()))) {
        fs::write(etc.join(name), text)?;
        fs::set_permissions(etc.join(name), Permissions::from_mode(0o644))?;
    }
    let mut make_database = tool::command("/usr/sbin/pwd_mkdb");
    tool::change(place, make_database.args(["-p", "-d"]).arg(&etc).arg(etc.join("master.passwd"))).map(drop)
}

/// The lines of `file` that describe no person, rewritten by `rewrite`.
fn system_entries(file: &str, rewrite: fn(&[&str]) -> Option<String>) -> Result<String> {
    let bytes = fs::read(file)?;
    let text = String::from_utf8_lossy(&bytes);
    let entries = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(':').collect::<Vec<_>>());
    let is_system = |id: &&str| id.parse::<u32>().is_ok_and(|id| matches!(id, ..1000 | 65533 | 65534));
    Ok(entries.filter(|fields| fields.get(2).is_some_and(is_system)).filter_map(|fields| rewrite(&fields)).collect())
}

fn user(fields: &[&str]) -> Option<String> {
    let [name, _, uid, gid, comment, home, shell] = fields else { return None };
    Some(format!("{name}:*:{uid}:{gid}::0:0:{comment}:{home}:{shell}\n"))
}

fn group(fields: &[&str]) -> Option<String> {
    let [name, _, gid, ..] = fields else { return None };
    Some(format!("{name}:*:{gid}:\n"))
}
