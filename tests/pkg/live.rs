//! `--live`, with the real pkg where there is one.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::repository::Entry::File;
use crate::repository::{Repository, data, envelope};
use crate::run::{Weighed, finish, weigh};
use crate::server::Server;
use crate::signatures::Signer;
use crate::{sample, support};

const ON_FREEBSD: bool = cfg!(target_os = "freebsd");

fn can_install() -> bool {
    let has_pkg = Path::new("/usr/local/sbin/pkg-static").exists() || Path::new("/usr/local/sbin/pkg").exists();
    ON_FREEBSD && support::need("jail", support::is_root()) && support::need("pkg", has_pkg)
}

/// Also checks that the run left no jail, mount or file.
fn live(parcel: &str, repository: &str, flags: &[&str]) -> Weighed {
    let (home, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut command = support::isoprof(home.path());
    command.env("TMPDIR", scratch.path()).args(["weigh", parcel, "--live", "--pkg-repo", repository]).args(flags);
    let weighed = finish(&mut command);
    for (program, argument) in [("/usr/sbin/jls", "path"), ("/sbin/mount", "-p")] {
        let listed = String::from_utf8(Command::new(program).arg(argument).output().unwrap().stdout).unwrap();
        assert!(!listed.contains(scratch.path().to_str().unwrap()), "{listed}");
    }
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
    weighed
}

fn rc_script(start: &str) -> String {
    format!("#!/bin/sh\n[ \"$1\" = onestart ] || exit 1\n{start}\n")
}

#[test]
fn without_a_jail_the_prediction_still_stands() {
    if ON_FREEBSD && support::is_root() {
        return;
    }
    let weighed = weigh(["pkg:hello", "--live", "--pkg-repo", &sample::path()]).failed("live", "root");
    assert_eq!(weighed.each("name"), "greeting hello");
    assert!(weighed.parcel["live"].is_null());
}

#[test]
fn the_sample_installs_and_starts_as_predicted() {
    if !can_install() {
        return;
    }
    let server = Server::start(sample::path(), 404);
    for repository in [&sample::path(), &server.url] {
        let parcel = live("pkg:hello", repository, &[]).succeeded().parcel;
        let (live, service) = (&parcel["live"], &parcel["live"]["services"][0]);
        assert_eq!(live["packages"], json!(["greeting-1.0", "hello-1.0"]));
        assert_eq!(live["download_bytes"], parcel["download_bytes"]);
        assert_eq!((&live["executables"], &live["matches_prediction"]), (&json!(2), &json!(true)));
        assert_eq!(live["fetch_ms"].is_number(), *repository == server.url);
        assert_eq!(service["name"], "hello");
        assert!(service["start_ms"].is_number() && service["resident_bytes"].as_u64() > Some(1 << 20), "{service}");
    }
    assert!(!Path::new("/usr/local/sbin/hello").exists());
}

#[test]
fn pkg_agrees_on_requires_sonames_and_a_signature() {
    let Some(signer) = can_install().then(Signer::new).flatten() else { return };
    let repository = Repository::empty();
    let package = |name, fields| {
        repository.add_package(name, fields, &[(&format!("/usr/local/share/{name}"), File(0o644, b"x"))])
    };
    let payload = data(&[
        package("app", json!({ "requires": ["mta"], "shlibs_required": ["libc.so.7", "libqueue.so.2"] })),
        package("mailer", json!({ "provides": ["mta"] })),
        package("queue", json!({ "shlibs_provided": ["libqueue.so.2"] })),
        package("other-libc", json!({ "shlibs_provided": ["libc.so.7"] })),
    ]);
    repository.publish(&[]);
    repository.write(
        "data.pkg",
        envelope(&[("data.sig", &signer.sign(&payload)), ("data.pub", &signer.public), ("data", &payload)]),
    );
    signer.list_as("trusted");
    let parcel = live("pkg:app", repository.path(), &["--pkg-keys", signer.home.path()]).succeeded().parcel;
    assert_eq!(parcel["live"]["packages"], json!(["app-1.0", "mailer-1.0", "queue-1.0"]));
    assert_eq!(parcel["live"]["matches_prediction"], true);
}

#[test]
fn a_packages_code_has_only_a_loopback_and_its_failures_are_told() {
    if !can_install() {
        return;
    }
    let network = "echo vnet=$(sysctl -n security.jail.vnet) $(ifconfig -l)";
    let [failing, brief] =
        [&format!("echo script: $(cat /tmp/seen) service: $({network}); exit 1"), "true"].map(rc_script);
    let scripts = [("/usr/local/etc/rc.d/brief", &brief), ("/usr/local/etc/rc.d/failing", &failing)];
    let scripts = scripts.map(|(path, text)| (path, File(0o755, text.as_bytes())));
    let repository = Repository::empty();
    let fields = json!({ "scripts": { "post-install": format!("{network} > /tmp/seen") } });
    let mut app = repository.add_package("app", fields, &scripts);
    app["flatsize"] = 1.into();
    repository.publish(&[app]);

    let server = Server::start(repository.path(), 404);
    let weighed = live("pkg:app", &server.url, &[]).failed("live.services", "script: vnet=1 lo0 service: vnet=1 lo0");
    assert!(weighed.gaps("live.services", "absent").contains("brief: it left no process running"));
    assert_eq!(weighed.parcel["live"]["services"][1]["start_ms"], Value::Null);
    assert_eq!(weighed.parcel["live"]["matches_prediction"], false);
}

#[test]
fn a_packages_user_exists_in_the_jail_alone() {
    if !can_install() {
        return;
    }
    let script = rc_script("/usr/sbin/daemon -f -u isoprof-test /bin/sleep 600");
    let fields = json!({ "scripts": { "pre-install": "/usr/sbin/pw useradd isoprof-test -u 777 -d /nonexistent" } });
    let repository = Repository::empty();
    repository.publish(&[repository.add_package(
        "app",
        fields,
        &[("/usr/local/etc/rc.d/app", File(0o755, script.as_bytes()))],
    )]);
    let parcel = live("pkg:app", repository.path(), &[]).succeeded().parcel;
    assert!(parcel["live"]["services"][0]["resident_bytes"].is_number(), "{parcel}");
    assert!(nix::unistd::User::from_name("isoprof-test").unwrap().is_none());
}

#[test]
fn an_install_that_fails_leaves_nothing() {
    if !can_install() {
        return;
    }
    let repository = Repository::empty();
    repository.publish(&[repository.add_package("app", json!({}), &[])]);
    repository.write("All/app-1.0.pkg", "damaged");
    assert_eq!(live("pkg:app", repository.path(), &[]).failed("live", "install").each("name"), "app");
}
