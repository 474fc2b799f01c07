//! Whatever a tar says, unpacking stays inside its directory and within its limits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;
use tar::EntryType;

use super::*;

fn refusal(home: &Home, image: &Image) -> String {
    match try_unpack(home, &layout(home, image), &()) {
        Err(Error::Failed(reason)) => reason,
        other => panic!("{other:?}"),
    }
}

#[test]
fn paths_and_links_resolve_inside_the_root() {
    let home = Home::new();
    home.write("outside/precious", "mine");
    let outside = home.path("outside").display().to_string();
    let before = survey(&home.path("outside"));
    let lower = Tar::new()
        .file("../../outside/dots", "1")
        .file(&format!("{outside}/absolute"), "2")
        .symlink("out", &outside)
        .symlink("up", "../../outside")
        .symlink("last", &format!("{outside}/precious"));
    let upper = Tar::new()
        .file("out/through", "3")
        .file("up/precious", "4")
        .file("out/.wh.precious", "")
        .hard_link("link-to-a-link", "last")
        .file("last", "5")
        .entry(EntryType::Directory, "up", "", 0o777, &[]);

    let dir = unpack(&home, &layout(&home, &Image::of([lower, upper]))).dir;
    assert_same(&survey(&home.path("outside")), &before, "outside");
    let inside = [format!("{outside}/absolute"), format!("{outside}/through")];
    let mut expected = vec!["/last", "/outside/dots", "/outside/precious", &inside[0], &inside[1]];
    expected.sort_unstable();
    assert_eq!(Vec::from_iter(files_on_disk(&dir).into_keys()), expected);

    for target in [format!("{outside}/precious"), "../../outside/precious".into(), "out/precious".into()] {
        let image = Image::of([Tar::new().symlink("out", &outside).hard_link("stolen", &target)]);
        assert!(refusal(&home, &image).contains("hard link"), "{target}");
    }
}

#[test]
fn nothing_that_would_steer_an_overlay_is_written() {
    let home = Home::new();
    let names = ["trusted.overlay.opaque", "user.overlay.redirect", "user.fuseoverlayfs.opaque", "security.selinux"];
    let keys = names.map(|name| format!("SCHILY.xattr.{name}"));
    let mut records: Vec<(&str, &[u8])> = keys.iter().map(|key| (key.as_str(), &b"y"[..])).collect();
    records.push(("SCHILY.xattr.user.note", b"kept"));
    let layer = Tar::new()
        .pax(&records)
        .directory("directory")
        .pax(&records)
        .file("file", "")
        .entry(EntryType::Char, "whiteout", "", 0o666, &[])
        .entry(EntryType::Block, "disk", "", 0o666, &[])
        .hard_link("disk-again", "disk");

    let found = survey(&unpack(&home, &layout(&home, &Image::of([layer]))).dir);
    assert_eq!(Vec::from_iter(found.keys()), ["", "directory", "file"].map(Path::new));
    for name in ["directory", "file"] {
        let xattrs = &found[Path::new(name)].xattrs;
        assert_eq!(xattrs["user.note"], b"kept");
        assert!(!xattrs.values().any(|value| value == b"y"), "{xattrs:?}");
    }
}

#[test]
fn the_users_are_read_from_the_image_and_never_from_the_host() {
    let home = Home::new();
    let hosts = home.write("passwd", "web:x:1:1::/host:\n").display().to_string();
    let linked = Tar::new().symlink("etc/passwd", &hosts);
    let as_web = |layer| Image::of([layer]).with("User", json!("web"));
    assert!(refusal(&home, &as_web(linked.clone())).contains("user web"));

    let own = linked.file(&hosts, "web:x:33:34::/srv:\n");
    let user = unpack(&home, &layout(&home, &as_web(own))).startup.user;
    assert_eq!((user.uid, user.gid, user.home.as_deref()), (33, 34, Some("/srv")));
}

