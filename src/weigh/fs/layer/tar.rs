//! Walks a tar stream as Go's `archive/tar` does, and so as container runtimes do. The `tar` crate's
//! own walk stops at things that they accept: a last file with no padding, a link or directory with
//! a size, a blank number, a signed checksum, a newline in an extended header.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Take};

use tar::{EntryType, Header};

use super::capabilities::Capabilities;
use crate::weigh::io::limits;

pub(super) const BLOCK: u64 = 512;
const CHECKSUM_FIELD: std::ops::Range<usize> = 148..156;
/// The byte of a sparse map's block that says whether another follows.
pub(super) const MORE_SPARSE_BLOCKS: usize = 504;

/// A stream that can pass over bytes without copying them.
pub(crate) trait Skip: Read {
    /// Returns how many of the `count` bytes there were.
    fn skip(&mut self, count: u64) -> io::Result<u64>;
}

impl<R: Read> Skip for BufReader<R> {
    fn skip(&mut self, count: u64) -> io::Result<u64> {
        let mut left = count;
        while left > 0 {
            let step = left.min(self.fill_buf()?.len() as u64);
            if step == 0 {
                break;
            }
            self.consume(step as usize);
            left -= step;
        }
        Ok(count - left)
    }
}

impl<S: Skip> Skip for &mut S {
    fn skip(&mut self, count: u64) -> io::Result<u64> {
        (**self).skip(count)
    }
}

impl Skip for &File {
    fn skip(&mut self, count: u64) -> io::Result<u64> {
        let step = count.min(self.metadata()?.len().saturating_sub(self.stream_position()?));
        self.seek_relative(step as i64)?;
        Ok(step)
    }
}

pub(crate) struct Member {
    pub path: Vec<u8>,
    pub link: Vec<u8>,
    pub kind: EntryType,
    pub mode: u32,
    pub capabilities: Capabilities,
    /// The bytes of data that follow the header.
    pub stored: u64,
    /// The size once unpacked, if it is a sparse file, whose data are not its contents.
    pub sparse_size: Option<u64>,
    /// The bytes that its headers took.
    pub header_bytes: u64,
    pub(super) header: Header,
    /// The records of its extended header.
    pax: Vec<u8>,
    /// The blocks that continue an old GNU sparse map.
    pub(super) sparse_blocks: Vec<Header>,
}

impl Member {
    /// The keys and values of its extended header, which the walk has found to be well formed.
    pub(super) fn pax_records(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut records = &self.pax[..];
        std::iter::from_fn(move || next_pax_record(&mut records))
    }
}

/// What the headers before a member say of it.
#[derive(Default)]
struct Extensions {
    pax: Vec<u8>,
    long_name: Vec<u8>,
    long_link: Vec<u8>,
}

pub(crate) struct Walk<R> {
    /// Limited to what is left of the current member's data.
    stream: Take<R>,
    padding: u64,
}

impl<R: Skip> Walk<R> {
    pub fn new(stream: R) -> Self {
        Self { stream: stream.take(0), padding: 0 }
    }

    /// The current member's data. What is not read is skipped.
    pub fn data(&mut self) -> &mut Take<R> {
        &mut self.stream
    }

    pub fn next_member(&mut self) -> io::Result<Option<Member>> {
        let mut extensions = Extensions::default();
        let mut header_bytes = 0;
        while let Some(header) = self.next_header()? {
            let size = number(&header.as_old().size)?;
            header_bytes += BLOCK;
            let slot = match header.entry_type() {
                EntryType::XHeader => &mut extensions.pax,
                EntryType::GNULongName => &mut extensions.long_name,
                EntryType::GNULongLink => &mut extensions.long_link,
                EntryType::XGlobalHeader => &mut Vec::new(),
                _ => return self.member(&header, size, extensions, header_bytes).map(Some),
            };
            header_bytes = header_bytes.saturating_add(size);
            limits::TAR_METADATA.check(header_bytes)?;
            self.begin_data(size);
            slot.clear();
            self.stream.read_to_end(slot)?;
        }
        Ok(None)
    }

