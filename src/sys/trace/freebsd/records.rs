//! The records of a trace file, as `sys/ktrace.h` lays them out.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::mem::offset_of;
use std::path::Path;

use libc::{c_int, c_long, c_short};

const SYSCALL: u16 = 1;
const SYSRET: u16 = 2;
const NAMEI: u16 = 3;
const PROCCTOR: u16 = 10;
const PROCDTOR: u16 = 11;
/// Those that are asked for.
pub const KINDS: [u16; 5] = [SYSCALL, SYSRET, NAMEI, PROCCTOR, PROCDTOR];
const DROPPED: u16 = 0x8000;
/// FreeBSD 14 began to set this, and added the last field of the header.
const VERSIONED: u16 = 0x4000;
const SV_ABI_MASK: u32 = 0xff;
const SV_ABI_FREEBSD: u32 = 9;
const SV_LP64: u32 = 0x200;

#[repr(C)]
struct Header {
    length: c_int,
    kind: c_short,
    version: c_short,
    pid: libc::pid_t,
    command: [u8; libc::MAXCOMLEN + 1],
    time: libc::timespec,
    thread: c_long,
    cpu: c_int,
}

pub struct Record {
    pub pid: i32,
    pub thread: c_long,
    /// The kernel had no room for an earlier record of this process.
    pub follows_a_drop: bool,
    pub event: Event,
}

pub enum Event {
    Call {
        number: u16,
        arguments: Vec<i64>,
    },
    /// `None` for an error.
    Return(Option<i64>),
    Lookup(Vec<u8>),
    /// A process begins, or takes on another system's calls.
    Birth {
        is_native: bool,
    },
    Death,
    Other,
}

pub struct Records(BufReader<File>);

impl Records {
    pub fn open(file: &Path) -> io::Result<Self> {
        Ok(Self(BufReader::new(File::open(file)?)))
    }

    pub fn next(&mut self) -> io::Result<Option<Record>> {
        if self.0.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut header = [0; size_of::<Header>()];
        let (common, later) = header.split_at_mut(offset_of!(Header, cpu));
        self.0.read_exact(common)?;
        let kind = u16::from_ne_bytes(field(common, offset_of!(Header, kind))?);
        if kind & VERSIONED != 0 {
            self.0.read_exact(later)?;
        }
        let mut body = vec![0; u32::from_ne_bytes(field(common, offset_of!(Header, length))?) as usize];
        self.0.read_exact(&mut body)?;
        Ok(Some(Record {
            pid: i32::from_ne_bytes(field(common, offset_of!(Header, pid))?),
            thread: c_long::from_ne_bytes(field(common, offset_of!(Header, thread))?),
            follows_a_drop: kind & DROPPED != 0,
            event: event(kind & !(DROPPED | VERSIONED), body)?,
        }))
    }
}

/// The offsets are those of `ktr_syscall` and `ktr_sysret` on a processor of 64 bits.
fn event(kind: u16, body: Vec<u8>) -> io::Result<Event> {
    Ok(match kind {
        SYSCALL => {
            let arguments = body.as_chunks().0.iter().skip(1).map(|&word| i64::from_ne_bytes(word));
            Event::Call { number: u16::from_ne_bytes(field(&body, 0)?), arguments: arguments.collect() }
        }
        SYSRET => {
            let error = i32::from_ne_bytes(field(&body, 4)?);
            Event::Return((error == 0).then_some(i64::from_ne_bytes(field(&body, 8)?)))
        }
        NAMEI => Event::Lookup(body),
        PROCCTOR => {
            let flags = u32::from_ne_bytes(field(&body, 0)?);
            Event::Birth { is_native: flags & SV_ABI_MASK == SV_ABI_FREEBSD && flags & SV_LP64 != 0 }
        }
        PROCDTOR => Event::Death,
        _ => Event::Other,
    })
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> io::Result<[u8; N]> {
    let field = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    field.copied().ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}
