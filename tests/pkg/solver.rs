//! pkg's rules for what an install brings.

use serde_json::{Value, json};

use crate::repository::{Repository, deps, record};

fn chosen(records: &[Value], parcel: &str) -> String {
    Repository::of(records).weigh(&[parcel]).succeeded().each("name")
}

#[test]
fn dependencies_are_followed_once_each_and_summed() {
    let repository = Repository::of(&[
        record("app", json!({ "deps": deps(&["left", "right"]), "pkgsize": 1, "flatsize": 10 })),
        record("left", json!({ "deps": deps(&["core"]), "pkgsize": 2, "flatsize": 20 })),
        record("right", json!({ "deps": deps(&["core"]), "pkgsize": 4, "flatsize": 40 })),
        record("core", json!({ "deps": deps(&["app"]), "version": "7", "pkgsize": 8, "flatsize": 80 })),
        record("other", json!({ "pkgsize": 16 })),
    ]);
    let weighed = repository.weigh(&["pkg:app"]).succeeded();
    assert_eq!(weighed.each("name"), "app core left right");
    assert_eq!(weighed.each("reship_bytes"), "1 8 2 4");
    assert_eq!((&weighed.parcel["download_bytes"], &weighed.parcel["installed_bytes"]), (&json!(15), &json!(150)));
    assert_eq!(weighed.parcel["platform"], "freebsd/amd64");
    assert!(weighed.parcel["executables"].is_null() && weighed.gaps("executables", "absent").contains("--pkg-files"));
    assert_eq!(repository.weigh(&["pkg:app,other,core"]).succeeded().parcel["download_bytes"], 31);
}

#[test]
fn a_missing_dependency_is_an_error() {
    let weighed = Repository::of(&[record("app", json!({ "deps": deps(&["gone"]) }))]).weigh(&["pkg:app"]);
    assert!(weighed.failed("*", "app depends on gone").parcel["download_bytes"].is_null());
}

#[test]
fn packages_arrive_through_requires_and_sonames_alone() {
    let records = [
        record("app", json!({ "requires": ["mta", "nobody-has-this"], "shlibs_required": ["libnone.so.1"] })),
        record("mailer", json!({ "provides": ["mta"], "shlibs_required": ["libqueue.so.2"] })),
        record("queue", json!({ "shlibs_provided": ["libqueue.so.2"], "deps": deps(&["spool"]) })),
        record("old-queue", json!({ "shlibs_provided": ["libqueue.so.1", "libqueue.so.2:32"] })),
        record("spool", json!({})),
    ];
    assert_eq!(chosen(&records, "pkg:app"), "app mailer queue spool");
}

#[test]
fn a_library_comes_only_from_the_same_machine_and_no_older_a_release() {
    for (abi, expected) in [
        ("FreeBSD:15:aarch64", "app"),
        ("FreeBSD:14:amd64", "app"),
        ("Linux:15.0:amd64", "app"),
        ("FreeBSD:16:amd64", "app lib"),
        ("FreeBSD:15:*", "app lib"),
    ] {
        let app = record("app", json!({ "shlibs_required": ["libx.so.1"] }));
        let library = record("lib", json!({ "shlibs_provided": ["libx.so.1"], "abi": abi }));
        assert_eq!(chosen(&[app, library], "pkg:app"), expected, "{abi}");
    }
}

#[test]
fn the_base_system_supplies_the_libraries_of_its_release() {
    let on = |abi: &str| {
        let wanted = ["libgcc_s.so.1", "libc.so.7:32", "libz.so", "libutil.so.9", "libssl.so.35"];
        let mut records = vec![record("app", json!({ "abi": abi, "shlibs_required": wanted }))];
        for (name, soname) in ["gcc", "compat32", "zlib", "compat14", "openssl"].into_iter().zip(wanted) {
            records.push(record(name, json!({ "abi": abi, "shlibs_provided": [soname] })));
        }
        Repository::of(&records).weigh(&["pkg:app"]).succeeded()
    };
    assert_eq!(on("FreeBSD:14:amd64").each("name"), "app openssl");
    let known = on("FreeBSD:15:amd64");
    assert_eq!((known.each("name"), known.gaps("packages", "note")), ("app compat14".into(), String::new()));
    assert!(on("FreeBSD:99:amd64").gaps("packages", "note").contains("libraries of FreeBSD 15"));
}

#[test]
fn base_packages_provide_for_one_another_but_not_for_ports() {
    let records = [
        record("FreeBSD-runtime", json!({ "origin": "base/FreeBSD-runtime", "shlibs_required": ["libc.so.7"] })),
        record("FreeBSD-clibs", json!({ "origin": "base/FreeBSD-clibs", "shlibs_provided": ["libc.so.7"] })),
        record("app", json!({ "shlibs_required": ["libc.so.7"] })),
    ];
    assert_eq!(chosen(&records, "pkg:FreeBSD-runtime"), "FreeBSD-clibs FreeBSD-runtime");
    assert_eq!(chosen(&records, "pkg:app"), "app");
}

