use std::fs;

use nix::sys::signal::Signal;

use crate::rig::{Pool, Record, Rig, UsersJail, sh};
use crate::support;

#[test]
fn a_new_dataset_is_filled_from_the_base_system() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let before = pool.state();
    let record = rig.fence(&format!("--fence jail,jail+capsicum --probe io,spawn --zfs {}", pool.name));
    record.assert_status("jail", &["io", "spawn"], "measured");
    record.assert_status("jail+capsicum", &["io"], "measured");
    assert_eq!(record.phases("jail"), ["rollback", "jail creation", "worker ready", "teardown"]);
    assert!(record.shape("jail")["clone_bytes"].as_u64().unwrap() > 1 << 20);
    assert_eq!(record.seen("jail", "file system"), None, "the host works on the dataset too");
    assert_eq!(pool.state(), before);
}

#[test]
fn the_properties_that_a_dataset_inherits_are_recorded() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    sh(&format!("zfs set compression=lz4 recordsize=16K sync=disabled {}", pool.name));
    let record = rig.fence(&format!("--fence jail --probe syscall --zfs {}", pool.name));
    let settings = &record.shape("jail")["settings"];
    for (name, value) in [("compression", "lz4"), ("recordsize", "16384"), ("sync", "disabled"), ("encryption", "off")]
    {
        assert_eq!(settings[name], value, "{settings}");
    }
}

#[test]
fn the_default_fences_get_intervals_on_a_dataset() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let output =
        rig.isoprof(&format!("fence --format json --zfs {} {}", pool.name, support::time(20))).output().unwrap();
    assert!(output.status.success(), "{}", support::stderr(&output));
    let record = Record::of(&output);
    for fence in ["jail", "capsicum", "jail+capsicum"] {
        let result = record.result(fence, "io");
        assert!(result["ci95_pct"][0].as_f64().unwrap() < result["ci95_pct"][1].as_f64().unwrap(), "{result}");
    }
    rig.assert_nothing_left();
}

#[test]
fn a_file_written_in_one_series_is_gone_in_the_next() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let zfs = format!("--zfs {}", pool.snapshot(&rig, "echo golden >kept"));
    // Without ZFS it stays, which shows that the rollback is what removes it.
    for (options, next_series) in
        [("", "changed written"), (&zfs, "golden"), (&format!("{zfs} --jail-profile thin"), "golden")]
    {
        let mut run = rig.start(&format!("--fence jail {options}"));
        let first = run.pause_in_jail(None);
        first.sh("echo changed >/kept; echo written >/written");
        assert_eq!(run.pause_in_jail(Some(&first)).sh("echo $(cat /kept /written)"), next_series, "{options}");
        run.end(Signal::SIGINT);
        rig.assert_nothing_left();
    }
}

#[test]
fn a_users_dataset_snapshots_and_jail_come_through_untouched() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let snapshot = pool.snapshot(&rig, "echo old >page");
    fs::write(rig.path("web/page"), "newer").unwrap();
    sh(&format!("zfs snapshot {0}/web@later; zfs create -u {0}/web/isoprof-abcdefghij-abcdef", pool.name));
    fs::write(rig.path("web/page"), "newest").unwrap();
    let jail = UsersJail::start(&rig);
    let before = (pool.state(), jail.state());
    let record = rig.fence(&format!("--fence jail --probe io --zfs {snapshot}"));
    record.assert_status("jail", &["io"], "measured");
    assert_eq!(record.shape("jail")["settings"]["clone of"], snapshot);
    rig.clean();
    assert_eq!((pool.state(), jail.state()), before);
    assert_eq!(fs::read_to_string(rig.path("web/page")).unwrap(), "newest");
}

#[test]
fn links_in_a_snapshot_do_not_lead_out_of_the_clone() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    let outside = rig.path("outside");
    fs::create_dir(&outside).unwrap();
    let links = format!("for name in bin dev etc root tmp usr var; do ln -s '{}' $name; done", outside.display());
    let snapshot = pool.snapshot(&rig, &links);
    let state = || sh(&format!("stat -f '%p %m %d' '{0}'; ls -A '{0}'", outside.display()));
    let before = state();
    rig.fence(&format!("--fence jail --probe spawn --zfs {snapshot}")).assert_status("jail", &["spawn"], "measured");
    assert_eq!(state(), before);
}

#[test]
fn an_unknown_dataset_or_snapshot_is_named() {
    let Some(rig) = Rig::as_root() else { return };
    let Some(pool) = Pool::create(&rig) else { return };
    for name in [format!("{}/missing", pool.name), format!("{}@missing", pool.name), "no such pool".to_owned()] {
        let output = rig.try_fence(&format!("--fence jail --probe syscall --zfs '{name}'"));
        assert_eq!(output.status.code(), Some(1));
        assert!(support::stderr(&output).contains(&format!("ZFS has no {name}")), "{}", support::stderr(&output));
        Record::of(&output).assert_status("control", &["syscall"], "measured");
    }
}
