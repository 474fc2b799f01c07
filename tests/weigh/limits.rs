//! Each limit of docs/limits.md, tried under caps on memory and processor time.
//! Those that take long to reach without optimisation run with `cargo test --release -- --ignored limits`.

use std::os::unix::process::CommandExt;

use nix::sys::resource::{Resource, setrlimit};
use serde_json::json;
use tar::EntryType;

use crate::rig::*;

/// Without optimisation the program is many times slower.
const CPU_SECONDS: libc::rlim_t = if cfg!(debug_assertions) { 300 } else { 60 };

fn capped(home: &Home, arguments: &[&str]) -> Weighed {
    let mut command = home.command(arguments);
    let set_caps = || {
        setrlimit(Resource::RLIMIT_CPU, CPU_SECONDS, CPU_SECONDS)?;
        // Only on Linux does this cap cover all that is allocated and leave out what is merely reserved.
        Ok(if is_linux() { setrlimit(Resource::RLIMIT_DATA, 1 << 30, 1 << 30) } else { Ok(()) }?)
    };
    // SAFETY: setrlimit is a plain system call, which is safe between fork and exec.
    Weighed::of(unsafe { command.pre_exec(set_caps) })
}

#[track_caller]
fn assert_refused(store: &Store, limit: &str) {
    let home = Home::new();
    store.write(&home.path("layout"));
    capped(&home, &["oci:layout"]).failed(&format!("over the limit of {limit}"));
}

/// A layer that unpacks to each part repeated so many times.
fn repeating(parts: &[(&[u8], usize)]) -> Store {
    let blob = parts.iter().flat_map(|(part, count)| zstd(part).repeat(*count)).collect();
    Store::of(&Image { layers: vec![(GZIP_LAYER, blob)], ..Image::weighing(0) })
}

fn one_layer(tar: Tar) -> Store {
    Store::of(&Image::of([tar]))
}

#[test]
fn documents() {
    let padding = json!({"padding": "x".repeat(4 << 20)});
    assert_refused(
        &Store::edited(&Image::weighing(1), |it| it["annotations"] = padding.clone()),
        "4 MiB for a manifest",
    );
    assert_refused(&Store::of(&Image::weighing(1).with("Labels", padding)), "4 MiB for a manifest");
}

#[test]
fn indexes() {
    let nested = |depth, width| {
        let mut store = Store::default();
        let image = store.add(&Image::weighing(1));
        let top = (0..depth).fold(image, |inner, _| store.index(&vec![inner; width]));
        store.tag("latest", top);
        store
    };
    assert_eq!(Home::new().weigh(&[&Server::of(nested(8, 1)).image()]).parcel()["installed_bytes"], 1);
    assert_refused(&nested(9, 1), "8 indexes nested");
    assert_refused(&nested(7, 100), "4096 index entries");
}

#[test]
fn layers() {
    let stack =
        |count| Store::edited(&Image::weighing(1), |it| it["layers"] = vec![it["layers"][0].clone(); count].into());
    assert_eq!(Home::new().weigh(&[&Server::of(stack(1000)).image()]).parcel()["installed_bytes"], 1);
    assert_refused(&stack(1001), "1000 layers");
}

#[test]
fn bytes_stored_or_unpacked() {
    assert_refused(&Store::edited(&Image::weighing(1), |it| it["layers"][0]["size"] = u64::MAX.into()), "128 GiB");
    let bomb = header(EntryType::Regular, "zeros", "", 0o644, 200 << 30);
    assert_refused(&repeating(&[(bomb.as_bytes(), 1), (&[0; 1 << 20], 200 << 10)]), "128 GiB");
}

#[test]
fn a_limit_is_named_though_the_registry_then_stalls() {
    let bomb = header(EntryType::Regular, "zeros", "", 0o644, 200 << 30);
    let blob = [bomb.as_bytes(), &[0; 4096][..]].concat();
    let (layer, image) = (digest(&blob), Image { layers: vec![(GZIP_LAYER, blob)], ..Image::weighing(0) });
    let server = Server::meddling(Store::of(&image), &layer, |_, reply| reply.by(Delivery::StallAfter(1024)));
    Home::new().weigh(&[&server.image(), "--timeout=2s"]).failed("over the limit of 128 GiB");
}

