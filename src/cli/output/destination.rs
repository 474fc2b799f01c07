//! The file behind `-o`: checked before a run, replaced whole after it.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::geteuid;
use tempfile::NamedTempFile;

use crate::cli::signals::Signals;

pub(super) enum Destination {
    Stdout,
    /// A device, a pipe or an inherited descriptor, which must not be replaced.
    Stream(File),
    /// A regular file, with symlinks resolved. It need not exist.
    File(PathBuf),
}

impl Destination {
    /// Finds out whether `path` can be written, and leaves it as it is.
    pub(super) fn check(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") || fs::metadata(path).is_ok_and(|file| is_stdout(&file)) {
            return Ok(Self::Stdout);
        }
        let target = follow_links(path)?;
        match fs::metadata(&target) {
            Ok(file) if names_descriptor(&target) || !file.is_file() => {
                return Ok(Self::Stream(File::options().append(true).open(&target)?));
            }
            Ok(_) => {
                open_in_place(&target)?;
                try_draft(&target).or_else(|error| if forbids_replacing(&error) { Ok(()) } else { Err(error) })?;
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Err(_) if names_directory(&target) => return Err(ErrorKind::IsADirectory.into()),
            Err(_) => try_draft(&target)?,
        }
        Ok(Self::File(target))
    }

    /// Writes `text`. A reader that has gone away, as `head` does, is no error.
    pub(super) fn write(&self, text: &str, signals: &Signals) -> io::Result<()> {
        let bytes = text.as_bytes();
        let written = match self {
            Self::Stdout => signals.write_all(io::stdout(), bytes),
            Self::Stream(file) => signals.write_all(file, bytes),
            Self::File(path) => match replace(path, bytes) {
                Err(error) if forbids_replacing(&error) => overwrite(path, bytes),
                replaced => replaced,
            },
        };
        match written {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }
}

/// Where `path` leads, whether or not a file is there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    const WORLD_WRITABLE: u32 = 0o002;
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        let link = match fs::symlink_metadata(&target) {
            Ok(link) if link.is_symlink() && !names_descriptor(&target) => link,
            _ => return Ok(target),
        };
        // A link planted in /tmp must not steer root's report onto another file.
        let directory = fs::metadata(directory_of(&target))?;
        let is_shared = directory.mode() & WORLD_WRITABLE != 0;
        let is_a_strangers = link.uid() != geteuid().as_raw() && link.uid() != directory.uid();
        if is_shared && is_a_strangers {
            return Err(io::Error::other("it is another user's symlink in a shared directory"));
        }
        target = directory_of(&target).join(fs::read_link(&target)?);
    }
    Err(Errno::ELOOP.into())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = draft_beside(path)?;
    let mut file = draft.as_file();
    if let Some(old) = fs::symlink_metadata(path).ok().filter(Metadata::is_file) {
        // Only root can give a file away. Anyone else becomes its owner, as with an editor.
        let _ = fchown(file, Some(old.uid()), Some(old.gid()));
        file.set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
    }
    file.write_all(bytes)?;
    file.sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// The file is a mount point, as `docker run -v` makes it, or its directory does not let this user replace it.
fn forbids_replacing(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), ResourceBusy | CrossesDevices | PermissionDenied | ReadOnlyFilesystem)
}

/// Writes into the file itself. The part past its old end goes first, so that a full disk leaves the old text whole.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = open_in_place(path)?;
    let old_length = file.metadata()?.len();
    let (head, tail) = bytes.split_at(old_length.min(bytes.len() as u64) as usize);
    if let Err(error) = file.write_all_at(tail, old_length) {
        file.set_len(old_length)?;
        return Err(error);
    }
    file.write_all_at(head, 0)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

fn open_in_place(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// One byte is enough to find a disk that is already full.
fn try_draft(path: &Path) -> io::Result<()> {
    draft_beside(path)?.as_file().write_all(b"\n")
}

/// An empty file that is removed when dropped. The umask narrows its mode, as for any new file.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    // `make_in` keeps the draft's random name out of error messages.
    tempfile::Builder::new().prefix(".isoprof-").make_in(directory_of(path), |draft| File::create_new(draft))
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn names_directory(path: &Path) -> bool {
    let spelling = path.as_os_str().as_encoded_bytes();
    spelling.ends_with(b"/") || spelling.ends_with(b"/.")
}

fn names_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc")
}

fn is_stdout(file: &Metadata) -> bool {
    let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    stdout.is_ok_and(|stdout| (stdout.dev(), stdout.ino()) == (file.dev(), file.ino()))
}
