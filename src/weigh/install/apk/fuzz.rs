//! Runs a stranger's bytes through each parser here, for the fuzzer and for seeded tests.

use super::index::{Id, Index};
use super::{archive, plan, version};

/// Reads `data` as an index, bare and in its archive, and as a base's database.
pub fn apk(data: &[u8]) {
    if let Ok((_, contents)) = archive::split(data) {
        let _ = archive::read_index(contents, &(), |records| Index::default().read_offered(records, &()));
    }
    let text = String::from_utf8_lossy(data);
    if let Some((one, other)) = text.split_once(' ') {
        assert_eq!(version::compare(one, other), version::compare(other, one).reverse());
    }

    // What follows a form feed is the base.
    let (offered, database) = text.split_once('\x0c').unwrap_or((&text, ""));
    let mut index = Index::default();
    if index.read_offered(offered.as_bytes(), &()).is_err() {
        return;
    }
    let Ok(base) = index.read_installed(database.as_bytes(), &()) else { return };
    for id in index.ids().take(4) {
        let name = index.name_of(id).to_owned();
        if let Ok(plan) = index.condition(&name).and_then(|named| plan::resolve(&index, &[named], &base, &())) {
            let kept = base.iter().filter(|id| !plan.displaced.contains(id));
            assert_sound(&index, &Vec::from_iter(kept.chain(&plan.fetched).copied()));
        }
    }
}

fn assert_sound(index: &Index, system: &[Id]) {
    for &id in system {
        for &dependency in index.depends(id) {
            let mut present = index.providers(dependency.name).filter(|provider| system.contains(&provider.id));
            let is_sound = match dependency.is_conflict {
                true => present.all(|provider| provider.id == id || index.suits(provider, dependency)),
                false => present.any(|provider| index.suits(provider, dependency)),
            };
            assert!(is_sound, "{}: {}", index.name_of(id), index.spell(dependency));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::GzEncoder;

    use crate::weigh::install::damage;

    const INDEX: &str = "P:a\nV:1.02_rc1-r0\nD:b>=2 v !d<2\n\nP:b\nV:2\np:v w=1\nS:1\n\nP:c\nV:2\nk:9\np:v\nD:b~2\n\n\
        P:d\nV:2\ni:a b=2\n\n\x0cP:b\nV:1\n\nP:d\nV:1\nD:b=1\n";

    fn member(name: &str, contents: &[u8]) -> Vec<u8> {
        let mut header = tar::Header::new_ustar();
        header.set_size(contents.len() as u64);
        let mut tar = tar::Builder::new(Vec::new());
        tar.append_data(&mut header, name, contents).unwrap();
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(tar.get_ref()).unwrap();
        gzip.finish().unwrap()
    }

    #[test]
    fn damaged_files_never_panic_and_every_plan_is_sound() {
        let archive = [member(".SIGN.RSA.key", b"x"), member("APKINDEX", INDEX.as_bytes())].concat();
        damage::each(&[INDEX.as_bytes(), INDEX.as_bytes(), &archive], super::apk);
    }
}
