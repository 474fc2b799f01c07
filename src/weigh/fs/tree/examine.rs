//! What a file declares, and its fingerprint: taken from the stream for an image, and on demand for a directory.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use super::nodes::{FileId, NodeId, Tree};
use crate::record::Ecosystem;
use crate::weigh::fs::declared::{self, Declared, Lookout, Role};
use crate::weigh::fs::fingerprint::{Fingerprint, Fingerprinter};
use crate::weigh::io::confined::Confined;
use crate::weigh::io::interruptible::Stoppable;

const ANY_EXECUTE_BIT: u32 = 0o111;
const READ_BUFFER: usize = 128 << 10;

impl<'a> Tree<'a> {
    /// Its files are read only when they are asked for.
    pub(crate) fn is_on_disk(&self) -> bool {
        self.disk.is_some()
    }

    pub(crate) fn declared(&self, id: NodeId) -> Option<Cow<'a, Declared>> {
        let file = self.file_id(id)?;
        let Some(disk) = self.disk else { return self.declared_in_stream(id, file) };
        let outcome = self.read_declared(disk, id, file);
        outcome.unwrap_or_else(|error| Some(Declared::unread(&error))).map(Cow::Owned)
    }

    /// A file was read as its first name called for, and a hard link may call for something else.
    fn declared_in_stream(&self, id: NodeId, file: FileId) -> Option<Cow<'a, Declared>> {
        let source = &self.files[file.0 as usize];
        let declared = source.file.declared.as_deref();
        let Some(link) = self.node(id).link else { return declared.map(Cow::Borrowed) };
        match (link.role, declared) {
            (None, Some(Declared::Contents { .. })) => declared.map(Cow::Borrowed),
            (Some(Role::NpmManifest), Some(Declared::InStore(named))) => {
                Some(Cow::Owned(Declared::Package(Ecosystem::Npm, named.clone())))
            }
            (role, _) if role == Role::of(source.path) => declared.map(Cow::Borrowed),
            (None | Some(Role::OsRelease), _) => None,
            (Some(_), _) => {
                let reason = "it is a hard link to a file that went by under another name";
                Some(Cow::Owned(Declared::Unread(reason.to_owned())))
            }
        }
    }

    fn read_declared(&self, disk: &Confined, id: NodeId, file: FileId) -> io::Result<Option<Declared>> {
        let (size, path) = (self.file(file).size.0, self.path(id));
        if let Some(role) = Role::of(&path) {
            let stream = Stoppable { stream: disk.open_file(&path)?, watch: self.watch };
            return Ok(declared::read(role, self.name(id), size, BufReader::new(stream)));
        }
        let is_library = memchr::memmem::find(self.name(id), b".so").is_some();
        if self.file(file).mode & ANY_EXECUTE_BIT == 0 && !is_library {
            return Ok(None);
        }
        let mut program = disk.open_file(&path)?;
        let mut head = Vec::new();
        (&program).take(Lookout::HEAD_BYTES).read_to_end(&mut head)?;
        let Some(mut lookout) = Lookout::for_program(&head, size) else { return Ok(None) };
        program.seek(SeekFrom::Start(lookout.skip_code()))?;
        self.read_through(program, |bytes| lookout.see(bytes))?;
        Ok(lookout.finish())
    }

    pub(crate) fn fingerprint(&self, id: NodeId, file: FileId) -> io::Result<Option<Fingerprint>> {
        let Some(disk) = self.disk else { return Ok(self.file(file).fingerprint) };
        let mut fingerprinter = Fingerprinter::default();
        self.read_through(disk.open_file(&self.path(id))?, |bytes| fingerprinter.see(bytes))?;
        Ok(Some(fingerprinter.finish()))
    }

    fn read_through(&self, file: impl Read, mut see: impl FnMut(&[u8])) -> io::Result<()> {
        let mut reader = BufReader::with_capacity(READ_BUFFER, Stoppable { stream: file, watch: self.watch });
        while let bytes @ [_, ..] = reader.fill_buf()? {
            see(bytes);
            let count = bytes.len();
            reader.consume(count);
        }
        Ok(())
    }
}
