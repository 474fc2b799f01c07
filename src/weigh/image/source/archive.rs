//! A saved image in a tar archive. A plain file is indexed, and its layers are then read in place. A pipe or a
//! compressed file goes by once, so every layer in it is summarised before the manifest says which matter.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use tar::EntryType;

use super::layout;
use super::request::Request;
use super::saved::Members;
use super::store::Contents;
use crate::Watch;
use crate::weigh::analyze;
use crate::weigh::fs::layer::tar::{self as walk, Skip, Walk};
use crate::weigh::fs::layer::{Allowances, Covers, Scan, Scanner, Threads, Wanted};
use crate::weigh::io::decompress::{self, Codec};
use crate::weigh::io::digest::{Digest, SHA256};
use crate::weigh::io::interruptible::{self, Interruptible, Stoppable};
use crate::weigh::io::spool::{self, Slice};
use crate::weigh::io::{input, limits, path};

const HEADER_BYTES: u64 = 512;
const STREAM_BUFFER: usize = 128 << 10;
const UNREADABLE: &str = "cannot read it as a saved image";

pub(super) struct Archive {
    file: File,
    members: HashMap<Vec<u8>, Member>,
    /// The file is a copy that no later run will see.
    is_temporary: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("it is empty")]
pub(super) struct Empty;

enum Member {
    /// `docker save` stores a repeated layer as a link to the first. This is the clean path of the target.
    Link(Vec<u8>),
    File {
        size: u64,
        data: Data,
    },
}

enum Data {
    At(u64),
    Document(Vec<u8>),
    Layer(Scan),
    Skipped,
}

/// Whether the file begins as a tar archive or a compressed stream does. A pipe is taken on trust.
pub(super) fn is_archive(path: &Path) -> bool {
    let head = || input::open_without_waiting(path).and_then(|file| head(&file));
    !path.is_file() || head().is_ok_and(|head| walk::is_header(&head) || Codec::sniff(&head) != Codec::Plain)
}

