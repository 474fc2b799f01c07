//! Services in jails, over an epair and under Capsicum.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::rig::{Pool, Rig, sh, wait_for};
use crate::support;

/// The service of a run in which every fence was measured, and which left the machine as it was.
fn serve(rig: &Rig, arguments: &str) -> Value {
    serve_for_its_record(rig, arguments)["services"][0].take()
}

pub fn serve_for_its_record(rig: &Rig, arguments: &str) -> Value {
    let interfaces = sh("ifconfig -l");
    let output = rig.isoprof(&format!("serve --format json --pairs 2 {arguments}")).output().unwrap();
    assert!(output.status.success(), "{}", support::stderr(&output));
    rig.assert_nothing_left();
    assert_eq!(sh("ifconfig -l"), interfaces);
    let record = support::json(&output);
    for result in record["services"][0]["results"].as_array().unwrap() {
        assert_eq!((&result["status"], &result["errors"]), (&json!("measured"), &json!(0)), "{result}");
        assert!(result["cpu"]["fenced_ns"].as_f64() > Some(0.0) && result["memory_bytes"].as_u64() > Some(1 << 20));
    }
    record
}

fn each(service: &Value, field: &str) -> Vec<String> {
    service["fences"].as_array().unwrap().iter().map(|shape| shape[field].to_string()).collect()
}

