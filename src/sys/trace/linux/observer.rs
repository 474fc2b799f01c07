//! Follows the paths of a stopped call through the tracee's files as they now are, so that the links that it made
//! itself are followed too.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;

use nix::fcntl::{AtFlags, OFlag, open, openat, readlinkat};
use nix::sys::stat::{Mode, fstatat};

use super::calls::{Abi, Call, PathArgument};
use super::interpreter;
use super::tracee::Tracee;
use crate::sys::trace::touches::{Lost, Place, Reach, Touch, Touches};
use crate::sys::trace::walk::{Found, walk};

const ONLY_THE_PLACE: OFlag = OFlag::O_PATH.union(OFlag::O_CLOEXEC);
/// Linux runs a script whose interpreter is a script, to this depth.
const MOST_INTERPRETERS: usize = 5;
/// These depend on who looks, so they are looked at under the tracee's own id.
const OWN_DIRECTORIES: [&[u8]; 2] = [b"/proc/self", b"/proc/thread-self"];
/// The calls of socketcall that take an address, and its place among their arguments: bind, connect and sendto.
const SOCKET_CALLS: [(u64, usize); 3] = [(2, 1), (3, 1), (11, 4)];

pub struct Observer {
    abis: Vec<Abi>,
    /// The root that the first tracee had at its first stop.
    top: Option<OwnedFd>,
    has_changed_root: bool,
    trace: Result<Touches, Lost>,
}

/// A path from the top, and the root against which it is followed.
struct Way {
    path: Vec<u8>,
    root: Vec<u8>,
}

impl Observer {
    pub fn new(abis: Vec<Abi>) -> Self {
        Self { abis, top: None, has_changed_root: false, trace: Ok(Touches::default()) }
    }

    pub fn finish(self) -> Result<Touches, Lost> {
        self.trace
    }

    pub fn lose(&mut self, lost: Lost) {
        if self.trace.is_ok() {
            self.trace = Err(lost);
        }
    }

    /// Returns what is lost if the call goes on to succeed.
    pub fn before_a_call(&mut self, tracee: Tracee) -> Option<Lost> {
        self.trace.as_ref().ok()?;
        let outcome = self.follow_call(tracee);
        self.unless_harmless(outcome)?
    }

    pub fn after_an_exec(&mut self, tracee: Tracee) {
        let outcome = self.follow_program(tracee);
        self.unless_harmless(outcome);
    }

    /// A bad pointer or descriptor fails the call itself, and a thread that was killed makes none.
    fn unless_harmless<T>(&mut self, outcome: io::Result<T>) -> Option<T> {
        if let Err(error) = &outcome
            && !matches!(error.raw_os_error(), Some(libc::EFAULT | libc::ENOENT | libc::ESRCH))
        {
            self.lose(Lost::new(format!("a call of the service's could not be read: {error}")));
        }
        outcome.ok()
    }

    fn follow_call(&mut self, tracee: Tracee) -> io::Result<Option<Lost>> {
        let info = tracee.call()?;
        let Some(abi) = self.abis.iter().find(|abi| abi.arch == info.arch) else {
            self.lose(Lost::new("the service makes the system calls of another processor"));
            return Ok(None);
        };
        let Some(&call) = abi.calls.get(&(info.number as u32)) else {
            let cause = format!("the service makes system call {}, which isoprof does not know", info.number);
            return Ok((info.number as u32 > abi.last_call).then(|| Lost::new(cause)));
        };
        let arguments = &info.arguments.map(|argument| argument & abi.word_mask);
        if self.top.is_none() {
            self.top = Some(open(&tracee.in_proc("root"), ONLY_THE_PLACE, Mode::empty())?);
        }
        match call {
            Call::Names(path) => drop(self.follow_argument(tracee, path, arguments)?),
            Call::Executes(path) => {
                let program = self.follow_argument(tracee, path, arguments)?;
                self.follow_scripts(tracee, program)?;
            }
            Call::Links(from, to) => {
                self.follow_argument(tracee, from, arguments)?;
                self.follow_argument(tracee, to, arguments)?;
            }
            Call::Renames(from, to) => {
                for end in [from, to] {
                    self.follow_renamed(tracee, end, arguments)?;
                }
            }
            Call::ChangesRoot(path) => {
                self.has_changed_root = true;
                self.follow_argument(tracee, path, arguments)?;
            }
            Call::OpensWithHow => self.follow_how(tracee, arguments)?,
            Call::Addresses(place) => self.follow_address(tracee, arguments[place], arguments[place + 1])?,
            Call::Multiplexed => self.follow_socket_call(tracee, arguments)?,
            Call::Blinds(deed) => return Ok(Some(Lost::new(format!("the service {deed}")))),
        }
        Ok(None)
    }

    fn follow_argument(
        &mut self,
        tracee: Tracee,
        argument: PathArgument,
        arguments: &[u64; 6],
    ) -> io::Result<Option<Vec<u8>>> {
        let path = tracee.path_at(arguments[argument.path])?;
        let directory = argument.directory.map_or(libc::AT_FDCWD, |place| arguments[place] as i32);
        let way = self.way(tracee, directory, &path)?;
        Ok(self.follow(tracee, &way, argument.follows.given(arguments)))
    }

    /// What is in a directory may be reached later under its new name.
    fn follow_renamed(&mut self, tracee: Tracee, argument: PathArgument, arguments: &[u64; 6]) -> io::Result<()> {
        if let Some(path) = self.follow_argument(tracee, argument, arguments)?
            && let Some(Found::Directory) = self.look(tracee, &path)
        {
            self.note(&path, Reach::Contents);
        }
        Ok(())
    }

