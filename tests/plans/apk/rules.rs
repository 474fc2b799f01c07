//! Each of apk's rules on a few packages. Where there is a real apk, it must agree with the table too.

use serde_json::json;

use super::real_apk::RealApk;
use super::rig::Shelf;
use crate::comparison::{brief, brief_of};
use crate::run::{Weighed, weigh};

#[track_caller]
fn plans(shelf: &Shelf, names: &str, expected: &str) -> Weighed {
    let weighed = shelf.weigh(&[&format!("apk:{names}")]).succeeded();
    assert_eq!(brief_of(&weighed.parcel), expected);
    if let Some(apk) = RealApk::find() {
        assert_eq!(apk.plan(shelf, names).as_ref().map(brief).as_deref(), Some(expected), "apk disagrees");
    }
    weighed
}

#[track_caller]
fn refuses(shelf: &Shelf, names: &str, words: &str) {
    shelf.weigh(&[&format!("apk:{names}")]).refused(words);
    assert_eq!(RealApk::find().and_then(|apk| apk.plan(shelf, names)), None, "apk disagrees");
}

#[test]
fn the_record_has_the_sums_and_the_convention() {
    let weighed = plans(&Shelf::of(&["app; D:so:libz.so.1", "zlib; p:so:libz.so.1=1.3", "other"]), "app", "app zlib");
    let parcel = &weighed.parcel;
    assert_eq!((&parcel["kind"], &parcel["platform"]), (&json!("apk"), &json!("linux/amd64")));
    assert_eq!((&parcel["download_bytes"], &parcel["installed_bytes"]), (&json!(200), &json!(2000)));
    assert_eq!(weighed.each("requested"), "true false");
    assert_eq!(parcel["planned_as"], json!({ "manager": "apk 2.14" }));
}

#[test]
fn among_providers_the_version_comes_before_the_priority() {
    let shelf = Shelf::of(&["old; p:cmd:x=1; k:99", "new; p:cmd:x=2", "low; p:cmd:y=1; k:1", "high; p:cmd:y=1; k:2"]);
    plans(&shelf, "cmd:x,cmd:y", "high new");
    plans(&shelf, "cmd:x<2", "old");
    plans(&shelf, "cmd:x,old", "old");
    refuses(&shelf, "old,new", "cannot be installed beside");
}

#[test]
fn a_name_without_a_version_needs_a_priority_or_a_package_that_comes_anyway() {
    let shelf = Shelf::of(&["app; D:/bin/sh", "dash; p:/bin/sh", "ash; p:/bin/sh; k:1", "mail; D:mta", "exim; p:mta"]);
    plans(&shelf, "app", "app ash");
    plans(&shelf, "mail,exim", "exim mail");
    refuses(&shelf, "mail", "mail depends on mta, a virtual package; name one of those that provide it: exim");
}

#[test]
fn bounds_and_conflicts_rule_out_versions_and_what_needs_them() {
    let shelf =
        Shelf::of(&["lib 1.2.3", "lib 1.10", "lib 2_rc1", "app 2; D:lib>=2_rc1", "app; D:lib~1.2", "foe; D:!lib>1.9"]);
    plans(&shelf, "app", "app=2 lib=2_rc1");
    plans(&shelf, "app,foe", "app foe lib=1.2.3");
    plans(&shelf, "lib<2_beta", "lib=1.10");
}

#[test]
fn install_if_adds_a_package_once_all_its_conditions_hold() {
    let shelf = Shelf::of(&["app", "openrc", "app-openrc; i:openrc app=1; D:helper", "helper", "stale; i:app=0.9"]);
    plans(&shelf, "app", "app");
    plans(&shelf, "app,openrc", "app app-openrc helper openrc");
    plans(&shelf.above(&["openrc"], "openrc"), "app", "app app-openrc helper");
}

#[test]
fn a_base_is_skipped_where_it_will_do_and_upgraded_where_it_must_be() {
    let shelf = Shelf::of(&["app; D:fine lib>=2 local", "fine 2", "lib 2", "plugin 2; D:lib=2"]);
    let shelf = shelf.above(&["fine", "lib", "local", "plugin; D:lib=1"], "fine local plugin");
    assert!(plans(&shelf, "app", "app lib=2 plugin=2").gaps("packages", "note").contains("the base's lib, plugin"));
    assert_eq!(plans(&shelf, "fine", "").gaps("packages", "note"), "the base already has fine");
}

#[test]
fn a_plan_that_removes_a_package_of_the_base_is_flagged() {
    let shelf = Shelf::of(&["app; D:!rival"]).above(&["rival"], "rival");
    assert!(shelf.weigh(&["apk:app"]).succeeded().parcel["gaps"].to_string().contains("plan_may_differ"));
}

#[test]
fn without_a_base_the_plan_stands_on_alpine_base_from_any_repository() {
    let (main, community) =
        (Shelf::of(&["alpine-base; D:musl", "musl", "lib"]), Shelf::of(&["app; D:musl lib", "lib 2"]));
    let weighed = weigh(["apk:app", "--apk-repo", main.top.path(), "--apk-repo", community.top.path()]).succeeded();
    assert_eq!(brief_of(&weighed.parcel), "app lib=2");
    assert_eq!(weighed.parcel["repositories"][1]["location"], community.top.path());
}

#[test]
fn a_plan_that_cannot_be_made_names_the_dependency() {
    let shelf = Shelf::of(&["nginx; D:middle", "middle; D:so:libgone.so.3", "picky; D:lib>=2", "lib", "foe; D:!lib"]);
    refuses(&shelf, "nginx", "middle depends on so:libgone.so.3, which is not in the repository");
    refuses(&shelf, "picky", "picky depends on lib>=2, but there is only 1");
    refuses(&shelf, "foe,lib", "foe conflicts with lib");
    refuses(&shelf, "ngnix", "no package is named ngnix; did you mean nginx?");
}
