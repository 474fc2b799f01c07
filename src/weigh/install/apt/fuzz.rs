//! Runs a stranger's bytes through each parser here, for the fuzzer and for seeded tests.

use foldhash::HashSet;

use super::index::{Id, Index, Rank};
use super::relation::Kind;
use super::release::Release;
use super::selection::Selection;
use super::source::Source;
use super::{openpgp, plan, version};

/// Reads `data` as a release file, a keyring, signatures, a repository's line, an index and dpkg's status.
pub fn apt(data: &[u8]) {
    let _ = Release::parse(data, &());
    let message = openpgp::clear_signed(data).ok().flatten();
    let signatures = openpgp::signatures(message.as_ref().map_or(data, |message| message.signatures));
    for key in openpgp::keyring(data).unwrap_or_default().iter().take(4) {
        for signature in signatures.iter().flatten().take(4) {
            signature.verify(key, data);
        }
    }
    let text = String::from_utf8_lossy(data);
    let _ = Source::parse(&text);
    if let Some((one, other)) = text.split_once(' ') {
        assert_eq!(version::compare(one, other), version::compare(other, one).reverse());
    }

    // What follows a form feed is the base.
    let (offered, status) = text.split_once('\x0c').unwrap_or((&text, ""));
    let mut index = Index::new("amd64");
    if index.read_offered(offered.as_bytes(), Rank::Ordinary, &()).is_err() {
        return;
    }
    let Ok(base) = index.read_installed(status.as_bytes(), &()) else { return };
    // A sound status has each name once.
    if HashSet::from_iter(base.iter().map(|&id| index.entry(id).name)).len() < base.len() {
        return;
    }
    let _ = plan::minimal(&index, &());
    for id in index.all_preferred().take(4) {
        if let Ok(plan) = plan::named(&index, &[index.name_of(id).to_owned()], &base, true, &()) {
            let kept = base.iter().filter(|id| !plan.displaced.contains(id));
            assert_sound(&index, &plan.fetched, &Vec::from_iter(kept.chain(&plan.fetched).copied()));
        }
    }
}

fn assert_sound(index: &Index, fetched: &[Id], system: &[Id]) {
    let selection = Selection::new(index, system, &());
    for &id in fetched {
        for group in index.groups(id) {
            let is_sound = match group[0].kind {
                Kind::Depends => selection.is_met(group),
                Kind::Conflicts => selection.opposed(id, group, |slot| slot.chosen).is_empty(),
                Kind::Recommends | Kind::Suggests => true,
            };
            assert!(is_sound || selection.check().is_err(), "{}: {}", index.name_of(id), index.spell(group));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::weigh::install::damage;

    const INDEX: &str = "Package: a\nVersion: 1:2~b-1\nEssential: yes\nDepends: b (>= 2) | c, v\nRecommends: d\n\n\
        Package: b\nVersion: 2\nSource: s (1)\nBreaks: c (<< 2)\nProvides: v (= 1)\nMulti-Arch: allowed\n\n\
        Package: c\nVersion: 2\nSource: s (1)\nDepends: b:any\nSize: 1\n\nPackage: d\nVersion: 1\nConflicts: v\n\n\
        \x0cPackage: c\nVersion: 1\nStatus: install ok installed\n\nPackage: d\nVersion: 1\nDepends: c (= 1)\n";
    const RELEASE: &str = "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n\
        Valid-Until: Mon, 4 Jan 2027 21:18:03 UTC\nSHA256:\n 00 1 main/Packages\n\
        -----BEGIN PGP SIGNATURE-----\n\niA0EARYIAAAAAAAAAAEB\n-----END PGP SIGNATURE-----\n";

    #[test]
    fn damaged_files_never_panic_and_every_plan_is_sound() {
        let armored = include_str!("debian-keys.asc").lines().skip(2).take(60).collect::<String>();
        let keys = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, armored).unwrap();
        damage::each(&[INDEX.as_bytes(), INDEX.as_bytes(), RELEASE.as_bytes(), &keys], super::apt);
    }
}
