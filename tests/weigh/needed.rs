//! What the entrypoint needs, by each loader's rules.

use serde_json::{Value, json};

use crate::rig::*;

const GLIBC: &str = "/lib64/ld-linux-x86-64.so.2";
const MUSL: &str = "/lib/ld-musl-x86_64.so.1";
const FREEBSD: &str = "/libexec/ld-elf.so.1";

/// Libraries that need nothing.
fn libraries(paths: &[&str]) -> Tar {
    paths.iter().fold(Tar::new(), |tar, path| tar.file(path, Elf::library(&[]).bytes()))
}

fn app(tar: Tar, program: &Elf) -> Image {
    Image::of([tar.program("opt/bin/app", program.bytes())]).with("Cmd", json!(["/opt/bin/app"]))
}

/// The paths that it needs, but for the program and its loader.
fn loaded(image: &Image) -> Value {
    let run = weigh_image(image, &[]);
    let paths = run.parcel()["needed"]["paths"].as_array().unwrap().iter();
    paths.filter(|path| !["/opt/bin/app", GLIBC, MUSL, FREEBSD].contains(&path.as_str().unwrap())).cloned().collect()
}

#[test]
fn path_symlinks_and_interpreters_are_followed() {
    let tar = libraries(&[GLIBC, "lib/libc.so.6.1", "lib/libunused.so"]).symlink("lib/libc.so.6", "libc.so.6.1");
    let elf = Elf::program(GLIBC, &["libc.so.6", "libgone.so"]).bytes();
    let tar = tar.program("srv/start", "#!/usr/bin/env bash\n").program("usr/bin/env", &elf).file("first/bash", "data");
    let tar = tar.symlink("second/bash", "../opt/bash5").program("opt/bash5", &elf).program("second/server", &elf);
    let image = Image::of([tar]).with("Env", json!(["PATH=/first:/second"])).with("WorkingDir", json!("/srv"));
    let run = weigh_image(&image.with("Entrypoint", json!(["./start"])).with("Cmd", json!(["server", "-v"])), &[]);
    let paths = ["/lib/libc.so.6.1", GLIBC, "/opt/bash5", "/second/server", "/srv/start", "/usr/bin/env"];
    assert_eq!(run.parcel()["needed"]["paths"], json!(paths));
    assert_eq!(run.parcel()["needed"]["bytes"], 3 * elf.len() + 2 * Elf::library(&[]).bytes().len() + 20);
    assert_eq!(run.parcel()["needed"]["missing"], json!(["libgone.so"]));
    assert!(run.shows("lower bound"));
}

#[test]
fn a_command_that_is_only_the_entrypoints_arguments_is_not_a_program() {
    let tar = Tar::new().program("bin/npm", "#!/bin/node\n").program("bin/node", "").program("bin/install", "");
    // In lower case, as in FreeBSD's images.
    let image = Image::of([tar]).with("entrypoint", json!(["npm"])).with("cmd", json!(["install"]));
    assert_eq!(loaded(&image), json!(["/bin/node", "/bin/npm"]));
    assert_eq!(loaded(&image.with("entrypoint", json!([""]))), json!(["/bin/install"]));
}

#[test]
fn glibc_takes_rpath_then_the_environment_then_runpath() {
    let tar = libraries(&[GLIBC, "opt/lib/libx.so", "env/libx.so", "usr/lib/libx.so"]);
    let program = Elf::program(GLIBC, &["libx.so"]);
    let rpath = Elf { rpath: Some("$ORIGIN/../lib"), ..program.clone() };
    let runpath = Elf { runpath: Some("/none:${ORIGIN}/../lib"), ..program.clone() };
    let with_environment = |program| app(tar.clone(), program).with("Env", json!(["LD_LIBRARY_PATH=/env"]));
    assert_eq!(loaded(&with_environment(&rpath)), json!(["/opt/lib/libx.so"]));
    assert_eq!(loaded(&with_environment(&runpath)), json!(["/env/libx.so"]));
    assert_eq!(loaded(&app(tar.clone(), &runpath)), json!(["/opt/lib/libx.so"]));
    assert_eq!(loaded(&app(tar, &program)), json!(["/usr/lib/libx.so"]));
}

#[test]
fn a_library_inherits_rpath_but_runpath_only_under_musl() {
    let tar = libraries(&[GLIBC, MUSL, "own/liby.so", "usr/lib/liby.so"])
        .file("own/libx.so", Elf::library(&["liby.so"]).bytes());
    let inner = |program: Elf| loaded(&app(tar.clone(), &program))[1].clone();
    assert_eq!(inner(Elf { rpath: Some("/own"), ..Elf::program(GLIBC, &["libx.so"]) }), "/own/liby.so");
    assert_eq!(inner(Elf { runpath: Some("/own"), ..Elf::program(GLIBC, &["libx.so"]) }), "/usr/lib/liby.so");
    assert_eq!(inner(Elf { runpath: Some("/own"), ..Elf::program(MUSL, &["libx.so"]) }), "/own/liby.so");
}

