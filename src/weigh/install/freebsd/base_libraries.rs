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
        let mut names = HashSet::new();
        for (releases, sonames) in TABLE.lines().filter_map(|line| line.split_once(':')) {
            if !releases.split(' ').any(|listed| listed.parse() == Ok(release)) {
                continue;
            }
            for soname in sonames.split_whitespace() {
                // pkg also finds the links that have no version, such as `libz.so`.
                let link = soname.trim_end_matches(|last: char| last == '.' || last.is_numeric());
                names.extend([soname, link]);
            }
        }
        Self { release, names }
    }

    /// A name that ends in `:32` is in `/usr/lib32`, which the installer fills by default.
    pub fn supply(&self, soname: &str) -> bool {
        self.names.contains(soname.strip_suffix(":32").unwrap_or(soname))
    }
}