#[test]
fn the_built_in_server_is_served_in_a_jail_over_an_epair_and_under_capsicum() {
    let Some(rig) = Rig::as_root() else { return };
    let service = serve(&rig, "");
    assert_eq!(each(&service, "fence").join(" "), r#""control" "jail" "jail+epair" "capsicum""#);
    let proofs = each(&service, "proof");
    assert!(proofs[2].contains("outside its jail") && proofs[3].contains("capability mode"), "{proofs:?}");
}

/// A root whose only program is isoprof's own server.
pub fn make_root(rig: &Rig) {
    let copy = format!(
        "mkdir root && cp '{0}' root/server && for it in /libexec/ld-elf.so.1 $(ldd -f '%p ' '{0}' | grep -o '/[^ :]*\\.so[^ ]*'); do
            mkdir -p root$(dirname $it) && cp $it root$it; done",
        support::binary().display()
    );
    sh(&format!("cd '{}' && {copy}", rig.path("").display()));
}

const SERVE_A_ROOT: &str = "dir:root --fence epair -- /server __server {host}:{port}";

#[test]
fn a_root_is_served_from_copies_and_from_clones() {
    let Some(rig) = Rig::as_root() else { return };
    make_root(&rig);
    fs::write(rig.path("root/unused"), "unused").unwrap();
    let record = serve_for_its_record(&rig, &format!("--slim slim {SERVE_A_ROOT}"));
    let (copied, used) = (&record["services"][0], &record["parcels"][0]["used"]);
    assert!(used["proven"] == true && rig.path("slim/index.json").exists(), "{used}");
    assert_eq!(used["slim"]["installed_bytes"], record["parcels"][0]["installed_bytes"].as_u64().unwrap() - 6);
    assert_eq!(copied["baseline"], "jail");
    assert!(each(copied, "proof")[1].contains("files are out of sight"), "{copied}");

    let Some(pool) = Pool::create(&rig) else { return };
    let before = pool.state();
    let cloned = serve(&rig, &format!("--zfs {} {SERVE_A_ROOT}", pool.name));
    assert!(each(&cloned, "settings")[1].contains("clone of the golden snapshot"), "{cloned}");
    assert_eq!(pool.state(), before);
}

const PROGRAMS: [&str; 2] = ["/usr/local/etc/rc.d/web", "/usr/local/sbin/web"];
const SHARED: &str = "/usr/local/share/web";

/// Its service fails if it finds what an earlier instance wrote. It reaches its files through a symlink, from a
/// parent's working directory, and from a descriptor, as `rm -r` does.
fn make_repository(rig: &Rig) {
    let script = format!(
        "#!/bin/sh\n[ ! -e /var/db/ran ] || exit 1\n: >/var/db/ran\n\
         cd {SHARED} && cat link && (cd at && cat ../relative) && rm -r at\n\
         /usr/local/sbin/web __server 0.0.0.0:80 &\n"
    );
    let staged = |file: &str| rig.path("stage").join(&file[1..]);
    let shared = ["link", "at/deep", "linked", "relative", "unused"].map(|name| format!("{SHARED}/{name}"));
    let files = [&PROGRAMS.map(str::to_owned)[..], &shared].concat();
    files.iter().for_each(|file| fs::create_dir_all(staged(file).parent().unwrap()).unwrap());
    fs::copy(support::binary(), staged(PROGRAMS[1])).unwrap();
    fs::write(staged(PROGRAMS[0]), script).unwrap();
    fs::set_permissions(staged(PROGRAMS[0]), fs::Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink("linked", staged(&shared[0])).unwrap();
    shared[1..].iter().for_each(|file| fs::write(staged(file), file).unwrap());
    let files = Value::from_iter(files.into_iter().map(|file| (file, "-")));
    let manifest = json!({ "name": "web", "version": "1.0", "origin": "www/web", "comment": "web", "desc": "web",
        "maintainer": "none", "www": "none", "prefix": "/usr/local", "files": files });
    fs::write(rig.path("manifest"), manifest.to_string()).unwrap();
    let pkg = "/usr/local/sbin/pkg-static";
    sh(&format!(
        "cd '{}' && {pkg} create -f tar -r stage -M manifest -o repo && {pkg} repo repo",
        rig.path("").display()
    ));
}

#[test]
fn a_package_is_installed_once_and_every_instance_starts_from_that_snapshot() {
    let has_pkg = Path::new("/usr/local/sbin/pkg-static").exists();
    let Some(rig) = Rig::as_root().filter(|_| support::need("pkg", has_pkg)) else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    make_repository(&rig);
    let golden = pool.snapshot(&rig, "echo mine > note");
    let before = pool.state();
    let record = serve_for_its_record(&rig, &format!("pkg:web --pkg-repo repo --port 80 --zfs {golden}"));
    let service = &record["services"][0];
    assert_eq!(service["command"], json!(["/usr/sbin/service", "web", "onestart"]));
    assert_eq!(each(service, "fence").join(" "), r#""control" "jail+epair""#);
    assert_eq!(pool.state(), before);
    assert_uses_its_own_files(&record["parcels"][0]);
}

fn assert_uses_its_own_files(parcel: &Value) {
    let shared = ["at/deep", "link", "linked", "relative"].map(|name| format!("{SHARED}/{name}"));
    let expected = [&PROGRAMS.map(str::to_owned)[..], &shared].concat();
    assert_eq!(parcel["used"]["paths"], json!(expected), "{}", parcel["gaps"]);
    assert_eq!((&parcel["used"]["files"], &parcel["used"]["packages"]), (&json!(5), &json!(1)));
    assert_eq!(parcel["packages"]["items"][0]["used"], true);
}

#[test]
fn a_package_tells_what_it_uses_without_zfs_too() {
    let has_pkg = Path::new("/usr/local/sbin/pkg-static").exists();
    let Some(rig) = Rig::as_root().filter(|_| support::need("pkg", has_pkg)) else { return };
    make_repository(&rig);
    let record = serve_for_its_record(&rig, "pkg:web --pkg-repo repo --port 80 --fence control");
    assert_uses_its_own_files(&record["parcels"][0]);
}

#[test]
fn nothing_remains_after_a_signal_at_any_moment() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    make_root(&rig);
    let before = (pool.state(), sh("ifconfig -l"));
    let count = std::env::var("ISOPROF_TEST_INTERRUPTIONS").map_or(4, |count| count.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(7);
    for signal in [Signal::SIGINT, Signal::SIGKILL].into_iter().cycle().take(count) {
        let mut command = rig.isoprof(&format!("serve --time 10m --baseline epair --zfs {} {SERVE_A_ROOT}", pool.name));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let run = wait_for("a jail", || rig.jails().first().and_then(|jail| jail.name().ok()));
        std::thread::sleep(Duration::from_millis(rng.u64(..300)) * support::slowdown());
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        child.wait().unwrap();
        if signal == Signal::SIGKILL {
            rig.clean();
        }
        rig.assert_nothing_left();
        assert!(!sh("jls name").contains(&run[.."isoprof-abcdefghij".len()]), "a network's jail is left");
        assert_eq!((pool.state(), sh("ifconfig -l")), before);
    }
}