fn head(file: &File) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    Slice { file, offset: 0 }.take(HEADER_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

impl Archive {
    pub(super) fn open(path: &Path, request: &Request) -> Result<Self> {
        let file = input::open(path, "pipe a saved image in, as in `docker save NAME | isoprof weigh -`")?;
        Self::read(file, request)
    }

    pub(super) fn read(file: File, request: &Request) -> Result<Self> {
        if file.metadata()?.is_file() && walk::is_header(&head(&file)?) {
            return Self::index(file, false, request.watch);
        }
        let input = Interruptible { input: &file, give_up: || request.watch.stop_requested() };
        // A few stored bytes can unpack for a long time, so both ends can be stopped.
        let unpacked = Stoppable { stream: decompress::decompress(input)?, watch: request.watch };
        let mut stream = BufReader::with_capacity(STREAM_BUFFER, unpacked);
        ensure!(!stream.fill_buf()?.is_empty(), Empty);
        if let Some(scratch) = request.scratch {
            return Self::index(spool::whole(stream, scratch).context(UNREADABLE)?, true, request.watch);
        }
        let members = absorb_all(stream, &Allowances::default(), request).context(UNREADABLE)?;
        Ok(Self { members, file, is_temporary: false })
    }

    fn index(file: File, is_temporary: bool, watch: &dyn Watch) -> Result<Self> {
        (&file).rewind()?;
        let locate = |_: &[u8], _, data: &mut io::Take<&File>| Ok(Data::At(data.get_mut().stream_position()?));
        let members = list(&file, &Allowances::default(), watch, locate).context(UNREADABLE)?;
        Ok(Self { members, file, is_temporary })
    }

    fn member(&self, path: &str) -> Result<Option<(u64, &Data)>> {
        let mut member = self.members.get(&path::clean(path.as_bytes()));
        for _ in 0..=limits::LINK_DEPTH.max {
            match member {
                Some(Member::Link(target)) => member = self.members.get(target),
                Some(Member::File { size, data }) => return Ok(Some((*size, data))),
                None => return Ok(None),
            }
        }
        bail!(limits::LINK_DEPTH)
    }
}

fn list<R: Skip>(
    stream: R,
    allowances: &Allowances,
    watch: &dyn Watch,
    mut take: impl FnMut(&[u8], u64, &mut io::Take<R>) -> io::Result<Data>,
) -> io::Result<HashMap<Vec<u8>, Member>> {
    let mut walk = Walk::new(stream);
    let mut members = HashMap::default();
    let mut count = 0;
    while let Some(header) = walk.next_member()? {
        interruptible::check(watch)?;
        count += 1;
        limits::ARCHIVE_MEMBERS.check(count)?;
        allowances.kept.draw((header.path.len() + header.link.len()) as u64)?;
        allowances.stored.draw(header.stored)?;
        let path = path::clean(&header.path);
        let member = match header.kind {
            EntryType::Symlink => Member::Link(path::clean(&path::join(path::split(&path).0, &header.link))),
            EntryType::Link => Member::Link(path::clean(&header.link)),
            EntryType::Regular | EntryType::Continuous => {
                Member::File { size: header.stored, data: take(&path, header.stored, walk.data())? }
            }
            _ => continue,
        };
        members.insert(path, member);
    }
    Ok(members)
}

fn absorb_all(
    mut stream: impl Skip,
    allowances: &Allowances,
    request: &Request,
) -> io::Result<HashMap<Vec<u8>, Member>> {
    let members =
        list(&mut stream, allowances, request.watch, |path, size, data| absorb(path, size, data, allowances, request))?;
    // The writer of a pipe may have padding left to send, and should not be cut off.
    stream.skip(limits::DOCUMENT.max)?;
    Ok(members)
}

/// Keeps what may be needed of a member that will not come by again.
fn absorb(path: &[u8], size: u64, mut data: impl Read, allowances: &Allowances, request: &Request) -> io::Result<Data> {
    let mut head = Vec::new();
    data.by_ref().take(HEADER_BYTES).read_to_end(&mut head)?;
    let text = encoding_rs::UTF_8.decode(&head).0;
    let is_json = text.trim_ascii_start().starts_with(['{', '[']) && !walk::is_header(&head);
    if is_json && size <= limits::DOCUMENT.max {
        allowances.kept.draw(size)?;
        data.read_to_end(&mut head)?;
        return Ok(Data::Document(head));
    }
    if is_json || request.wire_only {
        return Ok(Data::Skipped);
    }
    let path = path::text(path);
    let (algorithm, covers) = match Digest::from_blob_path(&path) {
        Some(digest) => (digest.algorithm(), Covers::Stored),
        None if format!("sha256:{path}").parse::<Digest>().is_ok() => (SHA256, Covers::Stored),
        None => (SHA256, Covers::Unpacked),
    };
    let scanner = Scanner {
        threads: Threads::One,
        allowances,
        wanted: &Wanted::named(analyze::reads_whole),
        watch: request.watch,
    };
    scanner.scan(head.as_slice().chain(data), algorithm, covers).map(Data::Layer)
}

impl Members for Archive {
    fn has(&self, path: &str) -> bool {
        !matches!(self.member(path), Ok(None))
    }

    fn size(&self, path: &str) -> Result<Option<u64>> {
        Ok(self.member(path)?.map(|(size, _)| size))
    }

    fn document(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let Some((size, data)) = self.member(path)? else { return Ok(None) };
        limits::DOCUMENT.check(size)?;
        match data {
            &Data::At(offset) => Ok(Some(limits::DOCUMENT.read_all(Slice { file: &self.file, offset }.take(size))?)),
            Data::Document(bytes) => Ok(Some(bytes.clone())),
            Data::Layer(_) | Data::Skipped => bail!("{path:.200} is damaged: it is not JSON"),
        }
    }

    fn contents(&self, path: &str) -> Result<Option<Contents<'_>>> {
        Ok(match self.member(path)? {
            Some((size, &Data::At(offset))) => {
                Some(Contents::Stream(Box::new(Slice { file: &self.file, offset }.take(size))))
            }
            Some((_, Data::Layer(scan))) => Some(Contents::Scanned(scan)),
            Some(_) => bail!("it is damaged: it is not a tar archive"),
            None => None,
        })
    }

    fn cache_validator(&self, path: &str) -> Option<String> {
        if self.is_temporary {
            return None;
        }
        let (_, Data::At(offset)) = self.member(path).ok()?? else { return None };
        Some(format!("{} {offset}", layout::cache_validator(&self.file)?))
    }
}
