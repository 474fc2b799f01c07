//! The real index of Alpine 3.22's main repository, from the corpus.

use std::fs;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde_json::json;

use super::real_apk::RealApk;
use super::rig::{DATABASE, INDEX, Shelf};
use crate::comparison::{self, Tally};
use crate::support;

fn alpine() -> Option<Shelf> {
    Some(Shelf::holding(&fs::read(support::corpus()?.join("apk-repos/alpine-3.22").join(INDEX)).unwrap()))
}

#[test]
fn plans_into_an_empty_root_have_apks_own_figures() {
    let Some(shelf) = alpine() else { return };
    for (name, figures) in [
        ("apk:nginx", [9, 4_172_341, 9_625_014]),
        ("apk:curl", [14, 5_306_896, 12_198_307]),
        ("apk:postgresql17", [26, 16_797_824, 41_723_712]),
        ("apk:build-base", [23, 84_629_943, 249_444_714]),
        ("apk:alpine-base", [27, 4_025_275, 9_994_366]),
        ("apk:alpine-base,nginx", [30, 4_862_437, 11_965_549]),
    ] {
        let parcel = shelf.weigh(&[name]).succeeded().parcel;
        let found = json!([parcel["packages"]["count"], parcel["download_bytes"], parcel["installed_bytes"]]);
        assert_eq!(found, json!(figures), "{name}");
    }
}

/// `world` names the packages of the base, which is empty without any.
fn compare(world: &str) {
    let (Some(shelf), Some(apk)) = (alpine(), RealApk::find()) else { return };
    let mut members = Vec::new();
    MultiGzDecoder::new(fs::File::open(shelf.top.file(INDEX)).unwrap()).read_to_end(&mut members).unwrap();
    let mut tar = tar::Archive::new(&members[..]);
    let index = tar.entries().unwrap().map(Result::unwrap).find(|member| *member.path_bytes() == *b"APKINDEX");
    let index = std::io::read_to_string(index.unwrap()).unwrap();
    if !world.is_empty() {
        let base = apk.plan(&shelf, world).unwrap();
        let is_installed =
            |record: &&str| base.iter().any(|it| record.contains(&format!("\nP:{}\n", it.replace('=', "\nV:"))));
        shelf.top.write(DATABASE, index.split_inclusive("\n\n").filter(is_installed).collect::<String>());
        shelf.top.write("root/etc/apk/world", world);
    }
    let names = comparison::draw(index.lines().filter_map(|line| line.strip_prefix("P:")).collect(), 200);
    let mut tally = Tally::default();
    tally.add("apk", &names, &shelf.flags(), |name| apk.plan(&shelf, name));
    println!("{tally}");
    assert!(tally.equal == tally.total() && 10 * tally.refused < tally.total());
}

#[test]
#[ignore = "needs a real apk"]
fn drawn_names_into_an_empty_root() {
    compare("");
}

#[test]
#[ignore = "needs a real apk"]
fn drawn_names_above_alpine_base() {
    compare("alpine-base");
}
