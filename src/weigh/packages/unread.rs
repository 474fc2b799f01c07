//! Databases that isoprof recognises but does not read. A parcel with one has packages, so its count is not zero.

use anyhow::{Result, ensure};

use super::Shelf;

/// Each manager, and a path that gives it away.
const SIGNS: [(&str, &str); 6] = [
    ("opkg", "/usr/lib/opkg/status"),
    ("opkg", "/var/lib/opkg/status"),
    ("Portage", "/var/db/pkg/sys-libs"),
    ("xbps", "/var/db/xbps/pkgdb-0.38.plist"),
    ("Chisel", "/var/lib/chisel/manifest.wall"),
    ("Slackware", "/var/lib/pkgtools/packages"),
];

pub(super) fn rule_out(shelf: &Shelf) -> Result<()> {
    for (manager, path) in SIGNS {
        ensure!(!shelf.has(path)?, "cannot read the {manager} database at {path}: isoprof does not know its format");
    }
    Ok(())
}
