//! What a slim image holds, and when it counts as proven.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use nix::sys::stat::{Mode, umask};

use super::elsewhere::{configure_with_umoci, unpack_with_umoci};
use super::specimen::{Specimen, members, snapshot};
use crate::rig::Served;
use crate::scene::Scene;
use crate::support::need_programs;

#[test]
fn an_image_that_answers_otherwise_is_not_left_and_replaces_no_good_one() {
    let Some(specimen) = Specimen::new() else { return };
    let scene = Scene::shared();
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
        ("--fence=epair", "the earlier one stays"),
    ] {
        let served = specimen.serve(&scene, &["--slim=out", option]);
        served.assert_no_image(words);
        assert!(served.used_paths().contains(&"/server"));
        assert_eq!(snapshot(&scene.path("cwd")), good, "{option}");
    }
    let mistyped = specimen.serve(&scene, &["--slim=out", "--keep=/absent"]);
    mistyped.assert_no_image("does not hold /absent");
    assert_eq!(mistyped.service()["results"].as_array().map_or(0, Vec::len), 0, "it was timed first");
    assert_eq!(snapshot(&scene.path("cwd")), good);

    let unrepeatable = specimen.serve(&scene, &["--slim=out", "--env=MANNER=unrepeatable"]);
    unrepeatable.assert_proven();
    assert_eq!(unrepeatable.used()["slim"]["same_bodies"], false);
    assert_eq!(["compared_statuses", "compared_bodies"].map(|count| &unrepeatable.used()["slim"][count]), [8, 0]);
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

    let scene = Scene::shared();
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

    // That image is at hand to show that a missing working directory is made for a user, whatever the umask is.
    configure_with_umoci(&scene.path("cwd/out"), &["--config.user=1234:1234", "--config.workingdir=/made/here"]);
    let mut command = scene.command(&["serve", "oci:out", "--format=json", "--fence=control", "--pairs=2"]);
    let narrow_the_umask = || {
        umask(Mode::S_IRWXG | Mode::S_IRWXO);
        Ok(())
    };
    // SAFETY: the hook makes one system call.
    unsafe { command.args(["--", "/server", "{port}"]).pre_exec(narrow_the_umask) };
    Served::of(&command.output().unwrap()).assert_measured("control");
}

#[test]
fn a_client_alone_compares_no_answer_and_so_proves_nothing() {
    let Some(specimen) = Specimen::new() else { return };
    let scene = Scene::shared();
    let served = specimen.serve(&scene, &["--slim=out", "--env=MANNER=redirect", "--load-command=true"]);
    assert_eq!((served.code, &served.used()["proven"]), (Some(0), &false.into()), "{}", served.stderr);
    assert_eq!((&served.used()["slim"]["same_bodies"], scene.path("cwd/out").exists()), (&false.into(), true));
    let record = scene.write("record.json", &served.record.to_string());
    let report = scene.command(&["report", &record]).output().unwrap().stdout;
    let report = Vec::from_iter(String::from_utf8(report).unwrap().split_whitespace()).join(" ");
    for words in ["and is not proven", "Proof none;", "the --load-command succeeded"] {
        assert!(report.contains(words), "{report}");
    }
    assert!(!report.contains("gave the"), "{report}");
}
