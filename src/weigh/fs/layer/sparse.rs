//! Where in a file its member's data belong. GNU tar has four ways of leaving out a file's holes.

use std::io::{self, BufRead, Read};

use tar::EntryType;

use super::tar::{BLOCK, MORE_SPARSE_BLOCKS, Member, decimal, invalid, number};
use crate::weigh::io::limits;

/// Of a number in an old GNU map.
const FIELD_BYTES: usize = 12;
/// Twenty digits and a newline.
const LONGEST_LINE: u64 = 21;

#[derive(Debug, PartialEq)]
pub(crate) struct Piece {
    pub offset: u64,
    pub length: u64,
}

/// The pieces, in the order in which `data` then gives them. They lie within the file's size, and do not overlap.
pub(crate) fn pieces(member: &Member, data: &mut impl BufRead) -> io::Result<Vec<Piece>> {
    let Some(size) = member.sparse_size else { return Ok(vec![Piece { offset: 0, length: member.stored }]) };
    let map_is_in_data = member.pax_records().any(|record| record == (b"GNU.sparse.major", b"1"));
    let numbers = match member.kind {
        EntryType::GNUSparse => from_headers(member)?,
        _ if map_is_in_data => from_data(data)?,
        _ => from_records(member)?,
    };
    let (pairs, []) = numbers.as_chunks::<2>() else { return Err(damaged()) };
    limits::SPARSE_PIECES.check(pairs.len() as u64)?;
    let mut end = 0;
    let mut pieces = Vec::new();
    for &[offset, length] in pairs {
        if offset < end || offset > size || length > size - offset {
            return Err(damaged());
        }
        end = offset + length;
        pieces.push(Piece { offset, length });
    }
    Ok(pieces)
}

fn from_headers(member: &Member) -> io::Result<Vec<u64>> {
    let first = member.header.as_gnu().ok_or_else(damaged)?.sparse.iter();
    let first = first.flat_map(|piece| [&piece.offset[..], &piece.numbytes[..]]);
    let rest = member.sparse_blocks.iter().flat_map(|block| block.as_bytes()[..MORE_SPARSE_BLOCKS].chunks(FIELD_BYTES));
    first.chain(rest).filter(|field| field[0] != 0).map(number).collect()
}

fn from_records(member: &Member) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for (key, value) in member.pax_records() {
        if matches!(key, b"GNU.sparse.offset" | b"GNU.sparse.numbytes" | b"GNU.sparse.map") && !value.is_empty() {
            for digits in value.split(|&byte| byte == b',') {
                numbers.push(decimal(digits).ok_or_else(damaged)?);
            }
        }
    }
    Ok(numbers)
}

/// A count and then the numbers, one to a line, padded to a whole block.
fn from_data(data: &mut impl BufRead) -> io::Result<Vec<u64>> {
    let mut consumed = 0;
    let mut next_number = || {
        let mut line = Vec::new();
        consumed += data.take(LONGEST_LINE).read_until(b'\n', &mut line)? as u64;
        line.strip_suffix(b"\n").and_then(decimal).ok_or_else(damaged)
    };
    let count = next_number()?;
    limits::SPARSE_PIECES.check(count)?;
    let numbers = (0..2 * count).map(|_| next_number()).collect::<io::Result<_>>()?;
    io::copy(&mut data.take(consumed.wrapping_neg() % BLOCK), &mut io::sink())?;
    Ok(numbers)
}

fn damaged() -> io::Error {
    invalid("a damaged map of a sparse file")
}
