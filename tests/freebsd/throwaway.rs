use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;

use nix::sys::signal::Signal;

use crate::rig::{Record, Rig, sh};
use crate::support;

#[test]
fn a_plain_user_is_told_that_a_jail_needs_root() {
    let rig = Rig::new();
    let mut command = rig.isoprof("fence --format json --protocol lmbench --probe syscall --fence jail");
    if support::is_root() {
        // The build directory may be closed to others.
        let copy = rig.path("isoprof");
        sh(&format!("cp '{}' '{}'", support::binary().display(), copy.display()));
        sh(&format!("chown -R nobody '{}'", rig.path("").display()));
        let mut as_nobody = std::process::Command::new(copy);
        as_nobody.args(command.get_args()).env("TMPDIR", &rig.tmp).current_dir(&rig.tmp).uid(65534).gid(65534);
        command = as_nobody;
    }
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    Record::of(&output).assert_status("jail", &["syscall"], "unavailable");
    assert!(support::stderr(&output).contains("run isoprof as root"));
    rig.assert_nothing_left();
}

#[test]
fn the_loader_has_the_same_files_to_read_in_a_jail() {
    let Some(rig) = Rig::as_root() else { return };
    let mut run = rig.start("--fence jail");
    let root = run.pause_in_jail(None).parameter("path");
    for file in ["/etc/libmap.conf", "/var/run/ld-elf.so.hints"] {
        sh(&format!("cmp {file} '{root}{file}'"));
    }
    run.end(Signal::SIGINT);
}

#[test]
fn every_probe_runs_in_a_jail() {
    let Some(rig) = Rig::as_root() else { return };
    let record = rig.fence("--fence jail --probe all");
    let probes = "call compute raw-syscall syscall io open page-fault pipe unix-socket tcp spawn";
    record.assert_status("jail", &probes.split(' ').collect::<Vec<_>>(), "measured");
    assert_eq!(record.seen("jail", "jailed"), Some("yes"));
    assert_eq!(record.seen("jail", "file system"), None);
    assert_eq!(record.shape("jail")["shares_host_cpu"], true);
    assert_eq!(record.phases("jail"), ["jail creation", "worker ready", "teardown"]);
}

#[test]
fn capsicum_stacks_on_a_jail_in_either_order() {
    let Some(rig) = Rig::as_root() else { return };
    // One run would take the two names for one fence.
    for fence in ["jail+capsicum", "capsicum+jail"] {
        let record = rig.fence(&format!("--fence {fence} --probe io,open"));
        record.assert_status(fence, &["io"], "measured");
        record.assert_status(fence, &["open"], "denied");
        let proof = record.shape(fence)["proof"].to_string();
        assert!(proof.contains("security.jail.jailed is 1") && proof.contains("ECAPMODE"), "{proof}");
    }
}

#[test]
fn capbench_raises_a_fresh_jail_for_each_series() {
    let Some(rig) = Rig::as_root() else { return };
    let record = Record::of(&rig.isoprof("fence --format json --protocol capbench --fence jail").output().unwrap());
    let series = &record.result("jail", "io")["series"];
    assert_eq!((series["operations"].as_u64(), series["fenced_ms"].as_array().unwrap().len()), (Some(200_000), 5));
    assert!(record.0["cold_start"][1]["samples_ms"].as_array().unwrap().len() >= 9);
    rig.assert_nothing_left();
}

#[test]
fn explain_takes_a_thin_jail_apart() {
    let Some(rig) = Rig::as_root() else { return };
    // Slow in any jail, so that a busy machine cannot hide the cause.
    let script = "[ $(/sbin/sysctl -n security.jail.jailed) = 0 ] || /bin/sleep 0.5";
    let options = format!("--fence jail --jail-profile thin --explain {}", support::time(30));
    let output = rig.isoprof(&format!("fence --format json {options} -- /bin/sh -c")).arg(script).output().unwrap();
    let record = Record::of(&output);
    let explanation = &record.0["explanations"][0];
    assert_eq!(explanation["cause"], "jail", "{explanation} {}", support::stderr(&output));
    assert_eq!(explanation["layers"][1]["layer"], "nullfs", "{explanation}");
    rig.assert_nothing_left();
}

#[test]
fn the_root_is_private_and_the_base_system_in_it_read_only() {
    let Some(rig) = Rig::as_root() else { return };
    fs::write(rig.path("secret"), "").unwrap();
    let mut run = rig.start("--fence jail");
    let jail = run.pause_in_jail(None);
    assert!(Path::new(&jail.parameter("path")).starts_with(&rig.tmp));
    for directory in ["/bin", "/lib", "/libexec", "/sbin", "/usr/bin", "/usr/lib", "/usr/sbin"] {
        let refusal = support::stderr(&jail.try_sh(&format!("mkdir {directory}/{}", rig.name())));
        assert!(refusal.contains("Read-only file system"), "{directory}: {refusal}");
    }
    jail.sh(&format!("test ! -e '{}'; test ! -e /dev/mem; test -c /dev/null", rig.path("secret").display()));
    assert_eq!(jail.sh("cut -d: -f2 /etc/master.passwd | sort -u"), "*");
    // A file that root may not remove until its flags are cleared.
    jail.sh("touch /tmp/stubborn; chflags uchg /tmp/stubborn");
    run.end(Signal::SIGINT);
    rig.assert_nothing_left();
}

#[test]
fn a_command_finds_the_hosts_files_but_cannot_write_the_base_system() {
    let Some(rig) = Rig::as_root() else { return };
    fs::write(rig.path("input"), "the same").unwrap();
    let script = "read -r text <input; jailed=$(/sbin/sysctl -n security.jail.jailed); \
                  test -w /bin/sh -o -w /etc && base=writable; echo $jailed $text ${base:-read-only} >>log";
    let mut command = rig.isoprof("fence --format json --fence jail --margin 99 -- /bin/sh -c");
    let output = command.arg(script).output().unwrap();
    assert!(output.status.success(), "{}", support::stderr(&output));
    Record::of(&output).assert_status("jail", &["command"], "measured");
    let seen = sh(&format!("sort -u '{}'", rig.path("log").display()));
    assert_eq!(seen, "0 the same writable\n1 the same read-only");
    rig.assert_nothing_left();
    assert!(rig.path("input").exists());
}
