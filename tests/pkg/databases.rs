//! Package databases in `dir:` roots.

use std::fs;
use std::os::unix::fs::symlink;

use rusqlite::Connection;

use crate::repository::Repository as Directory;
use crate::run::{Weighed, weigh_capped};

fn root(files: &[(&str, &[u8])]) -> Directory {
    let root = Directory::empty();
    for (path, contents) in [("usr/bin/one", &[0; 10][..]), ("usr/bin/two", &[0; 200])].iter().chain(files) {
        root.write(path, contents);
    }
    root
}

fn weigh(root: &Directory) -> Weighed {
    weigh_capped([format!("dir:{}", root.path())])
}

/// The root lists the packages `one` and `two`, each with the file of its name.
#[track_caller]
fn assert_one_and_two(root: &Directory, manager: &str) {
    let weighed = weigh(root).succeeded();
    let found = ["name", "version", "installed_bytes", "manager"].map(|field| weighed.each(field));
    assert_eq!(found, ["one two", "1-1 2:2-1", "10 200", &format!("{manager} {manager}")]);
}

#[test]
fn dpkg_leaves_out_what_was_removed_and_follows_merged_directories() {
    let status = "\u{feff}Package: one\r\nStatus: install ok installed\r\nVersion: 1-1\r\nDescription: x\r\n Package: no\r\n\r\n\
        Package: two\nStatus: install ok unpacked\nArchitecture: amd64\nVersion: 1\n\n\
        Package: gone\nStatus: deinstall ok config-files\nVersion: 3\n\n\
        Package: never\nStatus: purge ok not-installed\n";
    let root = root(&[
        ("var/lib/dpkg/status", status.as_bytes()),
        (
            "var/lib/dpkg/updates/0001",
            b"Package: two\nStatus: install ok installed\nArchitecture: amd64\nVersion: 2:2-1\n",
        ),
        ("var/lib/dpkg/info/one.list", b"/.\n/bin\n/bin/one\n"),
        ("var/lib/dpkg/info/two:amd64.list", b"/bin/one\n"),
        ("var/lib/dpkg/diversions", b"/bin/one\n/bin/two\none\n"),
    ]);
    symlink("usr/bin", root.file("bin")).unwrap();
    assert_one_and_two(&root, "dpkg");
}

#[test]
fn distroless_has_a_stanza_a_file() {
    let root = root(&[
        ("var/lib/dpkg/status.d/one", b"Package: one\nVersion: 1-1\n"),
        ("var/lib/dpkg/status.d/one.md5sums", b"00  usr/bin/one\n"),
        ("var/lib/dpkg/status.d/two.1", b"Package: two\nVersion: 2:2-1"),
        ("var/lib/dpkg/info/two.md5sums", b"00  ./usr/bin/two\n"),
    ]);
    assert_one_and_two(&root, "dpkg");
}

#[test]
fn apk_is_found_in_either_place() {
    for place in ["lib/apk/db/installed", "usr/lib/apk/db/installed"] {
        let installed = b"P:one\nV:1-1\nF:usr/bin\nR:one\n\nP:two\nV:2:2-1\nF:usr\nF:usr/bin\nR:two\n";
        assert_one_and_two(&root(&[(place, installed)]), "apk");
    }
}

#[test]
fn pacman_has_a_directory_a_package() {
    let root = root(&[
        ("var/lib/pacman/local/ALPM_DB_VERSION", b"9\n"),
        ("var/lib/pacman/local/one-1-1/desc", b"%NAME%\none\n\n%VERSION%\n1-1\n"),
        ("var/lib/pacman/local/one-1-1/files", b"%FILES%\nusr/\nusr/bin/one\n\n%BACKUP%\nusr/bin/two\n"),
        ("var/lib/pacman/local/two-2:2-1/desc", b"%NAME%\ntwo\n\n%VERSION%\n2:2-1\n"),
        ("var/lib/pacman/local/two-2:2-1/files", b"%FILES%\nusr/bin/two\n"),
    ]);
    assert_one_and_two(&root, "pacman");
}