#[test]
fn a_provider_that_comes_anyway_wins_and_a_free_choice_is_noted() {
    let repository = Repository::of(&[
        record("first", json!({ "provides": ["mta"] })),
        record("second", json!({ "provides": ["mta"] })),
        record("free", json!({ "requires": ["mta"] })),
        record("late", json!({ "requires": ["mta"], "shlibs_required": ["libglue.so.1"] })),
        record("glue", json!({ "shlibs_provided": ["libglue.so.1"], "deps": deps(&["second"]) })),
    ]);
    let late = repository.weigh(&["pkg:late"]).succeeded();
    assert_eq!((late.each("name"), late.gaps("packages", "note")), ("glue late second".into(), String::new()));
    assert_eq!(repository.weigh(&["pkg:free,second"]).succeeded().each("name"), "free second");
    let free = repository.weigh(&["pkg:free"]).succeeded();
    assert_eq!(free.each("name"), "first free");
    assert!(free.gaps("packages", "note").contains("pkg may pick another, such as second"));
}

#[test]
fn of_two_with_one_name_the_higher_version_is_taken() {
    let versions = ["1.9", "1.10_1", "1.10", "1.10rc1"].map(|version| record("app", json!({ "version": version })));
    assert_eq!(Repository::of(&versions).weigh(&["pkg:app"]).succeeded().each("version"), "1.10_1");
}

#[test]
fn a_package_is_named_as_pkg_allows() {
    let flavored = |flavor: &str| {
        record(&format!("{flavor}-tool"), json!({ "origin": "devel/py-tool", "annotations": { "flavor": flavor } }))
    };
    let records = [flavored("py311"), flavored("py312"), record("nginx", json!({ "origin": "www/nginx" }))];
    assert_eq!(chosen(&records, "pkg:www/nginx"), "nginx");
    assert_eq!(chosen(&records, "pkg:nginx-1.0"), "nginx");
    assert_eq!(chosen(&records, "pkg:devel/py-tool"), "py311-tool py312-tool");
    assert_eq!(chosen(&records, "pkg:devel/py-tool@py312"), "py312-tool");
}

#[test]
fn the_packages_that_were_asked_for_are_marked_however_they_were_named() {
    let app = record("app", json!({ "origin": "www/server", "deps": deps(&["lib", "tool"]) }));
    let repository = Repository::of(&[app, record("lib", json!({})), record("tool", json!({}))]);
    let weighed = repository.weigh(&["pkg:tool-1.0,www/server"]).succeeded();
    assert_eq!(weighed.each("name"), "app lib tool");
    assert_eq!(weighed.each("requested"), "true false true");
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    let names = ["nginx", "nginx-devel", "python311", "postgresql17-server"];
    let repository = Repository::of(&names.map(|name| record(name, json!({}))));
    for (typed, meant) in [
        ("Nginx", "nginx"),
        ("ngnix", "nginx"),
        ("nginx:latest", "nginx"),
        ("nginx-0.9", "nginx"),
        ("net/nginx", "nginx"),
        ("python3", "python311"),
        ("postgresql", "postgresql17-server"),
    ] {
        repository.weigh(&[&format!("pkg:{typed}")]).failed("*", &format!("did you mean {meant}?"));
    }
    let weighed = repository.weigh(&["pkg:zsh"]).failed("*", "no package is named zsh");
    assert!(!weighed.stdout.contains("did you mean"));
}

#[test]
fn a_repository_is_read_as_the_abi_that_it_holds() {
    let on = |name, abi| record(name, json!({ "abi": abi }));
    let repository = Repository::of(&[on("a", "FreeBSD:14:*"), on("b", "FreeBSD:14:*"), on("c", "FreeBSD:14:aarch64")]);
    let parcel = repository.weigh(&["pkg:a"]).succeeded().parcel;
    assert_eq!(
        (&parcel["repository"]["abi"], &parcel["platform"]),
        (&json!("FreeBSD:14:aarch64"), &json!("freebsd/arm64"))
    );
    repository.weigh(&["pkg:a", "--pkg-abi", "freebsd:14:arm64"]).succeeded();
    repository.weigh(&["pkg:a", "--pkg-abi", "FreeBSD:15:amd64"]).failed("*", "are for FreeBSD:14:aarch64");
}

#[test]
fn a_size_that_the_catalogue_lacks_is_unknown() {
    let weighed = Repository::of(&[record("app", json!({ "pkgsize": null }))]).weigh(&["pkg:app"]);
    let parcel = weighed.failed("download_bytes", "no pkgsize for app-1.0").parcel;
    assert_eq!((&parcel["download_bytes"], &parcel["installed_bytes"]), (&Value::Null, &json!(1000)));
}

/// With one provider for each need there is one right answer, which repeated passes over the catalogue also reach.
#[test]
fn random_catalogues_resolve_to_their_closure() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let edges: Vec<[usize; 3]> = (0..30).map(|_| [(); 3].map(|()| random.usize(..70))).collect();
        let describe = |(own, [dependency, feature, library]): (usize, &[usize; 3])| {
            let dependency = if *dependency < edges.len() { deps(&[&format!("p{dependency:02}")]) } else { json!({}) };
            let fields = json!({
                "deps": dependency, "provides": [format!("f{own}")], "requires": [format!("f{feature}")],
                "shlibs_provided": [format!("libp{own}.so.1")], "shlibs_required": [format!("libp{library}.so.1")],
            });
            record(&format!("p{own:02}"), fields)
        };
        let mut reached = std::collections::BTreeSet::from([0]);
        for _ in &edges {
            let next: Vec<_> = reached.iter().flat_map(|&own| edges[own]).filter(|&to| to < edges.len()).collect();
            reached.extend(next);
        }
        let expected: Vec<_> = reached.iter().map(|own| format!("p{own:02}")).collect();
        assert_eq!(chosen(&edges.iter().enumerate().map(describe).collect::<Vec<_>>(), "pkg:p00"), expected.join(" "));
    }
}
