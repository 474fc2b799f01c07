//! The system calls that name a path, and how each does. Numbers in a [`PathArgument`] are places among the arguments.

use std::collections::BTreeMap;

use libc::{AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, IN_DONT_FOLLOW, O_NOFOLLOW};

#[derive(Clone, Copy)]
pub struct PathArgument {
    /// The descriptor of the directory at which a relative path starts, unless that is the working directory.
    pub directory: Option<usize>,
    pub path: usize,
    pub follows: Follows,
}

/// Whether a symlink at the end of the path is followed.
#[derive(Clone, Copy)]
pub enum Follows {
    Always,
    Never,
    /// By a flag in one argument.
    If(usize, i32),
    Unless(usize, i32),
}

#[derive(Clone, Copy)]
pub enum Call {
    Names(PathArgument),
    Executes(PathArgument),
    Links(PathArgument, PathArgument),
    Renames(PathArgument, PathArgument),
    ChangesRoot(PathArgument),
    /// openat2, whose flags are in a structure.
    OpensWithHow,
    /// This argument is a socket's address, and the next is its length.
    Addresses(usize),
    /// socketcall, whose arguments are in an array.
    Multiplexed,
    /// If it succeeds, paths can be reached unseen. The text completes "the service".
    Blinds(&'static str),
}

/// One way of calling the kernel.
pub struct Abi {
    /// Its `AUDIT_ARCH_` value.
    pub arch: u32,
    /// The bits of an argument that count.
    pub word_mask: u64,
    pub calls: BTreeMap<u32, Call>,
    /// Nothing is known of higher numbers.
    pub last_call: u32,
}

/// Those of this processor that can be followed. It is empty on a processor that is not known.
pub fn abis() -> Vec<Abi> {
    let native = match std::env::consts::ARCH {
        "x86_64" => 0xc000_003e,
        "aarch64" => 0xc000_00b7,
        "riscv64" => 0xc000_00f3,
        _ => return Vec::new(),
    };
    let mut abis = vec![Abi::new(native, u64::MAX, syscalls::Sysno::iter().map(|call| (call.id(), call.name())))];
    abis.extend(cfg!(target_arch = "x86_64").then(|| {
        Abi::new(0x4000_0003, u32::MAX.into(), syscalls::x86::Sysno::iter().map(|call| (call.id(), call.name())))
    }));
    abis
}

impl Abi {
    fn new(arch: u32, word_mask: u64, all: impl Iterator<Item = (i32, &'static str)>) -> Self {
        let mut abi = Self { arch, word_mask, calls: BTreeMap::new(), last_call: 0 };
        for (number, name) in all {
            abi.last_call = abi.last_call.max(number as u32);
            abi.calls.extend(named(name).map(|call| (number as u32, call)));
        }
        abi
    }
}

fn named(name: &str) -> Option<Call> {
    use Call::*;
    use Follows::*;
    let plain = |path, follows| PathArgument { directory: None, path, follows };
    let at = |directory, follows| PathArgument { directory: Some(directory), path: directory + 1, follows };
    Some(match name {
        "open" => Names(plain(0, Unless(1, O_NOFOLLOW))),
        "openat" => Names(at(0, Unless(2, O_NOFOLLOW))),
        "openat2" => OpensWithHow,
        "execve" => Executes(plain(0, Always)),
        "execveat" => Executes(at(0, Unless(4, AT_SYMLINK_NOFOLLOW))),
        "access" | "chdir" | "chmod" | "chown" | "chown32" | "creat" | "getxattr" | "listxattr" | "oldstat"
        | "removexattr" | "setxattr" | "stat" | "stat64" | "statfs" | "statfs64" | "truncate" | "truncate64"
        | "uselib" | "utime" | "utimes" => Names(plain(0, Always)),
        "lchown" | "lchown32" | "lgetxattr" | "llistxattr" | "lremovexattr" | "lsetxattr" | "lstat" | "lstat64"
        | "mkdir" | "mknod" | "oldlstat" | "readlink" | "rmdir" | "unlink" => Names(plain(0, Never)),
        "faccessat" | "fchmodat" | "futimesat" => Names(at(0, Always)),
        "mkdirat" | "mknodat" | "readlinkat" | "unlinkat" => Names(at(0, Never)),
        "getxattrat" | "listxattrat" | "open_tree" | "open_tree_attr" | "removexattrat" | "setxattrat" | "statx" => {
            Names(at(0, Unless(2, AT_SYMLINK_NOFOLLOW)))
        }
        "faccessat2" | "fchmodat2" | "fstatat" | "fstatat64" | "newfstatat" | "utimensat" | "utimensat_time64" => {
            Names(at(0, Unless(3, AT_SYMLINK_NOFOLLOW)))
        }
        "fchownat" | "file_getattr" | "file_setattr" => Names(at(0, Unless(4, AT_SYMLINK_NOFOLLOW))),
        "name_to_handle_at" => Names(at(0, If(4, AT_SYMLINK_FOLLOW))),
        "inotify_add_watch" => Names(plain(1, Unless(2, IN_DONT_FOLLOW as i32))),
        "symlink" => Names(plain(1, Never)),
        "symlinkat" => Names(at(1, Never)),
        "link" => Links(plain(0, Never), plain(1, Never)),
        "linkat" => Links(at(0, If(4, AT_SYMLINK_FOLLOW)), at(2, Never)),
        "rename" => Renames(plain(0, Never), plain(1, Never)),
        "renameat" | "renameat2" => Renames(at(0, Never), at(2, Never)),
        "chroot" => ChangesRoot(plain(0, Always)),
        "bind" | "connect" => Addresses(1),
        "sendto" => Addresses(4),
        "socketcall" => Multiplexed,
        "io_uring_setup" => Blinds("uses io_uring, which opens files with no system call to show for it"),
        "open_by_handle_at" => Blinds("opens files by their handles"),
        "fanotify_init" => Blinds("has fanotify open files for it"),
        "fsmount" | "mount" | "move_mount" | "pivot_root" => Blinds("mounts file systems of its own"),
        _ => return None,
    })
}

impl Follows {
    pub fn given(self, arguments: &[u64; 6]) -> bool {
        match self {
            Self::Always => true,
            Self::Never => false,
            Self::If(place, flag) => arguments[place] as i32 & flag != 0,
            Self::Unless(place, flag) => arguments[place] as i32 & flag == 0,
        }
    }
}