fn sqlite(root: &Directory, path: &str, statements: &str) -> Connection {
    root.write(path, "");
    let database = Connection::open(root.file(path)).unwrap();
    database.execute_batch(statements).unwrap();
    database
}

const LOCAL_SQLITE: &str = "var/db/pkg/local.sqlite";
const PKG_TABLES: &str = "CREATE TABLE packages (id INTEGER PRIMARY KEY, name, version, arch);
    CREATE TABLE files (path, package_id);
    INSERT INTO packages VALUES (1, 'one', '1-1', 'FreeBSD:15:amd64');
    INSERT INTO files VALUES ('/usr/bin/one', 1);";

#[test]
fn pkg_is_read_with_what_its_log_has_committed() {
    let root = root(&[]);
    let later = "PRAGMA journal_mode = WAL; PRAGMA cache_size = 1;
        INSERT INTO packages VALUES (2, 'two', '2:2-1', 'FreeBSD:15:amd64');
        INSERT INTO files VALUES ('/usr/bin/two', 2);
        BEGIN; INSERT INTO packages VALUES (3, 'uncommitted', hex(zeroblob(100000)), '');";
    let _still_open = sqlite(&root, LOCAL_SQLITE, &format!("{PKG_TABLES}{later}"));
    assert!(fs::metadata(root.file("var/db/pkg/local.sqlite-wal")).unwrap().len() > 100_000);
    assert_one_and_two(&root, "pkg");
}

/// The header of `one` or `two`.
fn rpm_header(name: &str) -> Vec<u8> {
    let text = |text: &str| [text.as_bytes(), b"\0"].concat();
    let mut tags =
        vec![(1116, vec![0; 4]), (1000, text(name)), (1002, text("1")), (1117, text(name)), (1118, text("/usr/bin/"))];
    tags.extend(if name == "one" {
        vec![(1001, text("1"))]
    } else {
        vec![(1001, text("2")), (1003, vec![0, 0, 0, 2])]
    });
    let (mut index, mut data) = (Vec::new(), Vec::<u8>::new());
    for (tag, value) in &tags {
        index.extend([*tag, 0, data.len() as u32, 1].map(u32::to_be_bytes).concat());
        data.extend(value);
    }
    [[tags.len() as u32, data.len() as u32].map(u32::to_be_bytes).concat(), index, data].concat()
}

fn put(file: &mut [u8], at: usize, parts: &[&[u8]]) {
    let bytes = parts.concat();
    file[at..at + bytes.len()].copy_from_slice(&bytes);
}

fn ndb() -> Vec<u8> {
    let words = |words: [usize; 3]| words.map(|word| (word as u32).to_le_bytes()).concat();
    let mut file = [b"Slot\0\0\0\0\0\0\0\0\0\0\0\0".repeat(256), vec![0; 512]].concat();
    put(&mut file, 0, &[b"RpmP", &words([0, 0, 1])]);
    for (number, header) in [(1, rpm_header("one")), (2, rpm_header("two"))] {
        let block = 240 + 16 * number;
        put(&mut file, 16 + 16 * number, &[b"Slot", &words([number, block, 16])]);
        put(&mut file, 16 * block, &[b"BlbS", &words([number, 0, header.len()]), &header]);
    }
    file
}

/// Big-endian, with `one` in its hash page and `two` in an overflow page.
fn berkeley_db() -> Vec<u8> {
    let (short, word) = (|it: usize| (it as u16).to_be_bytes(), |it: usize| (it as u32).to_be_bytes());
    let (one, two) = (rpm_header("one"), rpm_header("two"));
    let mut file = vec![0; 3 * 512];
    put(&mut file, 12, &[&word(0x0006_1561), &word(9), &word(512), &[0; 8], &word(2)]);
    put(&mut file, 512 + 20, &[&short(4), &[0, 0, 0, 13]]);
    let items = [
        vec![1, 0, 0, 0, 1],
        [&[1], &one[..]].concat(),
        vec![1, 0, 0, 0, 2],
        [[3, 0, 0, 0], word(2), word(two.len())].concat(),
    ];
    let mut start = 512;
    for (index, item) in items.iter().enumerate() {
        start -= item.len();
        put(&mut file, 512 + 26 + 2 * index, &[&short(start)]);
        put(&mut file, 512 + start, &[item]);
    }
    put(&mut file, 1024 + 22, &[&short(two.len()), &[0, 7], &two]);
    file
}

