//! Each of apt's rules on a few packages. Where this machine has apt, it must agree with the table too.

use std::path::Path;

use serde_json::json;

use super::real_apt::RealApt;
use super::rig::Archive;
use crate::comparison::{brief, brief_of};
use crate::run::{Weighed, weigh};
use crate::support;

fn real_apt(archive: &Archive) -> Option<RealApt> {
    support::need("apt", RealApt::is_present()).then(|| RealApt::new(Path::new(archive.top.path()), &archive.suites))
}

#[track_caller]
fn plans(archive: &Archive, names: &str, expected: &str) -> Weighed {
    let weighed = archive.weigh(&[&format!("apt:{names}")]).succeeded();
    assert_eq!(brief_of(&weighed.parcel), expected);
    if let Some(apt) = real_apt(archive) {
        assert_eq!(apt.plan(names, true).as_ref().map(brief).as_deref(), Some(expected), "apt disagrees");
    }
    weighed
}

#[track_caller]
fn refuses(archive: &Archive, names: &str, words: &str) {
    archive.weigh(&[&format!("apt:{names}")]).refused(words);
    assert_eq!(real_apt(archive).and_then(|apt| apt.plan(names, true)), None, "apt disagrees");
}

#[test]
fn the_record_has_the_sums_the_repository_and_the_convention() {
    let archive = Archive::of(&["app; Pre-Depends: lib; Suggests: other", "lib 2:1.0-3", "other; Essential: yes"]);
    let weighed = plans(&archive, "app", "app lib=2:1.0-3");
    let parcel = &weighed.parcel;
    assert_eq!((&parcel["kind"], &parcel["platform"]), (&json!("apt"), &json!("linux/amd64")));
    assert_eq!((&parcel["download_bytes"], &parcel["installed_bytes"]), (&json!(200), &json!(4096)));
    assert_eq!(weighed.each("requested"), "true false");
    assert_eq!(parcel["planned_as"], json!({ "manager": "apt 2.6", "recommends": true }));
    assert_eq!(parcel["repository"]["abi"], "Test stable amd64");
    let size = |file| archive.top.file(&format!("dists/stable/{file}")).metadata().unwrap().len();
    assert_eq!(parcel["repositories"][0]["index_bytes"], size("Release") + size(super::rig::PACKAGES));
}

#[test]
fn the_leftmost_alternative_that_can_be_installed_wins_unless_one_is_chosen() {
    let archive = Archive::of(&[
        "first; Depends: aa | bb",
        "late; Depends: aa | bb, bb",
        "early; Depends: bb, aa | bb",
        "skip; Depends: gone | broken | bb (>= 2) | aa",
        "broken; Depends: left-over, deep",
        "deep; Depends: gone",
        "left-over",
        "aa",
        "bb",
    ]);
    plans(&archive, "first", "aa first");
    plans(&archive, "late", "aa bb late");
    plans(&archive, "early", "bb early");
    plans(&archive, "first,bb", "bb first");
    plans(&archive, "skip", "aa skip");
}

#[test]
fn ties_among_providers_go_to_the_name_then_essential_then_priority_then_the_last() {
    let mut packages = vec!["app; Depends: mta", "one; Provides: mta", "two; Provides: mta"];
    plans(&Archive::of(&packages), "app", "app two");
    for (better, expected) in [
        ("std; Provides: mta; Priority: standard", "app std"),
        ("kept; Provides: mta; Protected: yes", "app kept"),
        ("core; Provides: mta; Essential: yes", "app core"),
        ("mta", "app mta"),
    ] {
        packages.insert(1, better);
        plans(&Archive::of(&packages), "app", expected);
    }
}

#[test]
fn a_bound_is_met_only_by_a_version_and_any_only_by_multi_arch_allowed() {
    let archive = Archive::of(&[
        "app; Depends: abi (>= 2), plain:any | py:any, tool:amd64, tool:i386 | tool",
        "new; Provides: abi (= 2)",
        "old; Provides: abi (= 1)",
        "vague; Provides: abi",
        "plain",
        "py; Multi-Arch: allowed",
        "tool",
    ]);
    plans(&archive, "app", "app new py tool");
}

#[test]
fn recommends_come_by_default_and_are_skipped_when_they_cannot() {
    let archive =
        Archive::of(&["app; Recommends: gone, foe, doc", "doc; Recommends: font", "font", "foe; Conflicts: app"]);
    plans(&archive, "app", "app doc font");
    let without = archive.weigh(&["apt:app", "--no-recommends"]).succeeded();
    assert_eq!((without.each("name"), &without.parcel["planned_as"]["recommends"]), ("app".into(), &json!(false)));
}

