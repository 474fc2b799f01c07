//! Debian 12's real indexes, with their signatures, beside the real apt.

use std::fs;
use std::path::Path;

use super::lists;
use super::real_apt::RealApt;
use super::rig::{Archive, PACKAGES};
use crate::comparison::{self, Tally};
use crate::support;

fn debian() -> Option<Archive> {
    let mut archive = Archive::empty();
    let suites = lists::rebuild(Path::new(archive.top.path()));
    support::need("debian-lists", suites.is_some());
    archive.suites = suites?;
    Some(archive)
}

#[test]
fn the_built_in_keys_vouch_for_debians_index_until_it_changes() {
    let Some(mut archive) = debian() else { return };
    archive.suites = vec!["bookworm-updates".into()];
    let signer = archive.weigh(&["apt:no-such-package"]).parcel["repository"]["signed_by"].take();
    assert_eq!(signer, "B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8");

    let release = archive.top.file("dists/bookworm-updates/InRelease");
    fs::write(&release, fs::read_to_string(&release).unwrap().replace("Origin: Debian", "Origin: Naibed")).unwrap();
    archive.weigh(&["apt:no-such-package"]).refused("is bad");
}

/// `status` is the base's database.
fn compare(status: &[u8]) {
    let Some(archive) = debian() else { return };
    archive.top.write("root/var/lib/dpkg/status", status);
    let index = fs::read_to_string(archive.top.file(&format!("dists/bookworm/{PACKAGES}"))).unwrap();
    let names = comparison::draw(index.lines().filter_map(|line| line.strip_prefix("Package: ")).collect(), 500);
    let apt = RealApt::new(Path::new(archive.top.path()), &archive.suites);
    let mut tally = Tally::default();
    tally.add("apt", &names, &archive.flags(), |name| apt.plan(name, true));
    println!("{tally}");
    assert!(tally.wrong.is_empty() && 100 * (tally.equal - tally.refused) >= 98 * tally.total());
}

#[test]
#[ignore = "runs apt 500 times"]
fn drawn_names_into_an_empty_root() {
    compare(b"");
}

#[test]
#[ignore = "runs apt 500 times"]
fn drawn_names_above_a_real_base() {
    let root = std::env::var_os("ISOPROF_DEBIAN_ROOT").unwrap_or("/".into());
    compare(&fs::read(Path::new(&root).join("var/lib/dpkg/status")).unwrap());
}
