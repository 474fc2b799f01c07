//! What a file says that it needs in order to run.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::elf::{self, Elf};
use crate::weigh::path;

/// As much of a `#!` line as Linux reads.
const SHEBANG_BYTES: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::weigh) enum Program {
    /// The rest of its `#!` line.
    Script(String),
    Elf(Elf),
}

impl Program {
    /// Reads forward only, and no further than it must.
    pub fn read(mut file: impl Read) -> io::Result<Option<Self>> {
        let mut head = Vec::with_capacity(SHEBANG_BYTES);
        file.by_ref().take(SHEBANG_BYTES as u64).read_to_end(&mut head)?;
        if let Some(rest) = head.strip_prefix(b"#!") {
            let line = rest.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
            return Ok(Some(Self::Script(path::text(line).into_owned())));
        }
        if head.starts_with(elf::MAGIC) {
            return Ok(Elf::read(head.as_slice().chain(file))?.map(Self::Elf));
        }
        Ok(None)
    }

    /// About how much memory it takes.
    pub fn held_bytes(&self) -> u64 {
        let texts: Vec<&String> = match self {
            Self::Script(line) => vec![line],
            Self::Elf(elf) => [&elf.interpreter, &elf.soname, &elf.rpath, &elf.runpath]
                .into_iter()
                .flatten()
                .chain(&elf.libraries)
                .collect(),
        };
        texts.iter().map(|text| (size_of::<String>() + text.len()) as u64).sum()
    }
}
