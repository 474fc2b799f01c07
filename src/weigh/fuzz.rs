//! Runs a stranger's bytes through the parsers of layers and images. `fuzz/` calls these.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::analyze::needed::{self, ProcessConfig};
use super::analyze::packages;
use super::fs::declared::{self, Declared, Lookout, Role};
use super::fs::layer::{Allowances, Covers, Scanner, Summary, Threads, Wanted, windows};
use super::fs::summaries::Summaries;
use super::fs::tree::{Files, Tree};
pub use super::image::source::fuzz::document;
use super::image::source::{Location, Request};
pub use super::install::fuzz::{apk, apt, catalogue, package};
use super::io::digest::{Digest, SHA256};
use super::io::http::Http;
use super::{analyze, image};
use crate::record::{Bytes, Layer, Parcel, SizeTree};

/// The fuzzer could not find a header's checksum by chance.
fn with_checksums(tar: &[u8]) -> Vec<u8> {
    let mut tar = tar.to_vec();
    for block in tar.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    tar
}

fn summarise(blob: &[u8]) -> Option<Arc<Summary>> {
    let scanner = Scanner {
        threads: Threads::One,
        allowances: &Allowances::default(),
        wanted: &Wanted::named(analyze::reads_whole),
        watch: &(),
    };
    let scan = scanner.scan(blob, SHA256, Covers::Stored).ok()?;
    scan.accept(&Digest::of(SHA256, blob), blob.len() as u64).ok()
}

/// Lays `data` over itself as two layers, and takes every figure.
pub fn layer(data: &[u8]) {
    let Some(summary) = summarise(&with_checksums(data)) else { return };
    let _ = Tree::of_layers([&windows::normalise(&summary.entries)[..]], &());
    let Ok(tree) = Tree::of_layers([&summary.entries[..]; 2], &()) else { return };
    let mut parcel = Parcel { layers: vec![Layer::default(); 2], ..Parcel::default() };
    if analyze::tree(&tree, &ProcessConfig::default(), &["/".into()], &mut parcel).is_ok() {
        assert!(parcel.installed_bytes <= Some(summary.file_bytes() + summary.file_bytes()));
        assert!(parcel.needed.is_none_or(|all| Some(all.bytes) == parcel.installed_bytes));
        assert_eq!(
            parcel.hidden.map(|hidden| hidden.bytes + parcel.installed_bytes.unwrap()),
            Some(summary.file_bytes() + summary.file_bytes())
        );
        assert!(parcel.sizes.unwrap().paths[SizeTree::ROOT] == parcel.installed_bytes.unwrap());
    }
}

/// Weighs `data` as a saved image.
pub fn archive(data: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, with_checksums(data)).unwrap();
    let location = Location::Saved { path: file.path().to_owned(), image: None };
    let http = Http::new(Duration::ZERO, Vec::new(), &());
    let request =
        Request { platform: None, wire_only: false, use_cache: false, scratch: None, http: &http, watch: &() };
    let mut parcel = Parcel::default();
    if image::weigh(&location, &request, &Summaries::new(false), &[], &mut parcel).is_ok() {
        assert!(parcel.installed_bytes.is_some() || !parcel.gaps.is_empty());
    }
}

/// Reads `data` as a program, as each loader's hints and as the commands that start an image.
pub fn program(data: &[u8]) {
    let mut builder = tar::Builder::new(Vec::new());
    let programs = ["sh", "env", "tini", "su", "chroot", "java", "python", "node"].map(|name| format!("bin/{name}"));
    for path in programs.iter().map(String::as_str).chain(["cnb/lifecycle/launcher"]) {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(0);
        builder.append_data(&mut header, path, io::empty()).unwrap();
    }
    let summary = summarise(&builder.into_inner().unwrap()).unwrap();
    needed::fuzz(data, &Tree::of_layers([&summary.entries[..]], &()).unwrap());
}

/// Reads `data` as each file that declares language packages, and as a program with modules built in.
pub fn declaration(data: &[u8]) {
    let size = data.len() as u64;
    let python = [Role::PythonMetadata, Role::PythonRecord, Role::PythonLines];
    for role in python.into_iter().chain([Role::NpmManifest, Role::Gemspec, Role::JavaArchive, Role::OsRelease]) {
        if let Some(Declared::Contents { parts, .. }) = declared::read(role, b"a-1.jar", size, data) {
            assert_eq!(parts.iter().filter_map(|(_, share)| *share).sum::<Bytes>(), Bytes(size));
        }
    }
    let found_in_pieces_of = |length| {
        let mut lookout = Lookout::for_program(data, size)?;
        data.chunks(length).for_each(|piece| lookout.see(piece));
        lookout.finish()
    };
    assert_eq!(found_in_pieces_of(7), found_in_pieces_of(4096));
}

/// Reads `data` as each package database in turn.
pub fn database(data: &[u8]) {
    /// A tree in which every file whose path holds this text has these contents. `$` ends a path.
    struct Holding<'a>(&'a str, &'a [u8]);

    impl Files for Holding<'_> {
        fn read(&self, path: &str) -> io::Result<Option<Cow<'_, [u8]>>> {
            let contents = match path.rsplit(['-', '.']).next() {
                // A database's write-ahead log is whatever follows its first two pages.
                Some("wal") => self.1.get(8192..),
                // Each package has one, so whole copies would make the work grow with the square of the input.
                Some("list" | "md5sums") => Some(&self.1[self.1.len().saturating_sub(256)..]),
                _ => Some(self.1),
            };
            Ok(contents.filter(|_| format!("{path}$").contains(self.0)).map(Cow::Borrowed))
        }

        fn list(&self, directory: &str) -> io::Result<Vec<String>> {
            Ok(Vec::from_iter(directory.contains(self.0).then(|| "a".to_owned())))
        }

        fn subdirectories(&self, directory: &str) -> io::Result<Vec<String>> {
            let names = String::from_utf8_lossy(self.1);
            let is_store = self.0 == directory;
            Ok(names.lines().filter(|_| is_store).map(str::to_owned).collect())
        }

        fn has_contents(&self, _path: &str) -> io::Result<bool> {
            Ok(false)
        }
    }

    let rpm = ["/rpm/Packages$", "/rpm/Packages.db", "/rpm/rpmdb.sqlite"];
    for place in ["/dpkg/", "/apk/", "/pacman/", "/pkg/", "/chisel/", "/nix/store"].into_iter().chain(rpm) {
        let _ = packages::inventory(&Holding(place, data), &());
    }
}
