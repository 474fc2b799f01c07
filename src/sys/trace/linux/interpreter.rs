//! The programs that the kernel itself opens to run a file. No system call names them.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// As much of a `#!` line as Linux reads.
const SHEBANG_BYTES: usize = 256;
const PT_INTERP: u64 = 3;

pub fn of_a_script(file: &File) -> Option<Vec<u8>> {
    let mut head = [0; SHEBANG_BYTES];
    let count = file.read_at(&mut head, 0).ok()?;
    let line = head[..count].strip_prefix(b"#!")?.split(|byte| b"\n\0".contains(byte)).next()?;
    line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty()).map(<[u8]>::to_vec)
}

/// The kernel has just loaded `file`, so it is sound and in this processor's byte order.
pub fn of_an_elf(file: &File) -> Option<Vec<u8>> {
    let number = |offset: u64, width: usize| {
        let mut bytes = [0; 8];
        let low_end = if cfg!(target_endian = "little") { 0..width } else { 8 - width..8 };
        file.read_exact_at(&mut bytes[low_end], offset).ok().map(|()| u64::from_ne_bytes(bytes))
    };
    let is_wide = number(libc::EI_CLASS as u64, 1)? == u64::from(libc::ELFCLASS64);
    // The size of a word, and the offsets of e_phoff, e_phentsize, p_offset and p_filesz.
    let (word, table, entry_size, start, length) = if is_wide { (8, 32, 54, 8, 32) } else { (4, 28, 42, 4, 16) };
    let table = number(table, word)?;
    let count = number(entry_size + 2, 2)?;
    let entry_size = number(entry_size, 2)?;
    let mut entries = (0..count).filter_map(|index| table.checked_add(index * entry_size));
    let entry = entries.find(|&entry| number(entry, 4) == Some(PT_INTERP))?;
    let mut path = vec![0; number(entry + length, word)?.min(libc::PATH_MAX as u64) as usize];
    file.read_exact_at(&mut path, number(entry + start, word)?).ok()?;
    path.truncate(memchr::memchr(0, &path)?);
    Some(path)
}
