//! The list of crates that `cargo auditable` compresses into a program's `.dep-v0` section.

use std::io;

use flate2::bufread::ZlibDecoder;
use flate2::{Decompress, FlushDecompress};
use serde::Deserialize;

use super::declaration::Named;
use crate::weigh::io::limits;

/// The first byte of a zlib stream, and the second at the levels of compression that are used.
pub(super) const ZLIB_FIRST: u8 = 0x78;
pub(super) const ZLIB_SECOND: [u8; 2] = [0x9c, 0xda];
const OPENINGS: [&[u8]; 2] = [br#"{"packages":"#, br#"{"format":"#];
/// More than the longest header of a block.
const PROBED_BYTES: usize = 512;

#[derive(Deserialize)]
struct List {
    packages: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    version: String,
    #[serde(default)]
    kind: Kind,
    #[serde(default)]
    root: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    /// It ran during the build, and is not in the program.
    Build,
    #[default]
    #[serde(other)]
    Runtime,
}

/// Whether `data` begins with such a list. The table that would name the section comes only after it.
pub(super) fn begins(data: &[u8], inflater: &mut Decompress) -> bool {
    let mut opening = [0; 16];
    inflater.reset(true);
    let outcome = inflater.decompress(&data[..data.len().min(PROBED_BYTES)], &mut opening, FlushDecompress::None);
    outcome.is_ok() && OPENINGS.iter().any(|known| opening.starts_with(known))
}

/// The crates that are in the program, with its own first.
pub(super) fn crates(data: &[u8]) -> io::Result<Vec<Named>> {
    let json = limits::BUILT_IN_INFLATED.read_all(ZlibDecoder::new(data))?;
    let List { mut packages } = serde_json::from_slice(&json)?;
    limits::DECLARED.check(packages.len() as u64)?;
    packages.retain(|package| package.kind == Kind::Runtime);
    packages.sort_by_key(|package| !package.root);
    packages.iter().map(|package| Named::new(&package.name, Some(&package.version))).collect()
}