#[test]
fn what_cannot_be_written_faithfully_is_refused() {
    let home = Home::new();
    let sparse = |size: &str, map: &str| {
        Tar::new()
            .pax(&[("GNU.sparse.size", size.as_bytes()), ("GNU.sparse.map", map.as_bytes())])
            .file("holes", "data")
    };
    for (layer, cause) in [
        (Tar::new().pax(&[("uid", b"4294967295")]).file("a", ""), "an owner that no system has"),
        (sparse("10", "8,4"), "damaged map"),
        (sparse("10", "0,2,1,2"), "damaged map"),
        (sparse("10", "0,9"), "cut short"),
        (sparse("18446744073709551615", "0,4"), "over the limit of 128 GiB"),
    ] {
        let reason = refusal(&home, &Image::of([layer]));
        assert!(reason.contains(cause), "{reason}");
    }
    assert!(refusal(&home, &Image::weighing(5).on("windows/amd64")).contains("Windows"));
}

/// Acts once the parcel has been weighed and its directory made.
struct OnceWriting<F> {
    dir: PathBuf,
    has_acted: AtomicBool,
    /// Returns whether to stop.
    act: F,
}

impl<F: Fn() -> bool + Sync> Watch for OnceWriting<F> {
    fn stop_requested(&self) -> bool {
        let should_stop = self.has_acted.load(Relaxed) || (self.dir.exists() && (self.act)());
        self.has_acted.store(should_stop, Relaxed);
        should_stop
    }
}

#[test]
fn a_layer_that_changes_after_it_was_weighed_is_refused() {
    let home = Home::new();
    let stream = |contents| Tar::new().file("d/a", contents).plain();
    let mut image = Image::weighing(1);
    image.layers = vec![("application/vnd.oci.image.layer.v1.tar", stream("honest"))];
    let name = layout(&home, &image);
    let blob = home.path("layout").join(blob_path(&digest(&stream("honest"))));
    let swap = || {
        if fs::read(&blob).unwrap() != stream("forged") {
            fs::write(&blob, stream("forged")).unwrap();
        }
        false
    };
    let watch = OnceWriting { dir: home.path("scratch/root"), has_acted: false.into(), act: swap };
    assert!(try_unpack(&home, &name, &watch).unwrap_err().to_string().contains("do not match its digest"));
}

#[test]
fn a_stopped_run_leaves_nothing() {
    let home = Home::new();
    let watch = OnceWriting { dir: home.path("scratch/root/data"), has_acted: false.into(), act: || true };
    let name = layout(&home, &Image::of([Tar::new().sized("data", 4 << 20)]));
    assert!(matches!(try_unpack(&home, &name, &watch), Err(Error::Interrupted)));
}

#[cfg(target_os = "linux")]
#[test]
fn room_is_checked_before_anything_is_written() {
    use nix::mount::{MsFlags, mount, umount};
    use nix::sched::{CloneFlags, unshare};

    // The mounts are seen by this thread alone, and by those that it starts.
    let is_private = unshare(CloneFlags::CLONE_NEWNS).is_ok()
        && mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>).is_ok();
    if !crate::support::need("root", is_private) {
        return;
    }
    let home = Home::new();
    let small = home.path("small");
    fs::create_dir(&small).unwrap();
    mount(Some("tmpfs"), &small, Some("tmpfs"), MsFlags::empty(), Some("size=20m,nr_inodes=400")).unwrap();
    let many = (0..500).fold(Tar::new(), |tar, number| tar.file(&number.to_string(), ""));
    let outcomes = [Tar::new().sized("large", 8 << 20), many, Tar::new().sized("fits", 1 << 20)].map(|layer| {
        let name = layout(&home, &Image::of([layer]));
        let mut options = Options::new([&name]);
        options.cache = false;
        weigh::unpack(&name, &options, &small.join("root"), &()).map(|_| ()).map_err(|error| error.to_string())
    });
    umount(&small).unwrap();
    let [large, many, fits] = outcomes;
    assert!(large.unwrap_err().contains("MiB are needed"));
    assert!(many.unwrap_err().contains("inodes are needed"));
    assert_eq!(fits, Ok(()));
}
