//! The libraries that a fresh FreeBSD system has, for which pkg looks for no package.

use std::collections::HashSet;

const TABLE: &str = include_str!("base_libraries.txt");
const OLDEST: u32 = 13;
const NEWEST: u32 = 15;

pub(super) struct BaseLibraries {
    /// The release that they are of: the nearest to the one asked for that the table has.
    pub release: u32,
    names: HashSet<&'static str>,
}

impl BaseLibraries {
    pub fn nearest(release: Option<u32>) -> Self {
        let release = release.unwrap_or(NEWEST).clamp(OLDEST, NEWEST);
        let rows = TABLE.lines().filter_map(|line| line.split_once(':'));
        let rows = rows.filter(|(releases, _)| releases.split(' ').any(|listed| listed.parse() == Ok(release)));
        let versioned = rows.flat_map(|(_, names)| names.split_whitespace());
        // pkg also finds the links that have no version, such as `libz.so`.
        let names = versioned.flat_map(|name| [name, name.trim_end_matches(|it: char| it == '.' || it.is_numeric())]);
        Self { release, names: names.collect() }
    }

    /// A name that ends in `:32` is in `/usr/lib32`, which the installer fills by default.
    pub fn supply(&self, soname: &str) -> bool {
        self.names.contains(soname.strip_suffix(":32").unwrap_or(soname))
    }
}