#[test]
fn each_loader_reads_its_own_list_of_places() {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let cache =
        [b"glibc-ld.so.cache1.1", &words(&[1, 0, 0, 0, 0, 0, 0, 0x303, 79, 72, 0, 0, 0])[..], b"/glibc/libx.so\0"];
    let hints = [&words(&[0x746e_6845, 1, 24, 9, 0, 8])[..], b"/freebsd\0"];
    let tar = libraries(&[GLIBC, MUSL, FREEBSD, "glibc/libx.so", "musl/libx.so", "freebsd/libx.so", "usr/lib/libx.so"]);
    let tar = tar.file("etc/ld.so.cache", cache.concat()).file("var/run/ld-elf.so.hints", hints.concat());
    let tar = tar.file("etc/ld-musl-x86_64.path", "/none\n/musl\n");
    for (loader, library) in [(GLIBC, "/glibc/libx.so"), (MUSL, "/musl/libx.so"), (FREEBSD, "/freebsd/libx.so")] {
        assert_eq!(loaded(&app(tar.clone(), &Elf::program(loader, &["libx.so"]))), json!([library]));
    }
}

#[test]
fn musl_is_known_under_the_name_of_glibcs_loader() {
    let program = Elf::program(GLIBC, &["libx.so", "libdl.so.2", "libc.so.6"]);
    let musl = libraries(&[MUSL, "usr/local/lib/libx.so"]);
    let in_libc = libraries(&["usr/lib/libc.so", "usr/local/lib/libx.so"]).symlink(MUSL, "/usr/lib/libc.so");
    let gcompat = libraries(&[MUSL, GLIBC, "lib/libgcompat.so.0", "usr/local/lib/libx.so"]);
    for (tar, paths) in [
        (musl.symlink(GLIBC, MUSL), json!(["/usr/local/lib/libx.so"])),
        (in_libc.symlink(GLIBC, MUSL), json!(["/usr/lib/libc.so", "/usr/local/lib/libx.so"])),
        (gcompat, json!(["/lib/libgcompat.so.0", "/usr/local/lib/libx.so"])),
    ] {
        let image = app(tar, &program);
        assert_eq!(loaded(&image), paths);
        assert_eq!(weigh_image(&image, &[]).parcel()["needed"]["missing"], json!([]));
    }
    let beside_real_glibc = app(libraries(&[MUSL, GLIBC, "usr/local/lib/libx.so"]), &program);
    assert_eq!(loaded(&beside_real_glibc), json!([]));
}

#[test]
fn glibc_under_another_prefix_looks_beside_itself() {
    let tar = libraries(&["store/glibc/lib/ld-linux.so.2", "store/glibc/lib/libc.so.6"]);
    let image = app(tar, &Elf::program("/store/glibc/lib/ld-linux.so.2", &["libc.so.6"]));
    assert_eq!(loaded(&image)[1], "/store/glibc/lib/libc.so.6");
}

#[test]
fn a_library_for_another_machine_is_passed_over() {
    let tar = libraries(&[GLIBC, "usr/lib/libx.so"])
        .file("lib/libx.so", Elf { machine: AARCH64, ..Elf::library(&[]) }.bytes());
    assert_eq!(loaded(&app(tar, &Elf::program(GLIBC, &["libx.so"]))), json!(["/usr/lib/libx.so"]));
}

#[test]
fn names_are_found_far_from_both_ends_of_a_large_program() {
    let program = Elf { padding: 10 << 20, ..Elf::program(GLIBC, &["libx.so.1"]) };
    assert_eq!(loaded(&app(libraries(&[GLIBC, "lib/libx.so.1"]), &program)), json!(["/lib/libx.so.1"]));
}

#[test]
fn keep_adds_roots_and_loops_end() {
    let tar = Tar::new().program("a", "#!/b\n").program("b", "#!/a\n").symlink("loop", "loop").sized("etc/app/conf", 5);
    let tar = tar
        .file("lib/libx.so", Elf::library(&["liby.so"]).bytes())
        .file("lib/liby.so", Elf::library(&["libx.so"]).bytes());
    let image = Image::of([tar]);
    assert!(weigh_image(&image, &[]).parcel()["needed"].is_null());
    let run = weigh_image(&image, &["--keep=/a", "--keep=etc/app/", "--keep=/loop", "--keep=/lib/libx.so"]);
    let needed = &run.failed("does not hold /loop")["needed"];
    assert_eq!(needed["paths"], json!(["/a", "/b", "/etc/app/conf", "/lib/libx.so", "/lib/liby.so"]));
    assert_eq!(needed["missing"], json!(["/loop"]));
}

#[test]
fn damaged_programs_never_panic() {
    let sound = Elf { rpath: Some("$ORIGIN"), ..Elf::program(GLIBC, &["libx.so"]) }.bytes();
    let mut random = fastrand::Rng::with_seed(1);
    let tar = (0..2000).fold(Tar::new(), |tar, number| {
        let mut bytes = sound.clone();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(4..bytes.len() - 8);
            bytes[at..at + random.usize(1..=8)].fill([0, 0xff, random.u8(..)][random.usize(..3)]);
        }
        tar.program(&format!("bin/{number}"), bytes)
    });
    assert_eq!(weigh_image(&Image::of([tar]), &["--keep", "/bin"]).parcel()["needed"]["files"], 2000);
}
