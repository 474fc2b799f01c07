//! What this machine can raise, and what is left on it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::scene::Run;
use crate::support::{is_root, need};

/// Whether this machine could raise the fence. A test skips if not, unless the fence is required.
pub fn raised(run: &Run, fence: &str) -> bool {
    let results = run.record["fence"]["results"].as_array().unwrap();
    let refusal = results.iter().find(|result| result["fence"] == fence && result["status"] == "unavailable");
    refusal.inspect(|result| eprintln!("{}", result["reason"]));
    need(fence, refusal.is_none())
}

pub fn has_only_cgroup_v2() -> bool {
    Path::new("/sys/fs/cgroup/cgroup.controllers").exists()
}

/// The XDG_RUNTIME_DIR of a plain user's login session, in which systemd hands out cgroups.
pub fn login_session() -> Option<PathBuf> {
    let dir = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let dir = dir.filter(|dir| !is_root() && has_only_cgroup_v2() && dir.join("bus").exists());
    need("login-session", dir.is_some());
    dir
}

/// The paths of the cgroups whose names begin with `prefix`, one a line.
pub fn cgroups_named(prefix: &str) -> String {
    let mut found = String::new();
    for entry in WalkDir::new("/sys/fs/cgroup") {
        let entry = match entry {
            Ok(entry) => entry,
            // Other programs' cgroups come and go, and some are closed to a plain user.
            Err(error) if error.depth() > 0 && is_gone_or_closed(error.io_error()) => continue,
            Err(error) => panic!("cannot look for cgroups: {error}"),
        };
        let name = entry.file_name().to_string_lossy();
        // No test makes its directory there, so a cgroup that has one belongs to somebody's real run.
        let run_name = name.get(.."isoprof-abcdefghij".len());
        let is_live = || run_name.is_some_and(|run_name| std::env::temp_dir().join(run_name).exists());
        if entry.file_type().is_dir() && name.starts_with(prefix) && !is_live() {
            found += &format!("{}\n", entry.path().display());
        }
    }
    found
}

fn is_gone_or_closed(error: Option<&std::io::Error>) -> bool {
    let kind = error.map(std::io::Error::kind);
    kind == Some(ErrorKind::NotFound) || (kind == Some(ErrorKind::PermissionDenied) && !is_root())
}
