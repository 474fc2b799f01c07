//! Builds pkg repositories, in the form in which the real pkg installs from them.

use std::fs;
use std::path::Path;

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tar::{EntryType, Header};
use tempfile::TempDir;

use crate::run::{Weighed, weigh};

pub const META: &str =
    "version = 2;\npacking_format = \"tzst\";\nmanifests = \"packagesite.yaml\";\ndata = \"data\";\n";

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// A catalogue's record, with `fields` in place of the usual ones.
pub fn record(name: &str, fields: Value) -> Value {
    let mut record = json!({
        "name": name, "origin": format!("misc/{name}"), "version": "1.0", "abi": "FreeBSD:15:amd64",
        "pkgsize": 100, "flatsize": 1000, "repopath": format!("All/{name}.pkg"),
    });
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

pub fn deps(names: &[&str]) -> Value {
    names.iter().map(|name| (*name, json!({ "origin": format!("misc/{name}"), "version": "1.0" }))).collect()
}

/// The member `data` of `data.pkg`.
pub fn data(records: &[Value]) -> Vec<u8> {
    json!({ "groups": [], "expired_packages": [], "packages": records }).to_string().into_bytes()
}

#[derive(Clone, Copy)]
pub enum Entry<'a> {
    File(u32, &'a [u8]),
    Symlink(&'a str),
    HardLink(&'a str),
}

/// A header whose name is written as it is, absolute or not.
pub fn header(path: &str, size: u64) -> Header {
    let mut header = Header::new_ustar();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header.set_entry_type(EntryType::Regular);
    header.set_cksum();
    header
}

pub fn tar(entries: &[(&str, Entry)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(path, entry) in entries {
        let (kind, mode, contents, target) = match entry {
            Entry::File(mode, contents) => (EntryType::Regular, mode, contents, ""),
            Entry::Symlink(target) => (EntryType::Symlink, 0o755, &[][..], target),
            Entry::HardLink(target) => (EntryType::Link, 0, &[][..], target),
        };
        let mut header = header(path, contents.len() as u64);
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_link_name_literal(target).unwrap();
        header.set_cksum();
        archive.append(&header, contents).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 3).unwrap()
}

/// A catalogue's archive.
pub fn envelope(members: &[(&str, &[u8])]) -> Vec<u8> {
    zstd(&tar(&members.iter().map(|&(name, contents)| (name, Entry::File(0o644, contents))).collect::<Vec<_>>()))
}

/// A catalogue's archive with one digit of a `flatsize` changed, and its signatures as they were.
pub fn with_altered_size(archive: &[u8]) -> Vec<u8> {
    let mut tar = zstd::decode_all(archive).unwrap();
    let key = b"\"flatsize\":";
    let digit = memchr::memmem::find(&tar, key).unwrap() + key.len();
    tar[digit] = if tar[digit] == b'1' { b'2' } else { b'1' };
    zstd(&tar)
}

pub struct Repository(TempDir);

impl Repository {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn of(records: &[Value]) -> Self {
        let repository = Self::empty();
        repository.publish(records);
        repository
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn file(&self, path: &str) -> std::path::PathBuf {
        Path::new(self.path()).join(path)
    }

    pub fn publish(&self, records: &[Value]) {
        self.write("meta.conf", META);
        self.write("data.pkg", envelope(&[("data", &data(records))]));
    }

    /// Writes a package's archive, and returns its record for the catalogue.
    pub fn add_package(&self, name: &str, fields: Value, files: &[(&str, Entry)]) -> Value {
        let mut manifest = json!({
            "name": name, "origin": format!("misc/{name}"), "version": "1.0", "abi": "FreeBSD:*:*",
            "arch": "freebsd:*:*", "prefix": "/usr/local", "comment": name, "desc": name,
            "maintainer": "unknown", "www": "unknown",
        });
        manifest.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let regular = files.iter().filter_map(|&(path, entry)| match entry {
            Entry::File(_, contents) => Some((path, contents)),
            _ => None,
        });
        manifest["flatsize"] = regular.clone().map(|(_, contents)| contents.len()).sum::<usize>().into();
        let mut record = manifest.clone();
        record.as_object_mut().unwrap().remove("scripts");
        manifest["files"] = regular.map(|(path, contents)| (path, format!("1${}", sha256(contents)))).collect();

        let (compact, full) = (record.to_string(), manifest.to_string());
        let manifests = [("+COMPACT_MANIFEST", &compact), ("+MANIFEST", &full)];
        let manifests = manifests.map(|(name, text)| (name, Entry::File(0o644, text.as_bytes())));
        let archive = zstd(&tar(&[&manifests, files].concat()));
        let path = format!("All/{name}-1.0.pkg");
        self.write(&path, &archive);
        record["pkgsize"] = archive.len().into();
        record["sum"] = sha256(&archive).into();
        record["path"] = path.clone().into();
        record["repopath"] = path.into();
        record
    }

    /// `arguments` begin with the parcel.
    pub fn weigh(&self, arguments: &[&str]) -> Weighed {
        weigh([arguments, &["--pkg-repo", self.path()]].concat())
    }
}