#[test]
fn rpm_is_read_from_each_store_and_place() {
    assert_one_and_two(&root(&[("usr/lib/sysimage/rpm/Packages.db", &ndb())]), "rpm");
    assert_one_and_two(&root(&[("var/lib/rpm/Packages", &berkeley_db())]), "rpm");
    let root = root(&[]);
    let [one, two] = ["one", "two"].map(|name| hex::encode(rpm_header(name)));
    let statements = format!("CREATE TABLE Packages (blob); INSERT INTO Packages VALUES (x'{one}'), (x'{two}')");
    drop(sqlite(&root, "usr/share/rpm/rpmdb.sqlite", &statements));
    assert_one_and_two(&root, "rpm");
}

#[test]
fn azure_linux_distroless_has_a_list_in_place_of_a_database() {
    let manifest = b"one\t1-1\t7\t7\tVendor\t(none)\t10\tx86_64\t0\tone.src.rpm\ntwo\t2-1\t7\t7\tVendor\t2\t9\tnoarch\t2\ttwo.src.rpm\n";
    let weighed = weigh(&root(&[("var/lib/rpmmanifest/container-manifest-2", manifest)])).succeeded();
    let found = ["name", "version", "arch", "installed_bytes"].map(|field| weighed.each(field));
    assert_eq!(found, ["one two", "1-1 2:2-1", "x86_64 noarch", "null null"]);
}

const CHISEL_MANIFEST: &str = "var/lib/chisel/manifest.wall";
const CHISEL_LINES: &str = r#"{"jsonwall":"1.0","schema":"1.0","count":7}
{"kind":"content","slice":"one_bins","path":"/usr/bin/one"}
{"kind":"package","name":"one","version":"1-1","sha256":"00","arch":"amd64"}
{"kind":"package","name":"two","version":"2:2-1","sha256":"00","arch":"all"}
{"kind":"path","path":"/usr/bin/","mode":"0755","slices":["one_bins","two_bins"]}
{"kind":"path","path":"/usr/bin/one","mode":"0755","slices":["one_bins","one_all"],"size":10}
{"kind":"path","path":"/usr/bin/two","mode":"0755","slices":["two_bins"],"size":200}
"#;

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

#[test]
fn chisel_has_a_manifest_and_a_status_file_beside_it_adds_no_package() {
    let root = root(&[(CHISEL_MANIFEST, &zstd(CHISEL_LINES)), ("etc/debian_version", b"13\n")]);
    assert_one_and_two(&root, "chisel");
    root.write("var/lib/dpkg/status", "Package: one\nVersion: 1-1\n\nPackage: two\nVersion: 2:2-1\n");
    assert_one_and_two(&root, "chisel");
}

