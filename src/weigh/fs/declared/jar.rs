//! The packages in a Java archive: itself, the archives in it, and the Maven artifacts that were merged into it.

use std::io::{self, BufRead, BufReader, Read};

use super::declaration::{Declared, Named};
use super::manifests::{text, value_of};
use super::role::is_java_archive;
use super::zip::{Fuel, Zip};
use crate::record::{Bytes, Ecosystem};
use crate::weigh::io::{limits, path};

/// The packages of one archive.
struct Archive {
    itself: Named,
    /// With the bytes that each takes in this archive, where it is an entry of its own.
    parts: Vec<(Named, Option<Bytes>)>,
    /// Why the first archive in it that could not be read was not.
    unread: Option<String>,
}

enum Find {
    Manifest(String),
    Artifact(Named),
    Archive(Archive),
    Unread(String),
}

pub(super) fn read(name: &[u8], size: u64, file: &mut dyn BufRead) -> io::Result<Declared> {
    let Archive { itself, mut parts, unread } = archive(name, file, &Fuel::for_archive(size), 1)?;
    let in_parts: Bytes = parts.iter().filter_map(|(_, bytes)| *bytes).sum();
    parts.insert(0, (itself, Some(Bytes(size.saturating_sub(in_parts.0)))));
    Ok(Declared::Contents { ecosystem: Ecosystem::Java, parts, unread })
}

fn archive(name: &[u8], stream: &mut dyn BufRead, fuel: &Fuel, depth: u64) -> io::Result<Archive> {
    limits::JAR_DEPTH.check(depth)?;
    let mut manifest = String::new();
    let mut artifacts = Vec::new();
    let mut parts = Vec::new();
    let mut unread = None;
    let keep = |find, stored_bytes| {
        match find {
            Find::Manifest(text) => manifest = text,
            Find::Artifact(named) => artifacts.push(named),
            Find::Unread(reason) => unread = unread.take().or(Some(reason)),
            Find::Archive(inner) => {
                unread = unread.take().or(inner.unread);
                parts.push((inner.itself, Some(Bytes(stored_bytes))));
                parts.extend(inner.parts.into_iter().map(|(named, _)| (named, None)));
            }
        }
        limits::DECLARED.check((artifacts.len() + parts.len()) as u64)
    };
    Zip::new(stream, fuel).walk(|entry, data| look_at(entry, data, fuel, depth), keep)?;

    let file_name = path::text(name);
    let stem = file_name.rsplit_once('.').map_or(&*file_name, |(stem, _)| stem);
    let itself = match own_artifact(stem, &manifest, &artifacts) {
        Some(index) => artifacts.remove(index),
        None => by_name_and_manifest(stem, &manifest)?,
    };
    parts.extend(artifacts.into_iter().map(|named| (named, None)));
    Ok(Archive { itself, parts, unread })
}

fn look_at(entry: &[u8], data: &mut dyn Read, fuel: &Fuel, depth: u64) -> io::Result<Option<Find>> {
    // The main section comes first, and a signed archive has a hash of every entry after it.
    const MAIN_SECTION_BYTES: u64 = 256 << 10;
    let name = path::split(entry).1;
    if entry == b"META-INF/MANIFEST.MF" {
        let unfolded = text(data.take(MAIN_SECTION_BYTES))?.replace("\r\n", "\n").replace("\n ", "");
        return Ok(unfolded.split("\n\n").next().map(|main| Find::Manifest(main.to_owned())));
    }
    if name == b"pom.properties" && entry.starts_with(b"META-INF/maven/") {
        let properties = text(data)?;
        let property = |key| value_of(&properties, key, '=');
        let Some((group, artifact)) = property("groupId").zip(property("artifactId")) else { return Ok(None) };
        return Ok(Some(Find::Artifact(Named::new(&format!("{group}:{artifact}"), property("version"))?)));
    }
    if is_java_archive(name) {
        // The archive around it still tells where the next entry begins.
        return Ok(Some(match archive(name, &mut BufReader::new(data), fuel, depth + 1) {
            Ok(inner) => Find::Archive(inner),
            Err(error) => Find::Unread(format!("{:.100} in it: {:.200}", path::text(name), error.to_string())),
        }));
    }
    Ok(None)
}

