use crate::rig::{Rig, sh};
use crate::support;

#[test]
fn the_host_is_what_sysctl_says() {
    let rig = Rig::new();
    let record = support::json(&rig.isoprof("host --format json").output().unwrap());
    let host = &record["host"];
    assert_eq!(host["os"], "freebsd");
    for (field, name) in [("kernel", "kern.osrelease"), ("cpu", "hw.model"), ("clock", "kern.timecounter.hardware")] {
        assert_eq!(host[field], sh(&format!("sysctl -n {name}")), "{field}");
    }
    assert_eq!(host["hypervisor"] == "none", sh("sysctl -n kern.vm_guest") == "none");
    if cfg!(target_arch = "x86_64") {
        for name in ["vm.pmap.pti", "hw.ibrs_disable", "hw.ibrs_active", "machdep.mitigations.mds.state"] {
            assert_eq!(host["mitigations"][name], sh(&format!("sysctl -n {name}")), "{name}");
        }
    }
    let offered = |fence: &str| {
        record["offers"].as_array().unwrap().iter().any(|offer| offer["fence"] == fence && offer["available"] == true)
    };
    assert!(offered("capsicum"));
    assert_eq!(offered("jail"), support::is_root());
    rig.assert_nothing_left();
}