#[test]
fn the_latest_version_wins_but_not_from_a_suite_that_is_not_automatic() {
    let archive = Archive::of(&["app; Depends: lib, tool", "lib", "tool"])
        .with_suite("security", "", &["lib 1+deb12u1"])
        .with_suite("backports", "NotAutomatic: yes\nButAutomaticUpgrades: yes\n", &["tool 3", "only-here"])
        .with_suite("experimental", "NotAutomatic: yes\n", &["app 9", "tool 9"]);
    plans(&archive, "app,only-here", "app lib=1+deb12u1 only-here tool");
    plans(&archive, "tool=9", "tool=9");
    refuses(&archive, "tool=7", "tool has no version 7, only 1, 3, 9");
    plans(&archive.above(&["tool 2"]), "tool", "tool=3");
}

#[test]
fn a_base_is_skipped_where_it_will_do_and_upgraded_where_it_must_be() {
    let offered = [
        "app; Depends: fine, lib (>= 2), other | local",
        "fine 2",
        "other",
        "lib 2; Source: src; Recommends: declined, novel",
        "sibling 2; Source: src",
        "plugin 2; Depends: lib (= 2)",
        "declined",
        "novel",
    ];
    let installed = [
        "fine",
        "local",
        "lib; Source: src; Recommends: declined",
        "sibling; Source: src",
        "plugin; Depends: lib (= 1)",
    ];
    let archive = Archive::of(&offered).above(&installed);
    let notes = plans(&archive, "app", "app lib=2 novel plugin=2 sibling=2").gaps("packages", "note");
    assert!(notes.contains("an upgrade of the base's lib, sibling, plugin"), "{notes}");
    let present = plans(&archive, "local", "");
    assert_eq!(present.parcel["download_bytes"], 0);
    assert_eq!(present.gaps("packages", "note"), "the base already has local");
}

#[test]
fn a_conflict_with_the_base_upgrades_or_removes() {
    let offered = ["app; Breaks: old (<< 2); Conflicts: rival", "old 2", "rival", "rude; Conflicts: core"];
    let archive = Archive::of(&offered).above(&["old", "rival", "core; Essential: yes"]);
    assert!(plans(&archive, "app", "app old=2").gaps("packages", "note").contains("removes the base's rival"));
    archive.weigh(&["apt:rude"]).refused("rude cannot be installed beside core");
}

#[test]
fn a_conflict_that_starts_apts_resolver_is_flagged() {
    let archive = Archive::of(&["app; Recommends: aa, bb", "aa; Conflicts: bb", "bb", "calm; Depends: aa"]);
    let is_flagged = |name| archive.weigh(&[name]).succeeded().parcel["gaps"].to_string().contains("plan_may_differ");
    assert!(is_flagged("apt:app") && !is_flagged("apt:calm"));
    assert_eq!(archive.weigh(&["apt:app"]).each("name"), "aa app");
}

#[test]
fn without_a_base_the_plan_stands_on_the_essential_and_required_packages() {
    let archive = Archive::of(&[
        "app; Depends: libc, tz, gpgv, extra",
        "sh; Essential: yes; Depends: libc; Recommends: extra",
        "tz; Priority: required",
        "apt; Depends: gpgv",
        "libc",
        "gpgv",
        "extra",
    ]);
    assert_eq!(weigh([vec!["apt:app".into()], archive.repo_flags()].concat()).succeeded().each("name"), "app extra");
    plans(&archive, "app", "app extra gpgv libc tz");
}

#[test]
fn a_plan_that_cannot_be_made_names_the_dependency() {
    let archive = Archive::of(&[
        "app; Depends: middle",
        "middle; Depends: libgone (>= 3)",
        "picky; Depends: lib (>= 2)",
        "torn; Depends: lib, foe",
        "foe; Conflicts: lib",
        "lib",
    ]);
    refuses(&archive, "app", "app depends on middle, which depends on libgone (>= 3), which is not in the repository");
    refuses(&archive, "picky", "picky depends on lib (>= 2), but apt would take lib 1");
    refuses(&archive, "torn", "torn depends on foe, which cannot be installed beside lib");
}

#[test]
fn an_unknown_name_gets_the_nearest_and_a_virtual_one_its_providers() {
    let archive = Archive::of(&["nginx; Provides: httpd, only; Suggests: nginy", "apache2; Provides: httpd"]);
    refuses(&archive, "ngnix", "no package is named ngnix; did you mean nginx?");
    refuses(&archive, "nginy", "did you mean nginx?");
    refuses(&archive, "httpd", "name one of those that provide it: nginx, apache2");
    plans(&archive, "only", "nginx");
}
