//! Which files declare packages, by their paths. Cached summaries depend on this, so a change raises `SUMMARY_FORMAT`.

use crate::weigh::io::path;

const JAVA_ENDINGS: [&[u8]; 5] = [b".jar", b".war", b".ear", b".hpi", b".jpi"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    PythonMetadata,
    /// A wheel's `RECORD`.
    PythonRecord,
    /// `installed-files.txt` or `top_level.txt`.
    PythonLines,
    NpmManifest,
    Gemspec,
    JavaArchive,
    OsRelease,
}

impl Role {
    pub(crate) fn of(file: &[u8]) -> Option<Self> {
        let (directory, name) = path::split(file);
        let (above, folder) = path::split(directory);
        let is_in_wheel = folder.ends_with(b".dist-info");
        let is_in_egg = folder.ends_with(b".egg-info") || folder == b"EGG-INFO";
        match name {
            _ if name.starts_with(path::WHITEOUT) => None,
            b"METADATA" if is_in_wheel => Some(Self::PythonMetadata),
            b"PKG-INFO" if is_in_egg => Some(Self::PythonMetadata),
            b"RECORD" if is_in_wheel => Some(Self::PythonRecord),
            b"installed-files.txt" | b"top_level.txt" if is_in_wheel || is_in_egg => Some(Self::PythonLines),
            b"package.json" if holds_npm_packages(above) => Some(Self::NpmManifest),
            b"os-release" => Some(Self::OsRelease),
            _ if name.ends_with(b".egg-info") => Some(Self::PythonMetadata),
            _ if name.ends_with(b".gemspec") && holds_gemspecs(above, folder) => Some(Self::Gemspec),
            _ if is_java_archive(name) => Some(Self::JavaArchive),
            _ => None,
        }
    }
}

pub(super) fn is_java_archive(name: &[u8]) -> bool {
    JAVA_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// `node_modules` or a scope in it. Debian has `/usr/share/nodejs` in its place.
fn holds_npm_packages(directory: &[u8]) -> bool {
    let (above, name) = path::split(directory);
    let top = if name.starts_with(b"@") { above } else { directory };
    path::split(top).1 == b"node_modules" || top.ends_with(b"share/nodejs")
}

fn holds_gemspecs(above: &[u8], folder: &[u8]) -> bool {
    folder == b"specifications" || (folder == b"default" && path::split(above).1 == b"specifications")
}
