//! What is left of the databases when only some packages remain. A scanner that found none would call an image clean.

use std::collections::{BTreeSet, HashSet};
use std::io;

use super::installed::Installed;
use super::{apk, chisel, dpkg, freebsd, pacman, rpm, text};
use crate::Watch;
use crate::weigh::fs::tree::Files;

/// From these a scanner learns whose advisories apply.
const RELEASE_FILES: [&str; 7] = [
    "/etc/alpine-release",
    "/etc/debian_version",
    "/etc/lsb-release",
    "/etc/os-release",
    "/etc/redhat-release",
    "/etc/system-release",
    "/usr/lib/os-release",
];

/// Absolute paths, which need not exist.
#[derive(Default)]
pub(crate) struct Trimmed {
    /// Files and directories to keep as they are.
    pub whole: Vec<String>,
    /// Files to keep with other contents.
    pub rewritten: Vec<(String, Vec<u8>)>,
}

pub(crate) fn release_files() -> impl Iterator<Item = &'static str> {
    RELEASE_FILES.into_iter()
}

/// Every database as it is, for a tree whose packages could not be told.
pub(crate) fn untouched() -> Trimmed {
    let places = [dpkg::HOME, pacman::HOME].into_iter().chain(apk::PLACES).map(str::to_owned);
    let binary = [rpm::DATABASE, freebsd::DATABASE, chisel::DATABASE].map(|it| binary_database(it.manager));
    Trimmed { whole: places.chain(binary.into_iter().flatten()).collect(), ..Trimmed::default() }
}

pub(crate) fn trim(
    files: &dyn Files,
    installed: &[Installed],
    remaining: &[&Installed],
    watch: &dyn Watch,
) -> io::Result<Trimmed> {
    let mut trimmed = Trimmed::default();
    let managers: BTreeSet<_> = installed.iter().map(|package| package.manager).collect();
    for manager in managers {
        let packages: Vec<_> = remaining.iter().copied().filter(|package| package.manager == manager).collect();
        if manager == dpkg::DATABASE.manager {
            trimmed.add_dpkg(files, &packages)?;
        } else if manager == apk::DATABASE.manager {
            trimmed.add_apk(files, &packages)?;
        } else if manager == pacman::DATABASE.manager {
            trimmed.add_pacman(files, &packages, watch)?;
        } else if !packages.is_empty() {
            trimmed.whole.extend(binary_database(manager));
        }
    }
    Ok(trimmed)
}

/// Those whose indexes and counts only their own tools can keep right. A Nix store has none, since its names tell all.
fn binary_database(manager: &str) -> Vec<String> {
    if manager == rpm::DATABASE.manager {
        rpm::PLACES.into_iter().chain([rpm::manifest::PLACE]).map(str::to_owned).collect()
    } else if manager == freebsd::DATABASE.manager {
        vec![freebsd::PLACE.to_owned(), format!("{}-wal", freebsd::PLACE)]
    } else if manager == chisel::DATABASE.manager {
        // Many such images have a `status` too, for the scanners that do not read the manifest.
        vec![chisel::PLACE.to_owned(), format!("{}/status", dpkg::HOME)]
    } else {
        Vec::new()
    }
}

impl Trimmed {
    fn add_dpkg(&mut self, files: &dyn Files, packages: &[&Installed]) -> io::Result<()> {
        let home = dpkg::HOME;
        let names = names_and_architectures(packages);
        let remains = |stanza: &[u8]| names.contains(&(field(stanza, b"Package"), field(stanza, b"Architecture")));
        let status = format!("{home}/status");
        if let Some(stanzas) = files.read(&status)? {
            self.rewritten.push((status, paragraphs_that(&stanzas, remains)));
        }
        for directory in ["status.d", "updates"] {
            for name in files.list(&format!("{home}/{directory}"))? {
                let path = format!("{home}/{directory}/{name}");
                let stanzas = paragraphs_that(&files.read(&path)?.unwrap_or_default(), remains);
                if !stanzas.is_empty() {
                    self.whole.extend(lists(&path));
                    self.rewritten.push((path, stanzas));
                }
            }
        }
        for Installed { name, arch, .. } in packages.iter().filter(|package| !package.name.contains('/')) {
            let qualified = arch.iter().filter(|arch| !arch.contains('/')).map(|arch| format!("info/{name}:{arch}"));
            for stem in qualified.chain([format!("info/{name}"), format!("status.d/{name}")]) {
                self.whole.extend(lists(&format!("{home}/{stem}")));
            }
        }
        self.whole.extend(["arch", "diversions", "info/format"].map(|name| format!("{home}/{name}")));
        Ok(())
    }

