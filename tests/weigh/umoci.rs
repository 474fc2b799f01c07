//! The tree beside the one that `umoci unpack` writes.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use tar::EntryType;

use crate::rig::*;
use crate::support::{self, need_programs};

/// Few names, so that entries collide.
const NAMES: [&str; 4] = ["bin", "usr", "a", "b"];

fn random_path(random: &mut Rng) -> String {
    (0..random.usize(1..=3)).map(|_| NAMES[random.usize(..NAMES.len())]).collect::<Vec<_>>().join("/")
}

/// An extended header that gives the next entry an owner, a time and perhaps an attribute.
fn random_attributes(tar: Tar, random: &mut Rng) -> Tar {
    let (uid, gid, time) = (random.u32(..3).to_string(), random.u32(..3).to_string(), random.u32(1..1 << 31));
    let (time, name) = (format!("{time}.25"), format!("SCHILY.xattr.user.{}", random.u8(..2)));
    let records = [("uid", uid.as_bytes()), ("gid", gid.as_bytes()), ("mtime", time.as_bytes()), (&name, b"x")];
    tar.pax(&records[..random.usize(3..=4)])
}

pub fn random_layer(random: &mut Rng, files: &mut Vec<String>) -> Tar {
    (0..random.usize(1..10)).fold(Tar::new(), |tar, _| {
        let path = random_path(random);
        let (directory, name) = path.rsplit_once('/').unwrap_or((".", &path));
        let spelled = format!("{}{path}", ["", "./", "/", "../"][random.usize(..4)]);
        match random.u8(..16) {
            0..6 => {
                files.push(path.clone());
                let mode = [0o644, 0o755, 0o4755][random.usize(..3)];
                let contents = vec![random.u8(..); random.usize(..3000)];
                random_attributes(tar, random).entry(EntryType::Regular, &spelled, "", mode, &contents)
            }
            6..9 => {
                let mode = [0o755, 0o555, 0o1777][random.usize(..3)];
                random_attributes(tar, random).entry(EntryType::Directory, &spelled, "", mode, &[])
            }
            9..11 => tar.symlink(&spelled, &format!("{}{}", ["", "/", "../"][random.usize(..3)], random_path(random))),
            11..13 => match files.last() {
                Some(target) => tar.hard_link(&spelled, target),
                None => tar,
            },
            13..15 => tar.sized(&format!("{directory}/.wh.{name}"), 0),
            _ => tar.sized(&format!("{directory}/.wh..wh..opq"), 0),
        }
    })
}

/// Whether umoci could unpack the layout.
fn unpack(home: &Home) -> bool {
    let mut umoci = std::process::Command::new("umoci");
    umoci
        .args(["raw", "unpack", "--image", "layout:latest", "root"])
        .args((!support::is_root()).then_some("--rootless"));
    umoci.current_dir(home.path("")).output().unwrap().status.success()
}

/// Every file's path, and the figures that depend on sizes, modes and links. `--keep /` lists the paths.
fn assert_same_tree(home: &Home, context: &str) {
    let files = files_on_disk(&home.path("root"));
    let sizes: BTreeMap<_, _> = files.values().map(|&(inode, size, _)| (inode, size)).collect();
    let setuid: Vec<_> = files.iter().filter(|(_, it)| it.2 & 0o4000 != 0).map(|(path, _)| path).collect();
    let expected = json!([files.keys().collect::<Vec<_>>(), sizes.values().sum::<u64>(), sizes.len(), setuid]);

    let run = home.weigh(&["oci:layout", "dir:root", "--keep", "/", "--no-cache"]);
    let (image, directory) = (&run.record["parcels"][0], &run.record["parcels"][1]);
    assert!(image["installed_bytes"].is_u64(), "{context}: {}", run.stderr());
    let setuid: Vec<&Value> = image["privileged"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    let found = json!([image["needed"]["paths"], image["installed_bytes"], image["needed"]["files"], setuid]);
    assert_eq!(found, expected, "{context}");
    assert_eq!(image["executables"], directory["executables"], "{context}");
    assert_eq!(image["installed_bytes"], directory["installed_bytes"], "{context}");
}

/// `ISOPROF_STACKS` asks for more of them.
#[test]
fn random_stacks_of_layers_give_umocis_tree() {
    if !need_programs(&["umoci"]) {
        return;
    }
    let stacks = std::env::var("ISOPROF_STACKS").map_or(300, |count| count.parse().unwrap());
    let mut compared = 0;
    for seed in 0..stacks {
        let (home, mut random, mut files) = (Home::new(), Rng::with_seed(seed), Vec::new());
        let layers: Vec<_> = (0..random.usize(1..=4)).map(|_| random_layer(&mut random, &mut files)).collect();
        Store::of(&Image::of(layers)).write(&home.path("layout"));
        if unpack(&home) {
            assert_same_tree(&home, &format!("seed {seed}"));
            compared += 1;
        } else {
            let run = home.weigh(&["oci:layout"]);
            assert!(matches!(run.output.status.code(), Some(0 | 1)), "seed {seed}: {}", run.stderr());
        }
    }
    eprintln!("umoci unpacked {compared} of {stacks} stacks");
    assert!(compared > stacks / 4);
}

#[test]
fn odd_streams_give_umocis_tree() {
    if !need_programs(&["umoci"]) {
        return;
    }
    for (what, stream, _) in crate::layers::odd_streams() {
        let home = Home::new();
        Store::of(&Image::of_streams([stream])).write(&home.path("layout"));
        assert!(unpack(&home), "{what}");
        assert_same_tree(&home, what);
    }
}
