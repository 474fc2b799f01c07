//! Tells a saved record from a parcel. A mistyped record's name must never be looked for in a registry.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::render::Format;

/// The starts of gzip, zstd, xz and bzip2.
const COMPRESSED: [&[u8]; 4] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh"];
const TAR_MAGIC_AT: usize = 257;
const TAR_MAGIC: &[u8] = b"ustar";

pub(super) enum Operand {
    Record(PathBuf),
    Parcel(String),
}

impl Operand {
    /// A name that is no file is a parcel only if it has a prefix, a tag or a digest.
    pub(super) fn of(typed: PathBuf) -> Self {
        let Some(name) = typed.to_str().filter(|name| *name != "-") else { return Self::Record(typed) };
        let format = typed.extension().and_then(|extension| Format::named(extension.to_str()?));
        let is_parcel = match typed.metadata() {
            Ok(found) if found.is_dir() => {
                ["index.json", "manifest.json"].iter().any(|file| typed.join(file).is_file())
            }
            // A pipe can be read only once.
            Ok(found) => found.is_file() && is_archive(&typed),
            Err(_) => name.contains(':') && !format.is_some_and(|format| format.holds_records),
        };
        match is_parcel {
            true if typed.exists() && typed.is_relative() => Self::Parcel(as_a_path(name)),
            true => Self::Parcel(name.to_owned()),
            false => Self::Record(typed),
        }
    }

    /// What to type instead, if a record that cannot be read was perhaps meant as a parcel.
    pub(super) fn hint(path: &Path) -> Option<String> {
        let name = path.display();
        if path.is_dir() {
            return Some(format!("dir:{name} weighs it as a root"));
        }
        let could_be_image =
            path != Path::new("-") && path.is_relative() && path.extension().is_none() && !path.exists();
        could_be_image.then(|| format!("an image in a registry needs its tag here, as in {name}:latest"))
    }
}

/// A spelling that no image in a registry has.
fn as_a_path(name: &str) -> String {
    if name.starts_with('.') || name.ends_with(".tar") { name.to_owned() } else { format!("./{name}") }
}

fn is_archive(path: &Path) -> bool {
    let mut head = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take((TAR_MAGIC_AT + TAR_MAGIC.len()) as u64).read_to_end(&mut head));
    read.is_ok()
        && (head.get(TAR_MAGIC_AT..) == Some(TAR_MAGIC) || COMPRESSED.iter().any(|magic| head.starts_with(magic)))
}
