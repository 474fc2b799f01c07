//! The parts of an ELF file that a loader reads: its interpreter, libraries and search paths.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::excerpts::Excerpts;

pub(crate) const MAGIC: &[u8] = b"\x7fELF";

const HEADER_BYTES: usize = 64;
/// The kernel loads no larger table of segments, and no linker writes a larger dynamic section.
const TABLE_BYTES: u64 = 64 << 10;
const ET_EXEC: u64 = 2;
const ET_DYN: u64 = 3;
const PT_LOAD: u64 = 1;
const PT_DYNAMIC: u64 = 2;
const PT_INTERP: u64 = 3;
const PF_W: u64 = 2;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_SONAME: u64 = 14;
const DT_RPATH: u64 = 15;
const DT_RUNPATH: u64 = 29;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Elf {
    pub machine: Machine,
    pub interpreter: Option<String>,
    pub libraries: Vec<String>,
    pub soname: Option<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// Some of the above could not be read.
    pub incomplete: bool,
}

/// A loader passes over a library that differs from the program in any of these.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Machine {
    /// `e_machine`.
    pub number: u16,
    pub wide: bool,
    pub big_endian: bool,
}

struct Segment {
    kind: u64,
    is_writable: bool,
    offset: u64,
    address: u64,
    size: u64,
}

impl Machine {
    /// The unsigned number of `width` bytes at `offset`.
    pub(crate) fn field(self, bytes: &[u8], offset: usize, width: usize) -> Option<u64> {
        let field = bytes.get(offset..)?.get(..width)?.iter();
        let append = |value: u64, &byte| value << 8 | u64::from(byte);
        Some(if self.big_endian { field.fold(0, append) } else { field.rev().fold(0, append) })
    }

    fn word_bytes(self) -> usize {
        if self.wide { 8 } else { 4 }
    }

    fn word(self, bytes: &[u8], index: usize) -> Option<u64> {
        self.field(bytes, index * self.word_bytes(), self.word_bytes())
    }

    /// Each tag of a dynamic section with its value, up to the one that ends it.
    fn tags(self, dynamic: &[u8]) -> Vec<(u64, u64)> {
        let entries = dynamic.chunks(2 * self.word_bytes());
        let tags = entries.filter_map(|entry| self.word(entry, 0).zip(self.word(entry, 1)));
        tags.take_while(|&(tag, _)| tag != 0).collect()
    }

    fn segment(self, header: &[u8]) -> Option<Segment> {
        let word = |index| self.word(header, index);
        let flags = self.field(header, if self.wide { 4 } else { 24 }, 4)?;
        let is_writable = flags & PF_W != 0;
        Some(Segment {
            kind: self.field(header, 0, 4)?,
            is_writable,
            offset: word(1)?,
            address: word(2)?,
            size: word(4)?,
        })
    }
}

/// Where in the file an address of the loaded program lies.
fn file_offset(segments: &[Segment], address: u64) -> Option<u64> {
    let mut loaded = segments.iter().filter(|segment| segment.kind == PT_LOAD);
    loaded.find_map(|segment| {
        let within = address.checked_sub(segment.address).filter(|&within| within < segment.size)?;
        segment.offset.checked_add(within)
    })
}

/// The machine, and the offset, entry size and length of the table of segments.
fn parse_header(header: &[u8]) -> Option<(Machine, u64, u64, u64)> {
    let mut machine = Machine { number: 0, wide: *header.get(4)? == 2, big_endian: *header.get(5)? == 2 };
    machine.number = machine.field(header, 18, 2)? as u16;
    let word = machine.word_bytes();
    let offset = machine.field(header, 24 + word, word)?;
    let entry_bytes = machine.field(header, 30 + 3 * word, 2)?;
    let table_bytes = entry_bytes * machine.field(header, 32 + 3 * word, 2)?;
    let loadable =
        matches!(machine.field(header, 16, 2)?, ET_EXEC | ET_DYN) && (1..=TABLE_BYTES).contains(&table_bytes);
    loadable.then_some((machine, offset, entry_bytes, table_bytes))
}

/// Where in a program's file its parts lie.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The start of its first writable segment, or else `loaded_until`.
    pub data_from: u64,
    /// The end of its last segment.
    pub loaded_until: u64,
}

impl Extent {
    /// `None` unless `head` holds the table of segments.
    pub(crate) fn of(head: &[u8]) -> Option<Self> {
        let (machine, offset, entry_bytes, table_bytes) = parse_header(head).filter(|_| head.starts_with(MAGIC))?;
        let table = head.get(usize::try_from(offset).ok()?..)?.get(..table_bytes as usize)?;
        let segments = table.chunks(entry_bytes as usize).filter_map(|entry| machine.segment(entry));
        let loaded: Vec<_> = segments.filter(|segment| segment.kind == PT_LOAD && segment.size > 0).collect();
        let loaded_until = loaded.iter().map(|segment| segment.offset.saturating_add(segment.size)).max()?;
        let data_from = loaded.iter().filter(|segment| segment.is_writable).map(|segment| segment.offset).min();
        Some(Self { data_from: data_from.unwrap_or(loaded_until), loaded_until })
    }
}

impl Elf {
    /// `None` for what no loader would take, such as an object file.
    pub(crate) fn read(file: impl Read) -> io::Result<Option<Self>> {
        let mut file = Excerpts::new(file);
        let Some((machine, offset, entry_bytes, table_bytes)) = parse_header(&file.bytes(0, HEADER_BYTES)?) else {
            return Ok(None);
        };
        let table = file.bytes(offset, table_bytes as usize)?;
        let segments: Vec<_> = table.chunks(entry_bytes as usize).filter_map(|entry| machine.segment(entry)).collect();
        let mut elf = Self { machine, incomplete: (table.len() as u64) < table_bytes, ..Self::default() };

        let first = |kind| segments.iter().find(|segment| segment.kind == kind && segment.size > 0);
        let mut wanted: Vec<_> = [PT_INTERP, PT_DYNAMIC].into_iter().filter_map(first).collect();
        wanted.sort_by_key(|segment| segment.offset);
        for segment in wanted {
            if segment.kind == PT_INTERP {
                elf.interpreter = file.text(segment.offset)?;
                elf.incomplete |= elf.interpreter.is_none();
            } else {
                let dynamic = file.bytes(segment.offset, segment.size.min(TABLE_BYTES) as usize)?;
                elf.incomplete |= (dynamic.len() as u64) < segment.size;
                elf.read_names(&mut file, &dynamic, &segments)?;
            }
        }
        Ok(Some(elf))
    }

    fn read_names(&mut self, file: &mut Excerpts<impl Read>, dynamic: &[u8], segments: &[Segment]) -> io::Result<()> {
        let tags = self.machine.tags(dynamic);
        let strings_address = tags.iter().find(|&&(tag, _)| tag == DT_STRTAB).map(|&(_, address)| address);
        let strings = strings_address.and_then(|address| file_offset(segments, address));
        for (tag, within) in tags {
            if ![DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH].contains(&tag) {
                continue;
            }
            let name = match strings.and_then(|strings| strings.checked_add(within)) {
                Some(offset) => file.text(offset)?,
                None => None,
            };
            self.incomplete |= name.is_none();
            match tag {
                DT_NEEDED => self.libraries.extend(name),
                DT_SONAME => self.soname = name,
                DT_RPATH => self.rpath = name,
                _ => self.runpath = name,
            }
        }
        Ok(())
    }
}
