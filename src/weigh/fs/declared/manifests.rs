//! The small text files in which Python, npm, Ruby and the system itself name what is installed.

use std::io::{self, BufRead, Read};

use serde::Deserialize;

use super::declaration::{Declared, Named};
use crate::record::{Distribution, Ecosystem};
use crate::weigh::io::limits;

/// Without a byte order mark.
pub(super) fn text(file: impl Read) -> io::Result<String> {
    let bytes = limits::DECLARATION.read_all(file)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The value on the first line that gives `key` one.
pub(super) fn value_of<'a>(text: &'a str, key: &str, separator: char) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(separator));
    pairs.find(|(name, _)| name.trim_end().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
}

/// The name and the version are among the first headers, and a whole README may follow those.
pub(super) fn python(file: impl Read) -> io::Result<Declared> {
    const HEADER_BYTES: u64 = 64 << 10;
    let start = text(file.take(HEADER_BYTES))?.replace("\r\n", "\n");
    let headers = start.split("\n\n").next().unwrap_or_default();
    let named = Named::new(value_of(headers, "Name", ':').unwrap_or_default(), value_of(headers, "Version", ':'))?;
    Ok(Declared::Package(Ecosystem::Python, named))
}

/// The first column of a table of paths, hashes and sizes.
pub(super) fn python_record(file: impl Read) -> io::Result<Declared> {
    let table = limits::FILE_LIST.read_all(file)?;
    let mut reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(&table[..]);
    let mut row = csv::ByteRecord::new();
    let mut paths = Vec::new();
    while reader.read_byte_record(&mut row)? {
        paths.extend(row.get(0).unwrap_or_default());
        paths.push(b'\n');
    }
    paths.shrink_to_fit();
    Ok(Declared::Paths(paths))
}

pub(super) fn lines(file: impl Read) -> io::Result<Declared> {
    let mut lines = limits::FILE_LIST.read_all(file)?;
    lines.retain(|&byte| byte != b'\r');
    Ok(Declared::Paths(lines))
}

/// `None` for a `package.json` that only holds settings.
pub(super) fn npm(file: impl Read) -> io::Result<Option<Declared>> {
    #[derive(Deserialize)]
    struct Manifest {
        name: Option<String>,
        version: Option<String>,
    }
    let Manifest { name, version } = serde_json::from_str(&text(file)?)?;
    let Some(name) = name else { return Ok(None) };
    Ok(Some(Declared::Package(Ecosystem::Npm, Named::new(&name, version.as_deref())?)))
}

/// RubyGems writes an installed gem's specification itself, with lines such as `s.name = "rake".freeze`.
pub(super) fn gemspec(file: impl Read) -> io::Result<Declared> {
    let source = text(file)?;
    let assigned = |attribute: &str| {
        let mut assignments = source.lines().filter_map(|line| line.split_once('='));
        let is_wanted = |target: &str| target.trim().split_once('.').is_some_and(|(_, name)| name == attribute);
        let (_, value) = assignments.find(|(target, _)| is_wanted(target))?;
        value.split(['"', '\'', '<', '>']).nth(1)
    };
    Ok(Declared::Package(Ecosystem::Ruby, Named::new(assigned("name").unwrap_or_default(), assigned("version"))?))
}

pub(super) fn os_release(file: impl BufRead) -> io::Result<Option<Declared>> {
    let settings = text(file)?;
    let setting = |key| value_of(&settings, key, '=').map(|value| value.trim_matches(['"', '\'']));
    let Some(id) = setting("ID") else { return Ok(None) };
    let Named { name, version } = Named::new(id, setting("VERSION_ID"))?;
    Ok(Some(Declared::System(Distribution { id: name, version })))
}
