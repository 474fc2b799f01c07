//! Advice that fits the user who gets it.

use nix::sys::statvfs::statvfs;

use crate::sys::scratch::RunDir;

/// What a plain user can do about a kernel that refuses new namespaces.
pub const FOR_NAMESPACES: &str = "run as root, or allow user namespaces: see the sysctls user.max_user_namespaces, \
                                  kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns";
/// A runtime's state takes a few dozen small files.
const LEAST_ROOM: u64 = 256 * 1024;

/// For a refusal that more privilege may overcome. Root can only lack it inside a container or a sandbox.
pub fn for_privilege(for_a_plain_user: &'static str) -> &'static str {
    if nix::unistd::geteuid().is_root() {
        "run isoprof on the host, outside any container or sandbox that limits what root may do"
    } else {
        for_a_plain_user
    }
}

/// A runtime gives its reasons only in words, so the scratch space is looked at before anything else is blamed.
pub fn unless_full<'a>(run_dir: &RunDir, usual: &'a str) -> &'a str {
    let Ok(space) = statvfs(run_dir.path()) else { return usual };
    let room = space.blocks_available().saturating_mul(space.fragment_size());
    // A file system with no fixed limit gives a total of zero.
    let lacks_room = space.blocks() > 0 && room < LEAST_ROOM;
    let lacks_files = space.files() > 0 && space.files_available() == 0;
    if lacks_room || lacks_files { "TMPDIR is full: make room there, or set it to another directory" } else { usual }
}
