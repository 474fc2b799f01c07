//! Runs a stranger's bytes through each parser here, for the fuzzer and for seeded tests.

use super::catalogue::{Catalogue, Format};
use super::envelope::{self, Payload};
use super::files::Contents;
use super::offer::Offer;
use super::signature::{self, Scheme};
use super::trust::Trust;
use super::{plan, ucl, version};

/// Reads `data` as both kinds of catalogue, bare and in an archive, and resolves what it offers.
pub fn catalogue(data: &[u8]) {
    for (name, format) in [("data", Format::Data), ("packagesite.yaml", Format::Lines)] {
        if let Ok(catalogue) = Catalogue::read(&mut &*data, format) {
            resolve(&catalogue);
        }
        let payload = Payload { name, wants_blake2b: false };
        if let Ok(opened) = envelope::open(data, payload, &(), |records| Catalogue::read(records, format)) {
            let _ = Trust::default().check(&opened.seal);
            resolve(&opened.payload);
        }
    }
    let (key, signature) = data.split_at(data.len() / 2);
    for scheme in [Scheme::Ecdsa, Scheme::Eddsa] {
        signature::verify(scheme, key, b"", signature);
    }
    let _ = ucl::parse(data);
    let text = String::from_utf8_lossy(data);
    if let Some((one, other)) = text.split_once(' ') {
        assert_eq!(version::compare(one, other), version::compare(other, one).reverse());
    }
}

fn resolve(catalogue: &Catalogue) {
    let offer = Offer(vec![(catalogue, 0)]);
    let entries = catalogue.entries.iter().take(4);
    for name in entries.flat_map(|entry| [entry.name().to_owned(), format!("{}x", entry.label())]) {
        if let Ok(plan) = plan::resolve(&offer, &[name], &[], &catalogue.abi(), &()) {
            let chosen = |name| plan.packages.iter().any(|entry| entry.name() == name);
            assert!(plan.packages.iter().all(|entry| entry.dependencies().all(chosen)));
        }
    }
}

/// Reads `data` as a package's archive.
pub fn package(data: &[u8]) {
    let _ = Contents::new().add(data, &());
}

#[cfg(test)]
mod tests {
    use crate::weigh::install::damage;

    const RECORDS: &str = r#"{"name":"a","version":"1.0rc1_2,3","origin":"x/a","abi":"FreeBSD:15:amd64","pkgsize":1,
        "deps":{"b":{}},"requires":["r"],"shlibs_required":["libq.so.1"],"annotations":{"flavor":"f"}},
        {"name":"b","version":"2","arch":"freebsd:15:*","provides":["r"],"flatsize":18446744073709551615},
        {"name":"a","version":"1+é","shlibs_provided":["libq.so.1"],"deps":{"a":{}}}"#;

    fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, contents) in members {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            header.set_mode(0o4755);
            archive.append_data(&mut header, name, *contents).unwrap();
        }
        archive.into_inner().unwrap()
    }

    #[test]
    fn damaged_catalogues_and_packages_never_panic() {
        let data = format!(r#"{{"groups":[],"packages":[{RECORDS}]}}"#).into_bytes();
        let key = b"-----BEGIN PUBLIC KEY-----\nMAowAwYBKgMDAAEC\n-----END PUBLIC KEY-----\n";
        let signed = tar(&[("data.sig", b"$PKGSIGN:ecdsa$x"), ("data.pub", key), ("data", &data)]);
        let package = tar(&[("+MANIFEST", b"{}"), (&format!("usr/local/bin/{}", "x".repeat(200)), b"#!")]);
        damage::each(&[&zstd::encode_all(&signed[..], 1).unwrap(), &signed, &package, &data], |input| {
            super::catalogue(input);
            super::package(input);
        });
    }
}
