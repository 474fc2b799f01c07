//! What is kept of a file that declares packages.

use std::io;

use serde::{Deserialize, Serialize};

use crate::record::{Bytes, Distribution, Ecosystem};
use crate::weigh::io::limits;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Declared {
    /// A package whose files lie around this one.
    Package(Ecosystem, Named),
    /// An npm package's manifest in an installer's store. It is installed only where a hard link leads to it.
    InStore(Named),
    /// The packages that this file is made of.
    Contents {
        ecosystem: Ecosystem,
        /// Their shares add up to its size.
        parts: Vec<(Named, Option<Bytes>)>,
        /// Why an archive in it could not be read.
        unread: Option<String>,
    },
    /// One path on each line.
    Paths(Vec<u8>),
    System(Distribution),
    /// Why it could not be read.
    Unread(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Named {
    pub name: String,
    pub version: Option<String>,
}

impl Named {
    pub(super) fn new(name: &str, version: Option<&str>) -> io::Result<Self> {
        let name = name.trim();
        let version = version.map(str::trim).filter(|version| !version.is_empty());
        if name.is_empty() {
            return Err(io::Error::other("it names no package"));
        }
        limits::DECLARED_NAME.check(name.len().max(version.map_or(0, str::len)) as u64)?;
        Ok(Self { name: name.to_owned(), version: version.map(str::to_owned) })
    }

    fn held_bytes(&self) -> usize {
        size_of::<(Self, Option<Bytes>)>() + self.name.len() + self.version.as_ref().map_or(0, String::len)
    }
}

impl Declared {
    pub(crate) fn unread(error: &io::Error) -> Self {
        Self::Unread(format!("{:.200}", error.to_string()))
    }

    /// About how much memory it takes.
    pub(crate) fn held_bytes(&self) -> u64 {
        let bytes = match self {
            Self::Package(_, named) | Self::InStore(named) => named.held_bytes(),
            Self::Contents { parts, .. } => parts.iter().map(|(named, _)| named.held_bytes()).sum(),
            Self::Paths(lines) => lines.len(),
            Self::System(system) => system.id.len() + system.version.as_ref().map_or(0, String::len),
            Self::Unread(reason) => reason.len(),
        };
        bytes as u64
    }
}
