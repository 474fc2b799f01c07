//! The build information that Go's linker writes into a program's data.

use std::io;

use super::declaration::Named;
use crate::weigh::io::{limits, path};

pub(super) const MAGIC: &[u8] = b"\xff Go buildinf:";
pub(super) const ALIGNMENT: u64 = 16;
const HEADER_BYTES: usize = 32;
/// The flag for texts that follow the header. Before Go 1.18 it held pointers to them.
const INLINE: u8 = 2;
/// The list of modules has a marker of this length at each end.
const MARKER_BYTES: usize = 16;

/// The modules, with the main one first. `None` if `data` only happens to begin with [`MAGIC`].
pub(super) fn modules(data: &[u8]) -> Option<io::Result<Vec<Named>>> {
    let (header, rest) = data.split_at_checked(HEADER_BYTES)?;
    let (pointer_bytes, flags) = (header[MAGIC.len()], header[MAGIC.len() + 1]);
    if !matches!(pointer_bytes, 4 | 8) || flags > 3 {
        return None;
    }
    if flags & INLINE == 0 {
        return Some(Err(io::Error::other("it was built by a Go older than 1.18")));
    }
    let texts = counted_text(rest).and_then(|(toolchain, rest)| Some((toolchain, counted_text(rest)?.0)));
    let Some((toolchain, marked)) = texts else { return Some(Err(io::Error::other(limits::BUILT_IN))) };
    let list = marked.get(MARKER_BYTES..marked.len().saturating_sub(MARKER_BYTES)).unwrap_or_default();
    Some(parse(&path::text(toolchain), &path::text(list)))
}

/// A text that follows its length, which has seven bits to a byte. The second part is what comes after it.
fn counted_text(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let last = data.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let length = data[..=last].iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
    data[last + 1..].split_at_checked(length)
}

fn parse(toolchain: &str, list: &str) -> io::Result<Vec<Named>> {
    let mut command = None;
    let mut has_main = false;
    let mut modules: Vec<Named> = Vec::new();
    for line in list.lines() {
        let mut fields = line.split('\t');
        let (Some(kind), Some(name)) = (fields.next(), fields.next()) else { continue };
        let version = fields.next().filter(|version| *version != "(devel)");
        match (kind, modules.last_mut()) {
            ("path", _) => command = Some(name),
            ("mod" | "dep", _) => {
                has_main |= kind == "mod";
                modules.push(Named::new(name, version)?);
            }
            // A directory that stood in for a module has no name of its own.
            ("=>", Some(replaced)) if name.starts_with(['.', '/']) => replaced.version = None,
            ("=>", Some(replaced)) => *replaced = Named::new(name, version)?,
            _ => {}
        }
        limits::DECLARED.check(modules.len() as u64)?;
    }
    if let Some(command) = command.filter(|_| !has_main) {
        modules.insert(0, Named::new(command, None)?);
    }
    let release = toolchain.split_whitespace().find(|word| word.starts_with("go"));
    modules.push(Named::new("stdlib", release)?);
    Ok(modules)
}
