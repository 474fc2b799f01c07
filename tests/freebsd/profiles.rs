use nix::sys::signal::Signal;

use crate::rig::{Pool, Record, Rig, sh};
use crate::support;

#[test]
fn jail_starts_each_profile_as_it_is() {
    let Some(rig) = Rig::as_root() else { return };
    // A root with a base system in it, borrowed from a frozen run.
    let mut run = rig.start("--fence jail");
    let root = run.pause_in_jail(None).parameter("path");
    let jails = rig.path("jails");
    for profile in ["minimal", "service", "vnet", "thin"] {
        let text = std::fs::read_to_string(support::project_file(&format!("jail.conf.d/{profile}.conf"))).unwrap();
        let name = format!("{}_{profile}", rig.name());
        // Only where it lives, and what it is called, are this test's.
        let mut text = text.replace(&format!("isoprof_{profile}"), &name);
        if profile == "service" {
            text = text.replace("/var/jails/$name", &root).replace("mount.devfs;", "");
        }
        let conf = rig.path("jail.conf");
        std::fs::write(&conf, text.replace("/var/jails", jails.to_str().unwrap())).unwrap();
        sh(&format!("mkdir -p '{0}/{name}/dev' '{0}/{name}.files/dev'", jails.display()));
        sh(&format!("jail -f '{0}' -c {name}; jls -j {name}; jail -f '{0}' -r {name}", conf.display()));
    }
    run.end(Signal::SIGINT);
    rig.assert_nothing_left();
}

#[test]
fn vnet_has_a_loopback_of_its_own_and_no_other_interface() {
    let Some(rig) = Rig::as_root() else { return };
    let interfaces = sh("ifconfig -l");
    let record = rig.fence("--fence jail --jail-profile vnet --probe tcp");
    record.assert_status("jail", &["tcp"], "measured");
    assert_eq!(record.seen("jail", "vnet"), Some("yes"));
    assert_eq!(sh("ifconfig -l"), interfaces);
}

#[test]
fn thin_works_on_nullfs() {
    let Some(rig) = Rig::as_root() else { return };
    let record = rig.fence("--fence jail --jail-profile thin --probe io,spawn");
    record.assert_status("jail", &["io", "spawn"], "measured");
    assert_eq!(record.seen("jail", "file system"), Some("nullfs"));
}

#[test]
fn service_boots_with_no_network_and_times_the_rc_script() {
    let Some(rig) = Rig::as_root() else { return };
    let record = rig.fence("--fence jail --jail-profile service --probe syscall,tcp");
    record.assert_status("jail", &["syscall"], "measured");
    record.assert_status("jail", &["tcp"], "denied");
    assert_eq!(record.phases("jail"), ["jail creation", "/etc/rc", "worker ready", "teardown", "service jail start"]);
    assert!(record.shape("jail")["idle_memory_bytes"].as_u64().unwrap() > 0, "syslogd and cron are running");
}

#[test]
fn service_never_boots_on_the_hosts_files() {
    let Some(rig) = Rig::as_root() else { return };
    let output =
        rig.isoprof("fence --format json --fence jail --jail-profile service --margin 99 -- true").output().unwrap();
    Record::of(&output).assert_status("jail", &["command"], "unavailable");
    rig.assert_nothing_left();
}

#[test]
fn a_clone_never_starts_its_owners_services() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let snapshot = pool.snapshot(
        &rig,
        "mkdir -p bin etc usr/local/etc/rc.d usr/local/etc/cron.d var/cron/tabs
         printf '#!/bin/sh\\n# PROVIDE: owner\\ntouch /owners-service-ran\\n' >etc/rc; chmod +x etc/rc
         for copy in bin/sh etc/rc.conf etc/rc.local usr/local/etc/rc.d/owner; do cp etc/rc $copy; done
         echo '@reboot root touch /owners-service-ran' >usr/local/etc/cron.d/owner
         echo '@reboot touch /owners-service-ran' >var/cron/tabs/root",
    );
    let mut run = rig.start(&format!("--fence jail --jail-profile service --zfs {snapshot}"));
    let jail = run.pause_in_jail(None);
    jail.sh("test -s /var/run/cron.pid; test -x /usr/local.*/etc/rc.d/owner");
    jail.sh("test ! -e /owners-service-ran; test ! -e /var/cron/tabs/root; test ! -e /usr/local/etc");
    assert_eq!(jail.parameter("ip4 ip6"), "disable disable");
    run.end(Signal::SIGTERM);
    rig.assert_nothing_left();
}
