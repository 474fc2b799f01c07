//! What a file says that it needs in order to run.

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::elf::{self, Elf};
use crate::weigh::io::path;

/// As much of a `#!` line as Linux reads.
const SHEBANG_BYTES: usize = 256;
/// The longest shell script that is kept, in case it is the one that starts the image.
const SCRIPT_BYTES: usize = 32 << 10;
const BLANKS: [char; 2] = [' ', '\t'];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Program {
    Script(Script),
    Elf(Elf),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Script {
    /// The rest of its `#!` line.
    pub line: String,
    /// All its text, if it is a shell script and not too long.
    pub commands: Option<String>,
}

pub(crate) fn is_shell(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name))
}

impl Script {
    /// `head` is the start of the file, and `rest` is what follows.
    fn read(mut head: Vec<u8>, rest: impl Read) -> io::Result<Self> {
        let line = head[b"#!".len()..].split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
        let mut script = Self { line: path::text(line).into_owned(), commands: None };
        if script.is_for_a_shell() {
            rest.take(SCRIPT_BYTES as u64).read_to_end(&mut head)?;
            script.commands = (head.len() <= SCRIPT_BYTES).then(|| path::text(&head).into_owned());
        }
        Ok(script)
    }

    /// The interpreter, and then the rest of the line as one argument, which is how the kernel passes it.
    pub fn interpreter(&self) -> impl Iterator<Item = &str> {
        let words = self.line.trim_matches(BLANKS).splitn(2, BLANKS);
        words.map(|word| word.trim_start_matches(BLANKS)).filter(|word| !word.is_empty())
    }

    pub fn is_for_a_shell(&self) -> bool {
        self.line.split(BLANKS).any(is_shell)
    }
}

impl Program {
    /// Reads forward only, and no further than it must.
    pub fn read(mut file: impl Read) -> io::Result<Option<Self>> {
        let mut head = Vec::with_capacity(SHEBANG_BYTES);
        file.by_ref().take(SHEBANG_BYTES as u64).read_to_end(&mut head)?;
        if head.starts_with(b"#!") {
            return Ok(Some(Self::Script(Script::read(head, file)?)));
        }
        if head.starts_with(elf::MAGIC) {
            return Ok(Elf::read(head.as_slice().chain(file))?.map(Self::Elf));
        }
        Ok(None)
    }

    /// About how much memory it takes.
    pub fn held_bytes(&self) -> u64 {
        let texts: Vec<&String> = match self {
            Self::Script(script) => std::iter::once(&script.line).chain(&script.commands).collect(),
            Self::Elf(elf) => {
                let single_names = [&elf.interpreter, &elf.soname, &elf.rpath, &elf.runpath];
                single_names.into_iter().flatten().chain(&elf.libraries).collect()
            }
        };
        texts.iter().map(|text| (size_of::<String>() + text.len()) as u64).sum()
    }
}
