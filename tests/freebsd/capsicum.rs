use nix::sys::signal::Signal;

use crate::rig::{Rig, sh};

#[test]
fn open_descriptors_are_measured_and_global_names_denied() {
    let record = Rig::new().fence("--fence capsicum --probe io,pipe,open,spawn,tcp");
    record.assert_status("capsicum", &["io", "pipe"], "measured");
    record.assert_status("capsicum", &["open", "spawn", "tcp"], "denied");
    let shape = record.shape("capsicum");
    assert!(shape["proof"].to_string().contains("open fails with ECAPMODE"), "{shape}");
    assert_eq!(shape["differences"].as_array().unwrap().len(), 1, "{shape}");
    assert_eq!(record.seen("capsicum", "capability mode"), Some("yes"));
}

#[test]
fn the_kernel_shows_a_pinned_worker_in_capability_mode_with_three_rights() {
    let rig = Rig::new();
    let mut run = rig.start("--fence capsicum --probe io");
    let parent = run.pid().to_string();
    let worker = run.pause_when("a worker in capability mode", || {
        let listing = sh("ps -x -o pid= -o ppid= -o state=");
        let mut rows = listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        rows.find(|row| row[1] == parent && row[2].contains('C') && !row[2].contains('Z')).map(|row| row[0].to_owned())
    });
    let files = sh(&format!("procstat -C -f {worker}"));
    // procstat adds other names for the same three.
    assert!(files.split_whitespace().any(|word| word == "rd,wr,se,prd,pwr,re,sd"), "{files}");
    let mask = sh(&format!("cpuset -g -p {worker} | head -1"));
    assert!(!mask.contains(','), "{mask}");
    run.end(Signal::SIGINT);
    rig.assert_nothing_left();
}
