//! What the system calls do with the paths that the kernel looks up for them. The numbers are from `sys/syscall.h`.

use crate::sys::trace::touches::Reach;

const OPEN: u16 = 5;
const OPENAT: u16 = 499;
const RENAME: u16 = 128;
const RENAMEAT: u16 = 501;
const RENAMEAT2: u16 = 602;
const LINKAT: u16 = 495;
const FSTATAT: u16 = 552;
const SYMLINKAT: u16 = 502;
const INOTIFY_ADD_WATCH_AT: u16 = 593;
/// The others whose first argument is a directory: faccessat, fchmodat, fchownat, the old fstatat, futimesat, mkdirat,
/// mkfifoat, the old mknodat, readlinkat, unlinkat, bindat, connectat, chflagsat, utimensat, mknodat, getfhat,
/// funlinkat and __realpathat.
const AT_THE_FIRST: [u16; 18] =
    [489, 490, 491, 493, 494, 496, 497, 498, 500, 503, 538, 539, 540, 547, 559, 564, 568, 574];
/// unlink, readlink, readlinkat, unlinkat and funlinkat. Any other call is taken to follow a symlink, which is safe.
const NOT_FOLLOWING: [u16; 5] = [10, 58, 500, 503, 568];
/// F_DUPFD, F_DUP2FD, F_DUPFD_CLOEXEC, F_DUP2FD_CLOEXEC, F_DUPFD_CLOFORK and F_DUP3FD, whose high bits are flags.
const DUPLICATING: [u16; 6] = [0, 10, 17, 18, 23, 24];

pub struct Call {
    pub number: u16,
    pub arguments: Vec<i64>,
}

/// What a call that succeeds changes.
pub enum Effect {
    Forks,
    /// It returns a descriptor for its path.
    Opens,
    /// It gives this descriptor a second number, which is the result unless it is stated.
    Duplicates {
        from: i32,
        to: Option<i32>,
    },
    Closes(i32),
    /// To its path, or else to this descriptor.
    ChangesDirectory(Option<i32>),
    ChangesRoot(Option<i32>),
    /// Paths can then be reached unseen. The text completes "the service".
    Blinds(&'static str),
    Nothing,
}

impl Call {
    fn argument(&self, place: usize) -> i32 {
        self.arguments.get(place).map_or(-1, |&value| value as i32)
    }

    pub fn effect(&self) -> Effect {
        let first = self.argument(0);
        match self.number {
            // fork, vfork, rfork, pdfork and pdrfork.
            2 | 66 | 251 | 518 | 600 => Effect::Forks,
            OPEN | OPENAT => Effect::Opens,
            // dup, dup2 and fcntl.
            41 => Effect::Duplicates { from: first, to: None },
            90 => Effect::Duplicates { from: first, to: Some(self.argument(1)) },
            92 if DUPLICATING.contains(&(self.argument(1) as u16)) => Effect::Duplicates { from: first, to: None },
            // close, chdir, fchdir, chroot and fchroot.
            6 => Effect::Closes(first),
            12 => Effect::ChangesDirectory(None),
            13 => Effect::ChangesDirectory(Some(first)),
            61 => Effect::ChangesRoot(None),
            590 => Effect::ChangesRoot(Some(first)),
            // fhopen.
            298 => Effect::Blinds("opens files by their handles"),
            _ => Effect::Nothing,
        }
    }

    /// The descriptors at which a relative path of its may start. A call with two paths may look either up several
    /// times, so each is taken from both.
    pub fn directories(&self) -> Vec<i32> {
        match self.number {
            LINKAT | RENAMEAT | RENAMEAT2 => vec![self.argument(0), self.argument(2)],
            SYMLINKAT | INOTIFY_ADD_WATCH_AT => vec![self.argument(1)],
            OPENAT | FSTATAT => vec![self.argument(0)],
            number if AT_THE_FIRST.contains(&number) => vec![self.argument(0)],
            _ => vec![libc::AT_FDCWD],
        }
    }

    pub fn reach(&self) -> Reach {
        match self.number {
            RENAME | RENAMEAT | RENAMEAT2 => Reach::Contents,
            FSTATAT if self.argument(3) & libc::AT_SYMLINK_NOFOLLOW != 0 => Reach::Name,
            number if NOT_FOLLOWING.contains(&number) => Reach::Name,
            _ => Reach::Target,
        }
    }
}