    fn follow_how(&mut self, tracee: Tracee, arguments: &[u64; 6]) -> io::Result<()> {
        let how = tracee.bytes(arguments[2], size_of::<libc::open_how>())?;
        let [flags, _mode, resolve] = [0, 1, 2].map(|index| u64::from_ne_bytes(how.as_chunks().0[index]));
        let path = tracee.path_at(arguments[1])?;
        let directory = arguments[0] as i32;
        let way = if resolve & libc::RESOLVE_IN_ROOT == 0 {
            self.way(tracee, directory, &path)?
        } else {
            let root = place_of(tracee, directory)?;
            Way { path: [&root[..], &path].join(&b'/'), root }
        };
        self.follow(tracee, &way, flags as i32 & libc::O_NOFOLLOW == 0);
        Ok(())
    }

    fn follow_socket_call(&mut self, tracee: Tracee, arguments: &[u64; 6]) -> io::Result<()> {
        let Some(&(_, place)) = SOCKET_CALLS.iter().find(|(call, _)| *call == arguments[0]) else { return Ok(()) };
        let words = tracee.bytes(arguments[1], (place + 2) * size_of::<u32>())?;
        let [address, length] = [place, place + 1].map(|index| u32::from_ne_bytes(words.as_chunks().0[index]));
        self.follow_address(tracee, address.into(), length.into())
    }

    fn follow_address(&mut self, tracee: Tracee, address: u64, length: u64) -> io::Result<()> {
        let address = tracee.bytes(address, (length as u32 as usize).min(size_of::<libc::sockaddr_un>()))?;
        let family = (libc::AF_UNIX as libc::sa_family_t).to_ne_bytes();
        let path = address.strip_prefix(&family).and_then(|rest| rest.split(|&byte| byte == 0).next());
        if let Some(path) = path.filter(|path| !path.is_empty()) {
            self.follow_plain(tracee, path)?;
        }
        Ok(())
    }

    fn follow_scripts(&mut self, tracee: Tracee, mut program: Option<Vec<u8>>) -> io::Result<()> {
        for _ in 0..MOST_INTERPRETERS {
            let file = program.and_then(|path| self.open_regular(&path));
            let Some(next) = file.as_ref().and_then(interpreter::of_a_script) else { break };
            program = self.follow_plain(tracee, &next)?;
        }
        Ok(())
    }

    fn follow_program(&mut self, tracee: Tracee) -> io::Result<()> {
        let way = Way { path: tracee.place("exe")?, root: Vec::new() };
        self.follow(tracee, &way, false);
        if let Some(loader) = interpreter::of_an_elf(&File::open(tracee.in_proc("exe"))?) {
            self.follow_plain(tracee, &loader)?;
        }
        Ok(())
    }

    fn follow_plain(&mut self, tracee: Tracee, path: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let way = self.way(tracee, libc::AT_FDCWD, path)?;
        Ok(self.follow(tracee, &way, true))
    }

    fn way(&self, tracee: Tracee, directory: i32, path: &[u8]) -> io::Result<Way> {
        let root = if self.has_changed_root { tracee.place("root")? } else { Vec::new() };
        let start = if path.starts_with(b"/") { root.clone() } else { place_of(tracee, directory)? };
        // An empty path stands for the descriptor's own file.
        let path = if path.is_empty() { start } else { [&start[..], path].join(&b'/') };
        Ok(Way { path, root })
    }

    fn follow(&mut self, tracee: Tracee, way: &Way, follows_the_last: bool) -> Option<Vec<u8>> {
        walk(&way.path, &way.root, follows_the_last, |name| {
            let found = self.look(tracee, name)?;
            self.note(name, Reach::Name);
            Some(found)
        })
    }

    /// The path is from the top and passes through no symlink, so the tracee's own root no longer matters.
    fn note(&mut self, path: &[u8], reach: Reach) {
        let top = Place::default();
        if let Ok(touches) = &mut self.trace
            && let Err(lost) = touches.add(Touch { root: top, start: top, path, reach })
        {
            self.trace = Err(lost);
        }
    }

    fn look(&self, tracee: Tracee, name: &[u8]) -> Option<Found> {
        let top = self.top.as_ref()?;
        let own = OWN_DIRECTORIES.iter().find_map(|directory| name.strip_prefix(*directory));
        let place = match own {
            Some(rest) => [&tracee.in_proc(".").into_os_string().into_vec()[..], rest].concat(),
            None => [b".", name].concat(),
        };
        let status = fstatat(top, &place[..], AtFlags::AT_SYMLINK_NOFOLLOW).ok()?;
        Some(match status.st_mode & libc::S_IFMT {
            libc::S_IFDIR => Found::Directory,
            libc::S_IFLNK => Found::Symlink(readlinkat(top, &place[..]).ok()?.into_vec()),
            _ => Found::Other,
        })
    }

    /// Merely opening a device or a FIFO can act on it, so this looks first.
    fn open_regular(&self, path: &[u8]) -> Option<File> {
        let place = openat(self.top.as_ref()?, &[b".", path].concat()[..], ONLY_THE_PLACE, Mode::empty());
        let place = File::from(place.ok()?);
        let is_regular = place.metadata().ok()?.is_file();
        is_regular.then(|| File::open(format!("/proc/self/fd/{}", place.as_raw_fd())).ok())?
    }
}

fn place_of(tracee: Tracee, directory: i32) -> io::Result<Vec<u8>> {
    if directory == libc::AT_FDCWD { tracee.place("cwd") } else { tracee.place(&format!("fd/{directory}")) }
}