#[test]
fn a_chisel_manifest_that_is_damaged_or_too_large_gives_no_count() {
    let whole = zstd(CHISEL_LINES);
    for (manifest, words) in [
        (whole[..whole.len() - 5].to_vec(), "manifest.wall"),
        (zstd(&CHISEL_LINES.replace(r#""schema":"1.0""#, r#""schema":"2.0""#)), "schema 2.0"),
        (zstd(&CHISEL_LINES.replace("two_bins", "three_bins")), "a package that it does not list"),
        (zstd(&format!("{CHISEL_LINES}{}{{}}", " ".repeat(1 << 20))), "1 MiB for one line"),
        (zstd(&" ".repeat(1 << 20)).repeat(5000), "128 MiB for a Chisel manifest"),
    ] {
        assert!(weigh(&root(&[(CHISEL_MANIFEST, &manifest)])).failed("packages", words).parcel["packages"].is_null());
    }
}

fn in_nix_store(name: &str) -> String {
    format!("nix/store/{}-{name}", "0a".repeat(16))
}

#[test]
fn each_directory_of_a_nix_store_is_a_package() {
    let root = root(&[
        (&in_nix_store("apache-httpd-2.4.62-man/share/man/a"), &[0; 3]),
        (&in_nix_store("shop/bin/shop"), &[0; 40]),
        (&in_nix_store("shop/lib/data"), &[0; 500]),
        (&in_nix_store("shop.drv"), b"not a package"),
        (&in_nix_store("shop.drv.chroot/a"), b"not a package"),
        ("nix/store/.links/a", b"not a package"),
        ("etc/os-release", b"ID=nixos\n"),
    ]);
    symlink("/usr", root.file(&in_nix_store("link-1.0"))).unwrap();
    let weighed = weigh(&root).succeeded();
    let found = ["name", "version", "installed_bytes", "manager"].map(|field| weighed.each(field));
    assert_eq!(found, ["apache-httpd shop", "2.4.62-man ", "3 540", "nix nix"]);
}

#[test]
fn packages_that_no_database_lists_are_not_zero() {
    for sign in [
        "etc/os-release",
        "usr/lib/os-release",
        "etc/alpine-release",
        "usr/bin/apt-get",
        "usr/share/doc/libc6/copyright",
        "usr/local/sbin/pkg",
        "opt/conda/conda-meta/python.json",
    ] {
        let parcel = weigh(&root(&[(sign, b"x"), ("var/lib/dpkg/status", b"")])).succeeded().parcel;
        assert!(parcel["packages"].is_null() && parcel["gaps"].to_string().contains("no database lists"), "{sign}");
    }
    let debian_with_nix = root(&[("etc/debian_version", b"13\n"), (&in_nix_store("shop/a"), b"x")]);
    assert!(weigh(&debian_with_nix).succeeded().parcel["packages"].is_null());
    let apk_with_guix = root(&[("lib/apk/db/installed", b"P:one\nV:1\n"), ("gnu/store/a-hello/a", b"x")]);
    weigh(&apk_with_guix).failed("packages", "Guix");
}

#[test]
fn a_freebsd_base_system_and_an_unused_manager_have_no_packages() {
    let base = root(&[("etc/os-release", b"ID=freebsd\n"), ("libexec/ld-elf.so.1", b"x"), ("usr/sbin/pkg", b"x")]);
    for root in [base, root(&[("usr/lib/opkg/status", b"")])] {
        assert_eq!(weigh(&root).succeeded().parcel["packages"]["count"], 0);
    }
}

#[test]
fn no_database_is_zero_and_an_unreadable_one_is_unknown() {
    assert_eq!(weigh(&root(&[])).succeeded().parcel["packages"]["count"], 0);
    for (path, manager) in [
        ("var/lib/dpkg/status", "dpkg"),
        ("lib/apk/db/installed", "apk"),
        ("var/lib/pacman/local/x/desc", "pacman"),
        ("var/lib/rpm/Packages", "rpm"),
        ("var/lib/rpm/Packages.db", "rpm"),
        ("var/lib/rpm/rpmdb.sqlite", "rpm"),
        ("var/lib/rpm/data.mdb", "rpm"),
        ("var/lib/rpmmanifest/container-manifest-2", "rpm"),
        (LOCAL_SQLITE, "pkg"),
        ("var/lib/dpkg/status/a-directory", "dpkg"),
        ("lib/apk/db/installed/a-directory", "apk"),
        ("var/lib/dpkg/info/without-status.list", "dpkg"),
        ("usr/lib/opkg/status", "opkg"),
        ("var/db/pkg/dev-lang/python-3.13/CONTENTS", "Portage"),
        ("var/db/pkg/curl-8.1/+CONTENTS", "pkgsrc or pkg_add"),
        ("usr/pkg/pkgdb/curl-8.1/+CONTENTS", "pkgsrc"),
        ("gnu/store/abc-hello-2.12/bin/hello", "Guix"),
        ("var/db/xbps/pkgdb-0.38.plist", "xbps"),
        ("var/lib/pkgtools/packages/bash-5.2-x86_64-1", "Slackware"),
        ("lib/apk/db/installed.adb", "apk v3"),
        (CHISEL_MANIFEST, "chisel"),
    ] {
        let weighed = weigh(&root(&[(path, b"not a database")]));
        let parcel = weighed.failed("packages", &format!("cannot read the {manager} database")).parcel;
        assert!(parcel["packages"].is_null() && parcel["executables"].is_object(), "{path}");
    }
}

#[test]
fn a_database_cannot_point_at_the_hosts_files() {
    let outside = root(&[("status", b"Package: secret\nVersion: 1\n"), ("x.list", b"/usr/bin/two\n")]);
    let linked = root(&[("var/lib/dpkg/lock", b"")]);
    symlink(outside.file("status"), linked.file("var/lib/dpkg/status")).unwrap();
    assert!(!weigh(&linked).failed("packages", "a link to nothing").stdout.contains("secret"));
    let stanza = format!("Package: {}{}/x\nVersion: 1\n", "../".repeat(20), outside.path());
    assert_eq!(weigh(&root(&[("var/lib/dpkg/status", stanza.as_bytes())])).succeeded().each("installed_bytes"), "null");
}

#[test]
fn a_small_database_cannot_take_endless_time_or_memory() {
    let endless = "CREATE VIEW packages AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n)
        SELECT id, 'x' AS name, '1' AS version, '' AS arch FROM n";
    let computed = "CREATE TABLE packages (id, version, arch, size, name AS (hex(zeroblob(size))));
        INSERT INTO packages VALUES (1, '1', '', 1); PRAGMA writable_schema = ON;
        UPDATE sqlite_schema SET sql = replace(sql, 'zeroblob(size)', 'zeroblob(400000000)')";
    for (statements, words) in [(endless, "local.sqlite"), (computed, "computed, not stored")] {
        let root = root(&[]);
        drop(sqlite(&root, LOCAL_SQLITE, statements));
        weigh(&root).failed("packages", words);
    }
    let long_paths = format!("P:x\nV:1\nF:{}\n{}", "d".repeat(1 << 20), "R:f\n".repeat(100_000));
    weigh(&root(&[("lib/apk/db/installed", long_paths.as_bytes())])).failed("packages", "256 MiB");
}

#[test]
fn one_large_file_under_many_names_is_refused() {
    let desc = [&b"%NAME%\nx\n\n%VERSION%\n1\n\n%ARCH%\nany\n\n"[..], &vec![b'\n'; 8 << 20]].concat();
    let root = root(&[("var/lib/pacman/local/0/desc", &desc)]);
    for name in 1..1000 {
        symlink("0", root.file(&format!("var/lib/pacman/local/{name}"))).unwrap();
    }
    weigh(&root).failed("packages", "1 GiB for all the package database files");
}

#[test]
fn random_damage_gives_a_count_or_a_reason() {
    let made = root(&[]);
    drop(sqlite(&made, LOCAL_SQLITE, &format!("PRAGMA page_size = 512; {PKG_TABLES}")));
    let local = fs::read(made.file(LOCAL_SQLITE)).unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    for (path, sound) in
        [("var/lib/rpm/Packages.db", ndb()), ("var/lib/rpm/Packages", berkeley_db()), (LOCAL_SQLITE, local)]
    {
        let used: Vec<_> = (0..sound.len()).filter(|&at| sound[at] != 0 && !b"Slot".contains(&sound[at])).collect();
        for round in 0..20 {
            let mut damaged = sound.clone();
            damaged[used[random.usize(..used.len())].saturating_sub(random.usize(..3))] = random.u8(..);
            let weighed = weigh(&root(&[(path, &damaged)]));
            let expected = if weighed.parcel["packages"].is_null() { 1 } else { 0 };
            assert_eq!(weighed.code, Some(expected), "{path}, round {round}: {}", weighed.stderr);
        }
    }
}
