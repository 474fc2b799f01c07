//! What a service finds in its root, and what the trace makes of that.

use std::fs;
use std::os::unix::process::CommandExt;

use nix::sys::stat::{Mode, umask};
use serde_json::json;

use crate::rig::{Pool, Rig, sh};
use crate::serve::{make_root, serve_for_its_record};
use crate::support;

/// Adds a shell and chroot(8), and then runs `script` in the root's directory.
fn make_root_with_a_shell(rig: &Rig, script: &str) {
    make_root(rig);
    let programs = "/bin/sh /usr/sbin/chroot";
    sh(&format!(
        "cd '{}' && for it in {programs} $(ldd -f '%p ' {programs} | grep -o '/[^ :]*\\.so[^ ]*'); do
            mkdir -p .$(dirname $it) && cp -f $it .$it; done; {script}",
        rig.path("root").display()
    ));
}

/// The command that serves only if `script` succeeds.
fn after(script: &str) -> String {
    format!("-- /bin/sh -ec '{script}; exec /server __server {{host}}:{{port}}'")
}

#[test]
fn an_instance_has_the_roots_hard_links_and_its_mounts_follow_its_symlinks() {
    let Some(rig) = Rig::as_root() else { return };
    let outside = rig.path("outside");
    let links = format!("ln one two; ln one covered; ln -s usr/home home; ln -s '{}' away", outside.display());
    make_root_with_a_shell(&rig, &format!("mkdir usr/home; : >usr/home/other; : >one; {links}"));
    sh(&format!("cd '{}' && mkdir host outside && echo text >host/file", rig.path("").display()));
    let mounts = "--mount host:/home/web --mount host:/away/web --mount host/file:/covered";
    let checks = after(
        "[ /one -ef /two ]; [ -L /home ]; [ -f /home/other ]; [ -s /usr/home/web/file ]; [ -s /away/web/file ]; \
         [ -s /covered ]; [ ! -s /one ]",
    );
    serve_for_its_record(&rig, &format!("dir:root --fence control {mounts} {checks}"));
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0, "a symlink was followed out of the root");

    let Some(pool) = Pool::create(&rig) else { return };
    serve_for_its_record(&rig, &format!("dir:root --fence control --zfs {} {mounts} {checks}", pool.name));
}

#[test]
fn a_root_is_not_copied_to_a_dataset_without_room() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    make_root(&rig);
    sh(&format!("zfs set quota=8m {}", pool.name));
    let before = pool.state();
    let arguments = format!("serve dir:root --fence control --zfs {} -- /server __server {{host}}:{{port}}", pool.name);
    let complaint = support::stderr(&rig.isoprof(&arguments).output().unwrap());
    assert!(complaint.contains("there is no room") && complaint.contains("give --zfs"), "{complaint}");
    rig.assert_nothing_left();
    assert_eq!(pool.state(), before);
}

#[test]
fn the_trace_follows_a_chroot_and_holds_no_path_of_isoprofs() {
    let Some(rig) = Rig::as_root() else { return };
    let tmp = rig.tmp.to_str().unwrap();
    let links = "ln -s /cell door; ln -s /inner cell/link";
    make_root_with_a_shell(&rig, &format!("mkdir -p cell '.{tmp}'; : >inner; : >cell/inner; {links}"));
    // It is no program, but the kernel has looked it up by then.
    let command = after("/usr/sbin/chroot /door /link || :");
    let record = serve_for_its_record(&rig, &format!("dir:root --fence control {command}"));
    let parcel = &record["parcels"][0];
    let paths = parcel["used"]["paths"].as_array().unwrap_or_else(|| panic!("{}", parcel["gaps"]));
    let are_used = ["/door", "/cell/link", "/cell/inner", "/inner", tmp].map(|path| paths.contains(&json!(path)));
    assert_eq!(are_used, [true, true, true, false, false], "{paths:?}");
}

#[test]
fn a_user_can_enter_the_working_directory_that_is_made_under_any_umask() {
    let Some(rig) = Rig::as_root() else { return };
    make_root_with_a_shell(&rig, "mkdir usr/home; ln -s /usr/home home; chmod -R a+rX .");
    let dir = rig.path("").display().to_string();
    let diff_id = sh(&format!("cd '{dir}' && tar -cf layer.tar -C root . && sha256 -q layer.tar"));
    let config = json!({ "config": { "User": "1234:1234", "WorkingDir": "/home/made/here" },
        "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{diff_id}")] } });
    let manifest = json!([{ "Config": "config.json", "Layers": ["layer.tar"] }]);
    fs::write(rig.path("config.json"), config.to_string()).unwrap();
    fs::write(rig.path("manifest.json"), manifest.to_string()).unwrap();
    sh(&format!("cd '{dir}' && tar -cf image.tar manifest.json config.json layer.tar"));

    let checks = after("[ . -ef /usr/home/made/here ]; [ $(umask) = 0022 ]");
    let mut command = rig.isoprof(&format!("serve image.tar --fence control --pairs 2 --format json {checks}"));
    let narrow_the_umask = || {
        umask(Mode::S_IRWXG | Mode::S_IRWXO);
        Ok(())
    };
    // SAFETY: the hook makes one system call.
    let output = unsafe { command.pre_exec(narrow_the_umask) }.output().unwrap();
    assert_eq!(
        support::json(&output)["services"][0]["results"][0]["status"],
        "measured",
        "{}",
        support::stderr(&output)
    );
    rig.assert_nothing_left();
}