    fn add_apk(&mut self, files: &dyn Files, packages: &[&Installed]) -> io::Result<()> {
        let names = names_and_architectures(packages);
        let remains = |paragraph: &[u8]| names.contains(&(field(paragraph, b"P"), field(paragraph, b"A")));
        for place in apk::PLACES {
            if let Some(paragraphs) = files.read(place)? {
                self.rewritten.push((place.to_owned(), paragraphs_that(&paragraphs, remains)));
            }
        }
        Ok(())
    }

    fn add_pacman(&mut self, files: &dyn Files, packages: &[&Installed], watch: &dyn Watch) -> io::Result<()> {
        let names: HashSet<_> = packages.iter().map(|package| package.name.as_bytes()).collect();
        for entry in files.subdirectories(pacman::HOME)? {
            let directory = format!("{}/{entry}", pacman::HOME);
            let desc = files.read(&format!("{directory}/desc"))?.unwrap_or_default();
            if pacman::section(&desc, "%NAME%", watch).next().is_some_and(|name| names.contains(name)) {
                self.whole.push(directory);
            }
        }
        self.whole.push(format!("{}/ALPM_DB_VERSION", pacman::HOME));
        Ok(())
    }
}

fn lists(stem: &str) -> [String; 2] {
    ["list", "md5sums"].map(|ending| format!("{stem}.{ending}"))
}

fn names_and_architectures(packages: &[&Installed]) -> HashSet<(Vec<u8>, Vec<u8>)> {
    packages.iter().map(|it| (it.name.clone().into(), it.arch.clone().unwrap_or_default().into())).collect()
}

/// The value of a `NAME:VALUE` line, or nothing. apk tells its one-letter names apart by their case, and dpkg does not.
fn field(paragraph: &[u8], name: &[u8]) -> Vec<u8> {
    let is_named = |key: &[u8]| if name.len() == 1 { key == name } else { key.eq_ignore_ascii_case(name) };
    let mut fields = paragraph.split(|&byte| byte == b'\n').filter_map(|line| text::split_once(line, b':'));
    let found = fields.find(|(key, _)| is_named(key.trim_ascii_end()));
    found.map_or(Vec::new(), |(_, value)| value.trim_ascii().to_vec())
}

/// Each is copied as it stands, with an empty line after it.
fn paragraphs_that(file: &[u8], remains: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let lines: Vec<_> = file.split(|&byte| byte == b'\n').collect();
    let paragraphs = lines.split(|line| matches!(line, [] | [b'\r'])).map(|lines| lines.join(&b'\n'));
    paragraphs
        .filter(|paragraph| remains(paragraph))
        .flat_map(|paragraph| [paragraph, b"\n\n".into()])
        .flatten()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paragraph_is_kept_whole_however_the_file_was_saved() {
        let status =
            "\u{feff}package: a\r\nDescription: x\r\n Package: b\r\n \r\n y\r\n\r\nPackage: b\r\n\r\nPackage : a";
        let kept = paragraphs_that(status.as_bytes(), |stanza| field(stanza, b"Package") == b"a");
        assert_eq!(kept, b"package: a\r\nDescription: x\r\n Package: b\r\n \r\n y\r\n\nPackage : a\n\n");
        assert_eq!(field(b"p:so:libz\nP:zlib", b"P"), b"zlib");
    }
}
