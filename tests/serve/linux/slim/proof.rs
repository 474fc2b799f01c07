//! What a slim image holds, and when it counts as proven.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use super::elsewhere::unpack_with_umoci;
use super::specimen::{Specimen, members, snapshot};
use crate::scene::Scene;
use crate::support::need_programs;

#[test]
fn an_image_that_answers_otherwise_is_not_left_and_replaces_no_good_one() {
    let Some(specimen) = Specimen::new() else { return };
    let scene = Scene::new();
    let before = snapshot(&scene.path("cwd"));
    specimen
        .serve(&scene, &["--slim=out", "--env=MANNER=listing"])
        .assert_no_image("its body differs from the original's");
    assert_eq!(snapshot(&scene.path("cwd")), before);

    let kept = specimen.serve(&scene, &["--slim=out", "--env=MANNER=listing", "--keep=/listed"]);
    kept.assert_proven();
    assert_eq!(kept.used()["slim"]["same_bodies"], true);
    let good = snapshot(&scene.path("cwd"));
    for (option, words) in [
        ("--env=MANNER=redirect", "it gave status 302 where the original gave status 200"),
        ("--env=MANNER=plugin", "(exit status: 3); its last output: no plugin was found"),
        ("--keep=/absent", "does not hold /absent"),
        ("--fence=epair", "the earlier one stays"),
    ] {
        let served = specimen.serve(&scene, &["--slim=out", option]);
        served.assert_no_image(words);
        assert!(served.used_paths().contains(&"/server"));
        assert_eq!(snapshot(&scene.path("cwd")), good, "{option}");
    }

    let unrepeatable = specimen.serve(&scene, &["--slim=out", "--env=MANNER=unrepeatable"]);
    unrepeatable.assert_proven();
    assert_eq!(unrepeatable.used()["slim"]["same_bodies"], false);
    assert!(!members(&scene.path("cwd/out")).contains_key("/listed/a"));
    assert_eq!(snapshot(&scene.path("cwd")).len(), good.len(), "blobs of the earlier image are left");
}

#[test]
fn owners_modes_attributes_links_and_long_names_come_through() {
    let Some(specimen) = Specimen::new().filter(|_| need_programs(&["umoci"])) else { return };
    let long = format!("certificates/{}", "long".repeat(40));
    specimen.write(&long, "certificate");
    specimen.link("kept/link", &format!("/{long}"));
    chown(specimen.path("seen/hard-1"), Some(3_000_000), Some(34)).unwrap();
    fs::set_permissions(specimen.path("seen/hard-1"), Permissions::from_mode(0o4754)).unwrap();
    fs::set_permissions(specimen.path("work"), Permissions::from_mode(0o1777)).unwrap();
    let net_raw = [0x0200_0000u32, 1 << 13, 0, 0, 0].map(u32::to_le_bytes).concat();
    xattr::set(specimen.path("seen/hard-1"), "security.capability", &net_raw).unwrap();
    xattr::set(specimen.path("work"), "user.note", b"a\n\0b").unwrap();

    let scene = Scene::new();
    let served = specimen.serve(&scene, &["--slim=out", "--keep=/kept"]);
    served.assert_proven();
    assert!(!served.used_paths().contains(&"/kept"));
    let root = unpack_with_umoci(&scene, &scene.path("cwd/out")).join("rootfs");
    for path in ["seen/hard-1", "seen/hard-2", "work", "start", "links/first", "kept/link", &long] {
        let [original, slim] = [specimen.path(path), root.join(path)].map(|path| {
            let it = path.symlink_metadata().unwrap();
            let attributes = ["security.capability", "user.note"].map(|name| xattr::get(&path, name).ok().flatten());
            let target = path.read_link().ok().map(|target| target.into_os_string());
            (it.uid(), it.gid(), it.mode(), it.modified().unwrap(), target, attributes)
        });
        assert_eq!(original, slim, "{path}");
    }
    assert_eq!(root.join("seen/hard-1").metadata().unwrap().nlink(), 2);
}

#[test]
fn each_database_keeps_the_entries_of_the_packages_that_remain() {
    let Some(specimen) = Specimen::new() else { return };
    let of_apk = "C:Q1=\nP:a-used\nV:1\nA:x86_64\nF:seen\nR:stat\n\n";
    specimen.write("lib/apk/db/installed", &format!("P:a-unused\nV:1\nF:unseen\nR:file\n\n{of_apk}"));
    specimen.write("usr/lib/os-release", "ID=test\n");
    specimen.link("etc/os-release", "../usr/lib/os-release");
    for (name, file) in [("used", "seen/thread"), ("unused", "unseen/target")] {
        specimen
            .write(&format!("var/lib/pacman/local/p-{name}-1/desc"), &format!("%NAME%\np-{name}\n\n%VERSION%\n1\n"));
        specimen.write(&format!("var/lib/pacman/local/p-{name}-1/files"), &format!("%FILES%\n{file}\n"));
    }
    for (name, file) in [("d-used", "seen/page"), ("d-unused", "listed/a")] {
        specimen.write(&format!("var/lib/dpkg/status.d/{name}"), &format!("Package: {name}\nVersion: 1\n"));
        specimen.write(&format!("var/lib/dpkg/status.d/{name}.md5sums"), &format!("0  {file}\n"));
    }
    fs::create_dir_all(specimen.path("var/db/pkg")).unwrap();
    let tables = "CREATE TABLE packages (id, name, version, arch); CREATE TABLE files (package_id, path);
        INSERT INTO packages VALUES (1, 'f-used', '1', ''), (2, 'f-unused', '1', '');
        INSERT INTO files VALUES (1, '/server'), (2, '/listed/b');";
    rusqlite::Connection::open(specimen.path("var/db/pkg/local.sqlite")).unwrap().execute_batch(tables).unwrap();

    let scene = Scene::new();
    let served = specimen.serve(&scene, &["--slim=out"]);
    served.assert_proven();
    assert_eq!(served.used()["packages"], 4);
    for package in served.record["parcels"][0]["packages"]["items"].as_array().unwrap() {
        assert_eq!(package["used"], package["name"].as_str().unwrap().ends_with("-used"), "{package}");
    }
    let weighed = crate::support::json(&scene.command(&["weigh", "oci:out", "--format=json"]).output().unwrap());
    let listed = weighed["parcels"][0]["packages"]["items"].as_array().unwrap();
    let names: Vec<_> = listed.iter().map(|package| package["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["a-used", "d-used", "f-unused", "f-used", "p-used"]);
    assert!(listed.iter().all(|package| package["installed_bytes"].is_u64()), "a list of files is gone");
    assert!(served.gaps_on_use().contains("the whole pkg database"), "{}", served.gaps_on_use());
    let members = members(&scene.path("cwd/out"));
    assert_eq!([&members["/lib/apk/db/installed"], &members["/usr/lib/os-release"]], [of_apk, "ID=test\n"]);
}
