//! Reads a zip archive from its start. Its index comes last, and waiting for that would mean holding all of it.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use flate2::{Decompress, FlushDecompress, Status};

use crate::weigh::io::limits;

const ENTRY: [u8; 4] = *b"PK\x03\x04";
const INDEX: [u8; 4] = *b"PK\x01\x02";
const END: [u8; 4] = *b"PK\x05\x06";
const DESCRIPTOR: [u8; 4] = *b"PK\x07\x08";
const STORED: u64 = 0;
const DEFLATED: u64 = 8;
const ENCRYPTED: u64 = 1;
const SIZES_FOLLOW: u64 = 8;
const ZIP64_FIELD: u64 = 1;
/// An archive that runs by itself begins with a script.
const LONGEST_PREAMBLE: usize = 64 << 10;

/// What is left of the bytes that an archive, with those in it, may inflate to.
pub(super) struct Fuel(Cell<u64>);

impl Fuel {
    pub(super) fn for_archive(size: u64) -> Self {
        Self(Cell::new(size.saturating_mul(limits::JAR_INFLATION.max)))
    }

    fn burn(&self, bytes: u64) -> io::Result<()> {
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(|| io::Error::other(limits::JAR_INFLATION))
    }
}

struct Header {
    name: Vec<u8>,
    method: u64,
    is_encrypted: bool,
    /// `None` if it follows the data.
    stored_bytes: Option<u64>,
    is_zip64: bool,
}

pub(super) struct Zip<'a> {
    stream: &'a mut dyn BufRead,
    fuel: &'a Fuel,
    inflater: Decompress,
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl<'a> Zip<'a> {
    pub(super) fn new(stream: &'a mut dyn BufRead, fuel: &'a Fuel) -> Self {
        Self { stream, fuel, inflater: Decompress::new(false) }
    }

    /// Offers each entry's name and data to `read`, and then gives `keep` the answer with the entry's stored size.
    pub(super) fn walk<T>(
        mut self,
        mut read: impl FnMut(&[u8], &mut dyn Read) -> io::Result<Option<T>>,
        mut keep: impl FnMut(T, u64) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut signature = self.first_signature()?;
        while signature == ENTRY {
            let header = self.header()?;
            let (answer, stored_bytes) = self.entry(&header, &mut read)?;
            if let Some(answer) = answer {
                keep(answer, stored_bytes)?;
            }
            signature = self.bytes()?;
        }
        if matches!(signature, INDEX | END) { Ok(()) } else { Err(io::Error::other("the archive is damaged")) }
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.stream.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("it is cut short, or is not a zip archive"),
            _ => error,
        })
    }

    fn first_signature(&mut self) -> io::Result<[u8; 4]> {
        let mut seen = self.bytes()?;
        for _ in 0..LONGEST_PREAMBLE {
            if matches!(seen, ENTRY | END) {
                return Ok(seen);
            }
            let [next] = self.bytes()?;
            seen = [seen[1], seen[2], seen[3], next];
        }
        Err(io::Error::other("it is not a zip archive"))
    }

    fn header(&mut self) -> io::Result<Header> {
        let fixed: [u8; 26] = self.bytes()?;
        let flags = number(&fixed[2..4]);
        let mut name = vec![0; number(&fixed[22..24]) as usize];
        let mut extra = vec![0; number(&fixed[24..26]) as usize];
        self.fill(&mut name)?;
        self.fill(&mut extra)?;
        let zip64 = zip64_field(&extra);
        let stated = match (number(&fixed[14..18]), zip64.and_then(|field| field.get(8..16))) {
            (0xffff_ffff, Some(wide)) => number(wide),
            (narrow, _) => narrow,
        };
        Ok(Header {
            name,
            method: number(&fixed[4..6]),
            is_encrypted: flags & ENCRYPTED != 0,
            stored_bytes: (flags & SIZES_FOLLOW == 0).then_some(stated),
            is_zip64: zip64.is_some(),
        })
    }

    fn entry<T>(
        &mut self,
        header: &Header,
        read: &mut impl FnMut(&[u8], &mut dyn Read) -> io::Result<Option<T>>,
    ) -> io::Result<(Option<T>, u64)> {
        if header.is_encrypted || !matches!(header.method, STORED | DEFLATED) {
            return Err(io::Error::other("an entry is encrypted, or compressed in a way that Java does not read"));
        }
        let length = match header.stored_bytes {
            Some(length) => length,
            None if header.method == DEFLATED => u64::MAX,
            None if header.name.ends_with(b"/") => 0,
            None => return Err(io::Error::other("an entry that is not compressed does not state its size")),
        };
        let mut stored = Read::take(&mut *self.stream, length);
        let answer = if header.method == STORED {
            read(&header.name, &mut stored)?
        } else {
            let inflater = &mut self.inflater;
            let mut data = Inflating { stored: &mut stored, inflater, fuel: self.fuel, begun: false, ended: false };
            let answer = read(&header.name, &mut data)?;
            if header.stored_bytes.is_none() {
                io::copy(&mut data, &mut io::sink())?;
            }
            answer
        };
        if header.stored_bytes.is_some() {
            io::copy(&mut stored, &mut io::sink())?;
        }
        let stored_bytes = length - stored.limit();
        if header.stored_bytes.is_none() {
            self.skip_descriptor(header.is_zip64)?;
        }
        Ok((answer, stored_bytes))
    }

    /// A checksum and two sizes, which may have a signature before them.
    fn skip_descriptor(&mut self, is_zip64: bool) -> io::Result<()> {
        if self.bytes()? == DESCRIPTOR {
            self.bytes::<4>()?;
        }
        self.fill(&mut [0; 16][..if is_zip64 { 16 } else { 8 }])
    }
}

fn zip64_field(mut extra: &[u8]) -> Option<&[u8]> {
    loop {
        let (head, rest) = extra.split_at_checked(4)?;
        let (field, rest) = rest.split_at_checked(number(&head[2..]) as usize)?;
        if number(&head[..2]) == ZIP64_FIELD {
            return Some(field);
        }
        extra = rest;
    }
}

/// One entry's data. All entries share one inflater, since making one costs more than most entries do.
struct Inflating<'a, R> {
    stored: R,
    inflater: &'a mut Decompress,
    fuel: &'a Fuel,
    begun: bool,
    ended: bool,
}

impl<R: BufRead> Read for Inflating<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !std::mem::replace(&mut self.begun, true) {
            self.inflater.reset(false);
        }
        while !self.ended && !buffer.is_empty() {
            let (taken_before, given_before) = (self.inflater.total_in(), self.inflater.total_out());
            let status = self.inflater.decompress(self.stored.fill_buf()?, buffer, FlushDecompress::None)?;
            let taken = self.inflater.total_in() - taken_before;
            let given = self.inflater.total_out() - given_before;
            self.stored.consume(taken as usize);
            self.fuel.burn(given)?;
            self.ended = status == Status::StreamEnd;
            if given > 0 {
                return Ok(given as usize);
            }
            if taken == 0 && !self.ended {
                return Err(io::Error::other("an entry is cut short"));
            }
        }
        Ok(0)
    }
}
