//! The tree beside the one that `umoci unpack` writes: contents, links, owners, modes, times and attributes.

use std::process::Command;

use fastrand::Rng;
use tar::EntryType;

use super::*;
use crate::support::{self, is_root, need, need_programs};
use crate::umoci::random_layer;

const TYPE_BITS: u32 = 0o170_000;
const DIRECTORY: u32 = 0o040_000;
const DEVICES: [u32; 2] = [0o020_000, 0o060_000];

fn can_compare() -> bool {
    need_programs(&["umoci"]) && need("root", is_root())
}

/// Unpacks `name`, and has umoci unpack `layout`, which holds the same image. False if umoci refuses it.
fn compare(home: &Home, name: &str, layout: &Path) -> bool {
    fs::write(home.path("now"), "").unwrap();
    let began = home.path("now").metadata().unwrap().mtime();
    let mut umoci = Command::new("umoci");
    umoci.args(["raw", "unpack", "--image", &format!("{}:latest", layout.display())]).arg(home.path("umoci"));
    if !umoci.output().unwrap().status.success() {
        return false;
    }
    let found = survey(&unpack(home, name).dir);
    let mut expected = survey(&home.path("umoci"));
    expected.retain(|_, it| !DEVICES.contains(&(it.mode & TYPE_BITS)));
    for (path, it) in &mut expected {
        // umoci leaves the time of unpacking on a directory that it implied, or changed by way of another.
        let is_from_the_clock = it.mode & TYPE_BITS == DIRECTORY && (began..began + 600).contains(&it.modified.0);
        if is_from_the_clock && let Some(ours) = found.get(path) {
            it.modified = ours.modified;
        }
    }
    assert_same(&found, &expected, name);
    true
}

fn compare_image(image: &Image) -> bool {
    let home = Home::new();
    compare(&home, &layout(&home, image), &home.path("layout"))
}

/// `ISOPROF_STACKS` asks for more of them.
#[test]
fn random_stacks_of_layers() {
    if !can_compare() {
        return;
    }
    let stacks = std::env::var("ISOPROF_STACKS").map_or(300, |count| count.parse().unwrap());
    let mut compared = 0;
    for seed in 0..stacks {
        println!("seed {seed}");
        let (mut random, mut files) = (Rng::with_seed(seed), Vec::new());
        let layers: Vec<_> = (0..random.usize(1..=4)).map(|_| random_layer(&mut random, &mut files)).collect();
        compared += u64::from(compare_image(&Image::of(layers)));
    }
    assert!(compared > stacks / 4, "umoci unpacked only {compared}");
}

#[test]
fn odd_streams_and_rare_attributes() {
    if !can_compare() {
        return;
    }
    for (what, stream, _) in crate::layers::odd_streams() {
        assert!(compare_image(&Image::of_streams([stream])), "{what}");
    }
    let owner: [(&str, &[u8]); 3] = [("uid", b"3000000"), ("gid", b"5"), ("mtime", b"-86400.5")];
    let rare = Tar::new()
        .pax(&owner)
        .entry(EntryType::Directory, "./", "", 0o750, &[])
        .pax(&[owner[0], ("SCHILY.xattr.security.capability", &CAPABILITY)])
        .entry(EntryType::Regular, "ping", "", 0o6755, b"program")
        .pax(&owner)
        .symlink("link", "nowhere")
        .hard_link("second-link", "link")
        .pax(&owner)
        .entry(EntryType::Fifo, "fifo", "", 0o622, &[]);
    assert!(compare_image(&Image::of([rare.clone(), Tar::new().file(".wh.link", "")])));
    assert!(compare_image(&Image::of([rare.clone(), Tar::new().hard_link("old", "ping"), rare])));
}

#[test]
fn the_corpus() {
    let Some(corpus) = support::corpus().filter(|_| can_compare() && need_programs(&["skopeo"])) else { return };
    let mut compared = 0;
    for entry in fs::read_dir(corpus.join("images")).unwrap() {
        let (home, path) = (Home::new(), entry.unwrap().path());
        let is_converted = ["docker-archive", "oci-archive"].iter().any(|format| {
            let mut skopeo = Command::new("skopeo");
            skopeo.args(["--insecure-policy", "copy", "--dest-compress-format=gzip"]).current_dir(home.path(""));
            skopeo.arg(format!("{format}:{}", path.display())).arg("oci:layout:latest");
            skopeo.output().unwrap().status.success()
        });
        let is_compared = is_converted && compare(&home, path.to_str().unwrap(), &home.path("layout"));
        println!("{}: compared {is_compared}", path.display());
        compared += usize::from(is_compared);
    }
    assert!(compared >= 5, "skopeo and umoci read only {compared}");
}

#[test]
fn debians_nginx_and_redis() {
    for variable in ["ISOPROF_DEBIAN_NGINX", "ISOPROF_DEBIAN_REDIS"] {
        let layout = std::env::var_os(variable).map(PathBuf::from);
        if !need("debian-images", layout.is_some()) || !can_compare() {
            return;
        }
        let layout = layout.unwrap();
        assert!(compare(&Home::new(), &format!("oci:{}", layout.display()), &layout));
    }
}