/// The artifact that the file is named after, or else a lone one that the manifest describes, as in a renamed `app.jar`.
/// Any other is a dependency that was merged in.
fn own_artifact(stem: &str, manifest: &str, artifacts: &[Named]) -> Option<usize> {
    let file_words = words(stem);
    let artifact_id = |index: &usize| coordinates(&artifacts[*index]).1;
    let is_namesake = |index: &usize| {
        let id_words = words(artifact_id(index));
        !id_words.is_empty() && file_words.windows(id_words.len()).any(|part| part == id_words)
    };
    let namesake = (0..artifacts.len()).filter(is_namesake).max_by_key(|index| artifact_id(index).len());
    namesake.or_else(|| matches!(artifacts, [lone] if describes(manifest, lone)).then_some(0))
}

/// Its group and its id.
fn coordinates(artifact: &Named) -> (&str, &str) {
    artifact.name.rsplit_once(':').unwrap_or(("", &artifact.name))
}

/// Without the release that Debian adds to a word, as in `maven3-settings.jar`.
fn words(name: &str) -> Vec<String> {
    let parts = name.split(|letter: char| !letter.is_alphanumeric());
    let words = parts.map(|part| part.trim_end_matches(|letter: char| letter.is_ascii_digit()));
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

fn describes(manifest: &str, artifact: &Named) -> bool {
    const TITLES: [&str; 4] = ["Implementation-Title", "Bundle-SymbolicName", "Bundle-Name", "Automatic-Module-Name"];
    const IN_GROUP: [&str; 5] =
        ["Start-Class", "Main-Class", "Implementation-Vendor-Id", "Bundle-SymbolicName", "Automatic-Module-Name"];
    // What follows a semicolon is a directive.
    let attribute = |key| value_of(manifest, key, ':')?.split(';').next();
    let (group, id) = coordinates(artifact);
    let is_titled = !words(id).is_empty()
        && TITLES.into_iter().filter_map(attribute).any(|title| words(title).ends_with(&words(id)));
    let is_in_group = IN_GROUP.into_iter().filter_map(attribute).any(|name| words(name).starts_with(&words(group)));
    // A group alone may be that of the author's own library. Maven, though, describes every archive that it builds.
    let is_by_maven = attribute("Created-By").is_some_and(|tool| tool.contains("Maven"));
    let is_same_version = stated_version(manifest).map(|version| Some(version) == artifact.version.as_deref());
    is_titled || (is_in_group && is_same_version.unwrap_or(is_by_maven))
}

fn stated_version(manifest: &str) -> Option<&str> {
    let attribute = |key| value_of(manifest, key, ':').filter(|value| !value.is_empty());
    ["Implementation-Version", "Bundle-Version", "Specification-Version"].into_iter().find_map(attribute)
}

fn by_name_and_manifest(stem: &str, manifest: &str) -> io::Result<Named> {
    let (artifact, version) = split_version(stem);
    let stated = stated_version(manifest);
    match value_of(manifest, "Implementation-Vendor-Id", ':').filter(|group| !group.is_empty()) {
        Some(group) => Named::new(&format!("{group}:{artifact}"), version.or(stated)),
        None => Named::new(artifact, version.or(stated)),
    }
}

/// A version begins at the first hyphen that a digit follows.
fn split_version(stem: &str) -> (&str, Option<&str>) {
    let mut hyphens = stem.match_indices('-').map(|(at, _)| at).filter(|&at| at > 0);
    match hyphens.find(|at| stem[at + 1..].starts_with(|next: char| next.is_ascii_digit())) {
        Some(at) => (&stem[..at], Some(&stem[at + 1..])),
        None => (stem, None),
    }
}
