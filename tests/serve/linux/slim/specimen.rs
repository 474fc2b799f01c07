//! A small root whose service touches known paths, and ways to read the image that is made of it.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::rig::Served;
use crate::scene::Scene;
use crate::support::{is_root, need, need_programs, project_file};

/// In `/seen`. Each is named for the way in which it is reached.
pub const SEEN_FILES: &str =
    "chrooted hard-1 i386 linked made-link openat openat2 page proc relative shutdown stat thread";
const OTHER_FILES: &str = "unseen/file unseen/target listed/a listed/b moved/inside work/old sockets/old";
const LINKS: [(&str, &str); 7] = [
    ("links/first", "../links//second"),
    ("links/second", "/seen/linked"),
    ("links/seen", "/seen"),
    ("links/interpreter", "../server"),
    ("seen/chrooted-link", "/chrooted"),
    ("seen/lstat", "/unseen/target"),
    ("seen/readlink", "/unseen/target"),
];

pub struct Specimen {
    dir: TempDir,
}

impl Specimen {
    pub fn new() -> Option<Self> {
        if !need("root", is_root()) || !need_programs(&["cc"]) {
            return None;
        }
        let specimen = Self { dir: tempfile::tempdir_in("/tmp").unwrap() };
        fs::set_permissions(specimen.path(""), Permissions::from_mode(0o755)).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-static", "-pthread", "-w", "-o"]).arg(specimen.path("server"));
        assert!(compiler.arg(project_file("tests/serve/linux/slim/specimen.c")).status().unwrap().success());
        SEEN_FILES.split(' ').for_each(|name| specimen.write(&format!("seen/{name}"), name));
        OTHER_FILES.split(' ').for_each(|path| specimen.write(path, path));
        LINKS.into_iter().for_each(|(path, target)| specimen.link(path, target));
        for path in ["seen/hard-2", "unseen/hard-3"] {
            fs::hard_link(specimen.path("seen/hard-1"), specimen.path(path)).unwrap();
        }
        specimen.write("start", "#! /links/interpreter\n");
        fs::set_permissions(specimen.path("start"), Permissions::from_mode(0o755)).unwrap();
        Some(specimen)
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.dir.path().join(inside)
    }

    pub fn write(&self, inside: &str, text: &str) {
        fs::create_dir_all(self.path(inside).parent().unwrap()).unwrap();
        fs::write(self.path(inside), text).unwrap();
    }

    pub fn link(&self, inside: &str, target: &str) {
        fs::create_dir_all(self.path(inside).parent().unwrap()).unwrap();
        symlink(target, self.path(inside)).unwrap();
    }

    pub fn name(&self) -> String {
        format!("dir:{}", self.dir.path().display())
    }

    /// The shortest run that gives figures.
    pub fn command(&self, scene: &Scene, options: &[&str]) -> Command {
        let mut command = scene.command(&["serve", &self.name(), "--format=json", "--fence=control"]);
        command.args(options).args(["--pairs=2", "--", "/start", "{port}"]);
        command
    }

    pub fn serve(&self, scene: &Scene, options: &[&str]) -> Served {
        let output = self.command(scene, options).output().unwrap();
        scene.assert_nothing_left();
        Served::of(&output)
    }
}

impl Served {
    pub fn used(&self) -> &Value {
        &self.record["parcels"][0]["used"]
    }

    pub fn used_paths(&self) -> Vec<&str> {
        let paths = self.used()["paths"].as_array().unwrap_or_else(|| panic!("{}", self.record["parcels"][0]["gaps"]));
        paths.iter().map(|path| path.as_str().unwrap()).collect()
    }

    /// The kinds and reasons of the gaps on `used`.
    pub fn gaps_on_use(&self) -> String {
        let gaps = self.record["parcels"][0]["gaps"].as_array().unwrap().iter().filter(|gap| gap["field"] == "used");
        gaps.map(|gap| format!("{}: {}\n", gap["kind"].as_str().unwrap(), gap["reason"].as_str().unwrap())).collect()
    }

    #[track_caller]
    pub fn assert_proven(&self) {
        assert_eq!((self.code, &self.used()["proven"]), (Some(0), &true.into()), "{}", self.stderr);
    }

    #[track_caller]
    pub fn assert_no_image(&self, words: &str) {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        assert!(self.stderr.contains("no slim image was written") && self.stderr.contains(words), "{}", self.stderr);
        assert!(self.used()["proven"] != true && self.used()["slim"].is_null(), "{}", self.used());
    }
}

/// Every name at or beneath `dir`, with the contents of the files.
pub fn snapshot(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(dir).into_iter().map(|entry| entry.unwrap().into_path());
    entries.map(|path| (path.clone(), fs::read(path).unwrap_or_default())).collect()
}

pub fn blob(layout: &Path, descriptor: &Value) -> PathBuf {
    layout.join("blobs").join(descriptor["digest"].as_str().unwrap().replace(':', "/"))
}

pub fn document(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

pub fn manifest(layout: &Path) -> Value {
    document(&blob(layout, &document(&layout.join("index.json"))["manifests"][0]))
}

/// The contents of each member of a slim image's layer, by its absolute path.
pub fn members(layout: &Path) -> BTreeMap<String, String> {
    let layer = File::open(blob(layout, &manifest(layout)["layers"][0])).unwrap();
    let mut members = BTreeMap::new();
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(layer)).entries().unwrap() {
        let mut entry = entry.unwrap();
        let mut contents = Vec::new();
        entry.read_to_end(&mut contents).unwrap();
        let path = format!("/{}", entry.path().unwrap().to_str().unwrap().trim_end_matches('/'));
        members.insert(path, String::from_utf8_lossy(&contents).into_owned());
    }
    members.remove("/.").unwrap();
    members
}
