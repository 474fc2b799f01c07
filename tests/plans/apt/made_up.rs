//! Random small repositories, far more tangled than Debian's, beside the real apt.

use std::path::Path;

use fastrand::Rng;

use super::real_apt::RealApt;
use super::rig::Archive;
use crate::comparison::{self, Tally};
use crate::support;

const PACKAGES: usize = 24;

fn package(number: usize, version: u32, random: &mut Rng) -> String {
    let target = |random: &mut Rng| match random.u8(..12) {
        0 | 1 => format!("virtual{}", random.u8(..3)),
        2 => format!("p{:02} (>= 2)", random.usize(..PACKAGES)),
        _ => format!("p{:02}", random.usize(..=PACKAGES)),
    };
    let mut package = format!("p{number:02} {version}; Source: s{}", number / 3);
    for (field, most) in [("Depends", 2), ("Recommends", 1)] {
        let group = |random: &mut Rng| Vec::from_iter((0..random.u8(1..3)).map(|_| target(random))).join(" | ");
        let groups: Vec<_> = (0..random.u8(..=most)).map(|_| group(random)).collect();
        package.extend((!groups.is_empty()).then(|| format!("; {field}: {}", groups.join(", "))));
    }
    match random.u8(..12) {
        0 => package += &format!("; Conflicts: {}", target(random)),
        1 => package += &format!("; Breaks: p{:02} (<< 2)", random.usize(..PACKAGES)),
        2..5 => package += &format!("; Provides: virtual{}", random.u8(..3)),
        _ => {}
    }
    package
}

#[test]
fn every_plan_is_apts_own_or_is_flagged() {
    if !support::need("apt", RealApt::is_present()) {
        return;
    }
    let mut random = Rng::with_seed(comparison::seed());
    let mut tally = Tally::default();
    for round in 0..8 {
        let older: Vec<_> = (0..PACKAGES).map(|number| package(number, 1, &mut random)).collect();
        let newer: Vec<_> = (0..PACKAGES).step_by(2).map(|number| package(number, 2, &mut random)).collect();
        let names: Vec<_> = (0..PACKAGES).map(|number| format!("p{number:02}")).collect();
        let real = |archive: &Archive| RealApt::new(Path::new(archive.top.path()), &archive.suites);

        // Every other base is what apt installed before the updates came.
        let archive = Archive::of(&older);
        let installed = real(&archive).plan("p00,p01", true).filter(|_| round % 2 == 1).unwrap_or_default();
        let base: Vec<_> = older.iter().filter(|package| installed.contains(&format!("{}=1", &package[..3]))).collect();
        let archive = archive.with_suite("updates", "", &newer).above(&base);
        let apt = real(&archive);
        tally.add("apt", &names, &archive.flags(), |name| apt.plan(name, true));
        assert!(tally.wrong.is_empty(), "{tally}\n{older:#?}\n{newer:#?}\n{base:#?}");
    }
    println!("{tally}");
    let sure = tally.equal - tally.refused - tally.flagged_needlessly;
    assert!(2 * sure > tally.total(), "{tally}");
}
