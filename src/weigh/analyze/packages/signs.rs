//! Signs of packages that isoprof cannot count. Zero means none, so a parcel that shows one has no count.

use anyhow::{Result, bail};

use super::installed::{Installed, Owned};
use super::limited_files::LimitedFiles;

/// Databases that isoprof does not read, each with its manager. `*` stands for any subdirectory.
const UNREAD_DATABASES: [(&str, &str); 24] = [
    ("apk v3", "/lib/apk/db/installed.adb"),
    ("apk v3", "/usr/lib/apk/db/installed.adb"),
    ("CRUX", "/var/lib/pkg/db"),
    ("eopkg", "/var/lib/eopkg/package"),
    ("Guix", "/gnu/store"),
    ("ipkg", "/usr/lib/ipkg/status"),
    ("IPS", "/var/pkg/state/installed"),
    ("KISS", "/var/db/kiss/installed"),
    ("moss", "/.moss/db"),
    ("opkg", "/opt/lib/opkg/status"),
    ("opkg", "/usr/lib/opkg/status"),
    ("opkg", "/var/lib/opkg/status"),
    ("Paludis", "/var/db/paludis/repositories/installed"),
    ("pkgsrc", "/opt/local/pkgdb/*/+CONTENTS"),
    ("pkgsrc", "/opt/pkg/pkgdb/*/+CONTENTS"),
    ("pkgsrc", "/usr/pkg/pkgdb/*/+CONTENTS"),
    ("pkgsrc or pkg_add", "/var/db/pkg/*/+CONTENTS"),
    ("Portage", "/var/db/pkg/*/*/CONTENTS"),
    ("Slackware", "/var/lib/pkgtools/packages"),
    ("swupd", "/usr/share/clear/bundles"),
    ("TazPkg", "/var/lib/tazpkg/installed"),
    ("Tiny Core", "/usr/local/tce.installed"),
    ("xbps", "/var/db/xbps/pkgdb-0.21.plist"),
    ("xbps", "/var/db/xbps/pkgdb-0.38.plist"),
];

/// Files that belong to a distribution's own packages. A Nix store beside them does not account for those.
const DISTRIBUTIONS: [&str; 14] = [
    "/etc/SuSE-release",
    "/etc/alpine-release",
    "/etc/apk/world",
    "/etc/debian_version",
    "/etc/gentoo-release",
    "/etc/openwrt_release",
    "/etc/pacman.conf",
    "/etc/redhat-release",
    "/etc/slackware-version",
    "/etc/system-release",
    "/sbin/apk",
    "/usr/bin/apt-get",
    "/usr/bin/dpkg-query",
    "/usr/lib/rpm/rpmrc",
];

/// What else packages leave behind. These matter only where no database lists any.
const TRACES: [&str; 11] = [
    "/home/linuxbrew/.linuxbrew/Cellar",
    "/nix/store",
    "/opt/conda/conda-meta",
    "/usr/local/sbin/pkg",
    "/usr/local/share/licenses/*/catalog.mk",
    "/usr/share/doc/*/copyright",
    "/var/lib/db/sbom",
    "/var/lib/dpkg/info",
    "/var/lib/dpkg/status.d",
    "/var/lib/flatpak/runtime",
    "/var/lib/snapd/snaps",
];

const OS_RELEASE: [&str; 2] = ["/etc/os-release", "/usr/lib/os-release"];
/// FreeBSD's base system has an `os-release`, and needs no package.
const FREEBSD_BASE: [&str; 2] = ["/bin/freebsd-version", "/libexec/ld-elf.so.1"];

/// Fails if there is a database whose format isoprof does not know, even beside one that it reads.
pub(super) fn refuse_unread_databases(files: &LimitedFiles) -> Result<()> {
    for (manager, pattern) in UNREAD_DATABASES {
        if is_present(files, pattern)? {
            bail!("cannot read the {manager} database at {pattern}: isoprof does not know its format");
        }
    }
    Ok(())
}

/// A path which shows that `listed` is not all, as when a database was deleted to save space.
pub(super) fn of_unlisted_packages(files: &LimitedFiles, listed: &[Installed]) -> Result<Option<&'static str>> {
    let is_in_a_store = |package: &Installed| matches!(package.owned, Owned::Directory(_));
    let mut signs = Vec::new();
    if listed.iter().all(is_in_a_store) {
        signs.extend(DISTRIBUTIONS);
    }
    if listed.is_empty() {
        signs.extend(TRACES);
        if first_present(files, &FREEBSD_BASE)?.is_none() {
            signs.extend(OS_RELEASE);
        }
    }
    first_present(files, &signs)
}

fn first_present(files: &LimitedFiles, patterns: &[&'static str]) -> Result<Option<&'static str>> {
    for pattern in patterns {
        if is_present(files, pattern)? {
            return Ok(Some(pattern));
        }
    }
    Ok(None)
}

/// An empty file or directory is no sign, since a manager that has installed nothing leaves those.
fn is_present(files: &LimitedFiles, pattern: &str) -> Result<bool> {
    match pattern.split_once("/*") {
        Some((directory, rest)) => is_present_beneath(files, directory, rest),
        None => files.has_contents(pattern),
    }
}

/// Whether some subdirectory of `directory` has `rest`, which may begin with a further `/*`.
fn is_present_beneath(files: &LimitedFiles, directory: &str, rest: &str) -> Result<bool> {
    for name in files.subdirectories(directory)? {
        let subdirectory = format!("{directory}/{name}");
        let found = match rest.strip_prefix("/*") {
            Some(deeper) => is_present_beneath(files, &subdirectory, deeper)?,
            None => files.has_contents(&format!("{subdirectory}{rest}"))?,
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}
