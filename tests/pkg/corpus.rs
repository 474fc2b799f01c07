//! Other people's images, roots and repositories, against what other tools found in them.

use std::fs;

use crate::repository::Repository;
use crate::run::{finish, weigh};
use crate::support;

#[test]
fn every_expected_figure_holds() {
    let Some(corpus) = support::corpus() else { return };
    let table = fs::read_to_string(corpus.join("expected.tsv")).unwrap();
    let home = tempfile::tempdir().unwrap();
    let mut rows = 0;
    for row in table.lines().skip(1) {
        let cells: Vec<_> = row.split('\t').collect();
        let mut command = support::isoprof(home.path());
        command.current_dir(&corpus).args(["weigh", cells[0]]);
        if !cells[1].is_empty() {
            command.args(["--pkg-repo", cells[1]]);
        }
        let weighed = finish(&mut command);
        rows += 1;
        if cells[2] == "refused" {
            assert!(weighed.failed("*", "").parcel["packages"].is_null(), "{row}");
            continue;
        }
        let parcel = weighed.succeeded().parcel;
        let figures = ["/packages/count", "/executables/count", "/download_bytes", "/installed_bytes"];
        for (figure, expected) in figures.into_iter().zip(&cells[2..]).filter(|(_, cell)| !cell.is_empty()) {
            assert_eq!(
                parcel.pointer(figure).map(ToString::to_string).as_deref(),
                Some(*expected),
                "{figure} of {row}"
            );
        }
    }
    assert!(rows > 0);
}

#[test]
fn both_forms_of_a_real_catalogue_agree() {
    let Some(corpus) = support::corpus() else { return };
    let [data, lines] = ["data.pkg", "packagesite.pkg"].map(|name| {
        let repository = Repository::empty();
        fs::copy(corpus.join("pkg-repos/freebsd-14").join(name), repository.file(name)).unwrap();
        repository.weigh(&["pkg:ffmpeg"]).succeeded().parcel
    });
    assert_eq!(data["packages"], lines["packages"]);
    assert_eq!(data["repository"]["abi"], "FreeBSD:14:amd64");
}

#[test]
fn a_real_signature_holds() {
    let Some(corpus) = support::corpus() else { return };
    let fingerprint = "30be9cc2e7b2b3ba1ff3b2be1795f3f0719ab9a65322695703dc7b8f004035a8";
    let keys = Repository::empty();
    keys.write("trusted/pfsense", format!("function: \"sha256\"\nfingerprint: \"{fingerprint}\"\n"));
    let repository = corpus.join("pkg-repos/pfsense-11-signed");
    let weighed = weigh(["pkg:nginx", "--pkg-repo", repository.to_str().unwrap(), "--pkg-keys", keys.path()]);
    assert_eq!(weighed.succeeded().parcel["repository"]["signed_by"], fingerprint);
}

#[test]
fn a_real_database_that_is_cut_short_is_unknown_and_never_fewer() {
    let Some(corpus) = support::corpus() else { return };
    for name in ["mariner-sqlite", "suse-ndb", "rpm-bdb", "freebsd"] {
        let (original, root) = (corpus.join("roots").join(name), Repository::empty());
        for entry in walkdir::WalkDir::new(&original).into_iter().flatten().filter(|it| it.file_type().is_file()) {
            let bytes = fs::read(entry.path()).unwrap();
            root.write(entry.path().strip_prefix(&original).unwrap().to_str().unwrap(), &bytes[..bytes.len() / 2]);
        }
        let weighed = weigh([format!("dir:{}", root.path())]).failed("packages", "cannot read the");
        assert!(weighed.parcel["packages"].is_null(), "{name}");
    }
}