    fn member(&mut self, header: &Header, size: u64, extensions: Extensions, header_bytes: u64) -> io::Result<Member> {
        let long = |name: &[u8]| Some(until_nul(name).to_vec()).filter(|name| !name.is_empty());
        let mut member = Member {
            path: header.path_bytes().into_owned(),
            link: header.link_name_bytes().unwrap_or_default().into_owned(),
            kind: header.entry_type(),
            mode: number(&header.as_old().mode)? as u32 & 0o7777,
            capabilities: Capabilities::default(),
            stored: size,
            sparse_size: None,
            header_bytes,
            header: header.clone(),
            pax: Vec::new(),
            sparse_blocks: Vec::new(),
        };
        let mut sparse_name = None;
        let mut records = &extensions.pax[..];
        while !records.is_empty() {
            let (key, value) = next_pax_record(&mut records).ok_or_else(|| invalid("a damaged extended header"))?;
            let as_size = || decimal(value).ok_or_else(|| invalid("a size that is not a number"));
            match key {
                _ if value.is_empty() => {}
                b"path" => member.path = value.to_vec(),
                b"linkpath" => member.link = value.to_vec(),
                b"size" => member.stored = as_size()?,
                b"SCHILY.xattr.security.capability" if Capabilities::apply_to(member.mode) => {
                    member.capabilities = Capabilities::parse(value);
                }
                b"GNU.sparse.name" => sparse_name = Some(value.to_vec()),
                b"GNU.sparse.size" | b"GNU.sparse.realsize" => member.sparse_size = Some(as_size()?),
                _ => {}
            }
        }
        member.path = sparse_name.or_else(|| long(&extensions.long_name)).unwrap_or(member.path);
        member.link = long(&extensions.long_link).unwrap_or(member.link);
        member.pax = extensions.pax;
        limits::PATH.check(member.path.len().max(member.link.len()) as u64)?;

        if header.as_old().linkflag == [0] && member.path.ends_with(b"/") {
            member.kind = EntryType::Directory;
        }
        use EntryType::{Block, Char, Directory, Fifo, GNUSparse, Link, Symlink};
        match (member.kind, header.as_gnu()) {
            (Link | Symlink | Char | Block | Directory | Fifo, _) => member.stored = 0,
            (GNUSparse, Some(gnu)) => {
                member.sparse_size = Some(number(&gnu.realsize)?);
                let mut more = gnu.isextended != [0];
                while more {
                    member.header_bytes += BLOCK;
                    limits::TAR_METADATA.check(member.header_bytes)?;
                    let block = self.block()?.ok_or_else(cut_short)?;
                    more = block.as_bytes()[MORE_SPARSE_BLOCKS] != 0;
                    member.sparse_blocks.push(block);
                }
            }
            _ => {}
        }
        self.begin_data(member.stored);
        Ok(member)
    }

    fn begin_data(&mut self, size: u64) {
        self.stream.set_limit(size);
        self.padding = size.wrapping_neg() % BLOCK;
    }

    fn next_header(&mut self) -> io::Result<Option<Header>> {
        let unread = self.stream.limit();
        if self.stream.get_mut().skip(unread)? < unread {
            return Err(cut_short());
        }
        self.stream.get_mut().skip(self.padding)?;
        self.begin_data(0);
        let is_blank = |header: &Header| header.as_bytes().iter().all(|&byte| byte == 0);
        let Some(header) = self.block()? else { return Ok(None) };
        if is_blank(&header) {
            return match self.block()? {
                Some(next) if !is_blank(&next) => Err(invalid("a blank block in the middle")),
                _ => Ok(None),
            };
        }
        if !checksum_holds(header.as_bytes()) {
            return Err(invalid("a header with a wrong checksum"));
        }
        Ok(Some(header))
    }

    fn block(&mut self) -> io::Result<Option<Header>> {
        let mut header = Header::new_old();
        let (first, rest) = header.as_mut_bytes().split_at_mut(1);
        if self.stream.get_mut().read(first)? == 0 {
            return Ok(None);
        }
        self.stream.get_mut().read_exact(rest).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => cut_short(),
            _ => error,
        })?;
        Ok(Some(header))
    }
}

/// Whether these first bytes of a stream are a tar header.
pub(crate) fn is_header(head: &[u8]) -> bool {
    head.first_chunk().is_some_and(checksum_holds)
}

/// The sum counts the checksum's own field as spaces. Some old writers took the bytes for signed.
fn checksum_holds(block: &[u8; BLOCK as usize]) -> bool {
    let field = &block[CHECKSUM_FIELD];
    let Ok(stated) = number(field) else { return false };
    let total = |value: fn(&u8) -> i32| {
        let of_block: i32 = block.iter().map(value).sum();
        let of_field: i32 = field.iter().map(value).sum();
        (of_block - of_field + 8 * i32::from(b' ')) as u64
    };
    stated == total(|&byte| byte.into()) || stated == total(|&byte| (byte as i8).into())
}

/// A header's number: octal amid spaces and NULs, or big-endian binary after a set top bit.
pub(super) fn number(field: &[u8]) -> io::Result<u64> {
    let value = match field {
        [first @ 0x80..0xc0, rest @ ..] => binary(first & 0x3f, rest),
        _ => octal(field),
    };
    value.ok_or_else(|| invalid("a header with a damaged number"))
}

fn binary(first: u8, rest: &[u8]) -> Option<u64> {
    let mut value = u64::from(first);
    for &byte in rest {
        value = value.checked_mul(256)? + u64::from(byte);
    }
    Some(value)
}

fn octal(field: &[u8]) -> Option<u64> {
    let start = field.iter().position(|byte| !b" \0".contains(byte)).unwrap_or(field.len());
    let mut value = 0_u64;
    for &byte in until_nul(&field[start..]).trim_ascii_end() {
        let digit = char::from(byte).to_digit(8)?;
        value = value.checked_mul(8)? + u64::from(digit);
    }
    Some(value)
}

/// Takes one `LENGTH KEY=VALUE\n` off the front.
fn next_pax_record<'a>(records: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let space = memchr::memchr(b' ', records)?;
    let length = usize::try_from(decimal(&records[..space])?).ok()?;
    let (record, rest) = records.split_at_checked(length)?;
    *records = rest;
    let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = memchr::memchr(b'=', pair)?;
    Some((&pair[..equals], &pair[equals + 1..]))
}

pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

pub(super) fn invalid(fault: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("not a valid tar archive: it has {fault}"))
}

pub(crate) fn cut_short() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the tar archive is cut short")
}
