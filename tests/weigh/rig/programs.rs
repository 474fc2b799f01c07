//! Files that have packages built into them: Java archives, and programs of Go and Rust.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, ZlibEncoder};
use serde_json::Value;

/// The entries of a zip archive, and the start of its index. Deflated entries have their sizes after them, as Java's do.
pub fn jar(entries: &[(&str, &[u8])], deflated: bool) -> Vec<u8> {
    let mut archive = Vec::new();
    for (name, data) in entries {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(data).unwrap();
        let stored = if deflated { encoder.finish().unwrap() } else { data.to_vec() };
        let sizes = [0, stored.len() as u32, data.len() as u32].map(u32::to_le_bytes).concat();
        let flags_and_method = if deflated { 8 } else { 0 };
        archive.extend(b"PK\x03\x04");
        archive.extend([20, flags_and_method, flags_and_method, 0, 0].map(u16::to_le_bytes).concat());
        archive.extend(if deflated { &[0; 12][..] } else { &sizes });
        archive.extend([name.len() as u16, 0].map(u16::to_le_bytes).concat());
        archive.extend([name.as_bytes(), &stored].concat());
        if deflated {
            archive.extend([&b"PK\x07\x08"[..], &sizes].concat());
        }
    }
    [&archive[..], b"PK\x01\x02"].concat()
}

/// A program with one writable segment that holds `data`, and then `trailer`.
fn program(data: &[u8], trailer: &[u8]) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01".to_vec();
    file.resize(128, 0);
    let fields = [(16, 2), (18, 62), (32, 64), (54, 56), (56, 1), (64, 1), (68, 6), (72, 128)];
    for (offset, value) in fields {
        file[offset] = value;
    }
    file[96..104].copy_from_slice(&(data.len() as u64).to_le_bytes());
    [&file[..], data, trailer].concat()
}

/// Its build information comes after `padding` bytes of other data.
pub fn go_program(modules: &str, padding: usize) -> Vec<u8> {
    let marked = [&[0xaa; 16], modules.as_bytes(), &[0xbb; 16]].concat();
    let length = [marked.len() as u8 | 0x80, (marked.len() >> 7) as u8];
    let header = [&b"\xff Go buildinf:\x08\x02"[..], &[0; 16], b"\x08go1.22.3", &length].concat();
    program(&[vec![0; padding], header, marked].concat(), &[])
}

pub fn rust_program(crates: &Value) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(b"\x78\x9c is not the list".to_vec(), Compression::default());
    encoder.write_all(crates.to_string().as_bytes()).unwrap();
    program(&[1; 100], &encoder.finish().unwrap())
}
