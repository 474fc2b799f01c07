//! The file behind `-o`: checked before a run, replaced whole after it.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::geteuid;
use tempfile::NamedTempFile;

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
        let existing = match File::options().append(true).open(&target) {
            Ok(file) => Some(file),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };

        match existing {
            Some(file) if names_descriptor(&target) || !file.metadata()?.is_file() => Ok(Self::Stream(file)),
            None if target.as_os_str().as_encoded_bytes().ends_with(b"/") => Err(ErrorKind::IsADirectory.into()),
            _ => draft_beside(&target).map(|_| Self::File(target)),
        }
    }

    /// Writes `text`. A reader that has gone away, as `head` does, is no error.
    pub(super) fn write(&self, text: &str) -> io::Result<()> {
        let written = match self {
            Self::Stdout => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
            Self::Stream(file) => (&mut &*file).write_all(text.as_bytes()),
            Self::File(path) => replace(path, text),
        };
        written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }
}

/// Where `path` leads, whether or not a file is there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    const WORLD_WRITABLE: u32 = 0o002;
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        let link = fs::symlink_metadata(&target).ok().filter(|link| link.is_symlink() && !names_descriptor(&target));
        let Some(link) = link else { return Ok(target) };
        // A link planted in /tmp must not steer root's report onto another file.
        let directory = fs::metadata(directory_of(&target))?;
        if directory.mode() & WORLD_WRITABLE != 0 && ![geteuid().as_raw(), directory.uid()].contains(&link.uid()) {
            return Err(io::Error::other("it is another user's symlink in a shared directory"));
        }
        target = directory_of(&target).join(fs::read_link(&target)?);
    }
    Err(Errno::ELOOP.into())
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let draft = draft_beside(path)?;
    let mut file = draft.as_file();
    if let Some(old) = fs::symlink_metadata(path).ok().filter(Metadata::is_file) {
        // Only root can give a file away. Anyone else becomes its owner, as with an editor.
        let _ = fchown(file, Some(old.uid()), Some(old.gid()));
        file.set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
    }
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// An empty file that is removed when dropped. The umask narrows its mode, as for any new file.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    // `make_in` keeps the draft's random name out of error messages.
    tempfile::Builder::new().prefix(".isoprof-").make_in(directory_of(path), |draft| File::create_new(draft))
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn names_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc")
}

fn is_stdout(file: &Metadata) -> bool {
    let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    stdout.is_ok_and(|stdout| (stdout.dev(), stdout.ino()) == (file.dev(), file.ino()))
}