#[test]
fn names_that_read_alike_do_not_share_one_nix_directory() {
    let store = format!("nix/store/{}-a", "0".repeat(32));
    let tar =
        Tar::new().sized(&format!("{store}\u{fffd}/file"), 7).pax(&[("path", &[store.as_bytes(), b"\x80"].concat())]);
    let run = weigh_image(&Image::of([tar.directory("renamed")]), &[]);
    let packages = run.parcel()["packages"]["items"].as_array().unwrap();
    assert_eq!(Vec::from_iter(packages.iter().map(|package| package["installed_bytes"].as_u64())), [None, None]);
}

#[test]
fn paths_headers_and_links() {
    assert_refused(&one_layer(Tar::new().sized(&"a/".repeat(2100), 0)), "4 KiB for a path");
    assert_refused(
        &one_layer(Tar::new().raw(&header(EntryType::XHeader, "x", "", 0, 8 << 30), b"")),
        "1 MiB for the extended headers",
    );
    assert_refused(&one_layer(Tar::new().symlink("a", "b").symlink("b", "a").sized("a/c", 0)), "255 symlinks");
}

#[test]
fn a_database_too_large_is_null_and_the_rest_is_weighed() {
    let status = header(EntryType::Regular, "var/lib/dpkg/status", "", 0o644, 513 << 20);
    assert_refused(&repeating(&[(status.as_bytes(), 1), (&[0; 1 << 20], 513)]), "512 MiB for a package database");
}

#[test]
fn lists_that_grow_beyond_their_input() {
    let setuid = |tar: Tar, name: u32| tar.entry(EntryType::Regular, &format!("short/{name}"), "", 0o4755, b"");
    assert_refused(
        &one_layer((0..40_000).fold(Tar::new().symlink("short", &"a".repeat(4000)), setuid)),
        "128 MiB for one list",
    );
    let preloading =
        Tar::new().file("etc/ld.so.preload", "a ".repeat(1 << 20)).program("app", Elf::program("/ld", &[]).bytes());
    assert_refused(&Store::of(&Image::of([preloading]).with("Cmd", json!(["/app"]))), "1 MiB for a loader's list");
}

#[test]
fn archive_members() {
    let home = Home::new();
    home.write("image.tar.zst", zstd(&Tar::new().directory("a").0.repeat(1000)).repeat(51));
    capped(&home, &["image.tar.zst"]).failed("over the limit of 50000 members");
}

#[test]
fn directories_that_paths_only_imply() {
    let deep = "/a".repeat(2000);
    assert_refused(
        &one_layer((0..1001).fold(Tar::new(), |tar, top| tar.sized(&format!("{top}{deep}"), 0))),
        "2000000 files",
    );
}

#[test]
#[ignore = "slow without optimisation"]
fn files() {
    assert_refused(&repeating(&[(&Tar::new().sized("a", 0).0.repeat(1000), 100_000)]), "2000000 files");
}

#[test]
#[ignore = "slow without optimisation"]
fn memory_for_names() {
    assert_refused(
        &repeating(&[(&Tar::new().sized(&"a".repeat(4000), 0).0.repeat(100), 10_000)]),
        "768 MiB for the names",
    );
}

#[test]
#[ignore = "slow without optimisation"]
fn steps_through_symlinks() {
    let detour = "d/../".repeat(800);
    let maze = (0..200)
        .fold(Tar::new().directory("d"), |tar, it| tar.symlink(&it.to_string(), &format!("{detour}{}", it + 1)));
    assert_refused(&repeating(&[(&maze.0, 1), (&Tar::new().sized("0/a", 0).0, 100_000)]), "100000000 path components");
}
