//! `--live`, with the real pkg where there is one.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::configuration::Configured;
use crate::repository::Entry::File;
use crate::repository::{Repository, data, envelope, with_altered_size};
use crate::run::{Weighed, finish, weigh};
use crate::server::Server;
use crate::signer::Signer;
use crate::tunnel::{self, Tunnel};
use crate::{sample, support};

const ON_FREEBSD: bool = cfg!(target_os = "freebsd");
const RUN_SCRIPTS: &str = "--run-unverified-scripts";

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
    assert_nothing_is_left(scratch.path());
    weighed
}

fn assert_nothing_is_left(scratch: &Path) {
    for (program, argument) in [("/usr/sbin/jls", "path"), ("/sbin/mount", "-p")] {
        let listed = String::from_utf8(Command::new(program).arg(argument).output().unwrap().stdout).unwrap();
        assert!(!listed.contains(scratch.to_str().unwrap()), "{listed}");
    }
    assert_eq!(std::fs::read_dir(scratch).unwrap().count(), 0);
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
        let parcel = live("pkg:hello", repository, &[RUN_SCRIPTS]).succeeded().parcel;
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
    let Some(signer) = can_install().then(Signer::rsa).flatten() else { return };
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
    repository.write("data.pkg", signer.archive(&payload, &payload));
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
    let weighed =
        live("pkg:app", &server.url, &[RUN_SCRIPTS]).failed("live.services", "script: vnet=1 lo0 service: vnet=1 lo0");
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

/// A repository of one package that is signed by `signer`, and its catalogue.
fn signed_by(signer: &Signer) -> (Repository, Vec<u8>) {
    let repository = Repository::empty();
    let service = rc_script("/usr/sbin/daemon -f /bin/sleep 600");
    let files = [("/usr/local/etc/rc.d/app", File(0o755, service.as_bytes()))];
    let payload = data(&[repository.add_package("app", json!({}), &files)]);
    repository.publish(&[]);
    repository.write("data.pkg", signer.archive(&payload, &payload));
    signer.list_as("trusted");
    (repository, payload)
}

#[test]
fn a_signed_repository_is_installed_from_and_an_altered_one_is_refused() {
    let Some(signer) = can_install().then(Signer::rsa).flatten() else { return };
    let (repository, payload) = signed_by(&signer);
    let server = Server::start(repository.path(), 404);
    let install = || live("pkg:app", &server.url, &["--pkg-keys", signer.home.path()]);
    let parcel = install().succeeded().parcel;
    assert_eq!(parcel["live"]["matches_prediction"], true);
    assert!(parcel["live"]["services"][0]["start_ms"].is_number(), "{parcel}");

    let mut package = std::fs::read(repository.file("All/app-1.0.pkg")).unwrap();
    *package.last_mut().unwrap() ^= 1;
    repository.write("All/app-1.0.pkg", package);
    assert!(install().failed("live", "checksum").parcel["live"].is_null());
    repository.write("data.pkg", with_altered_size(&signer.archive(&payload, &payload)));
    assert!(install().refused("is bad").parcel["live"].is_null());
}

#[test]
fn the_jailed_pkg_refuses_a_catalogue_that_is_swapped_after_isoprof_has_read_it() {
    let Some(signer) = can_install().then(Signer::rsa).flatten() else { return };
    let Some(stranger) = Signer::ecdsa("secp256k1") else { return };
    let (repository, payload) = signed_by(&signer);
    let genuine = signer.archive(&payload, &payload);
    let forgeries =
        [with_altered_size(&genuine), envelope(&[("data", &payload)]), stranger.archive(&payload, &payload)];
    for (forgery, words) in forgeries.into_iter().zip(["No trusted certificate", "No signature", "No trusted public"]) {
        repository.write("data.pkg", &genuine);
        let catalogue = repository.file("data.pkg");
        let swap = move |path: &str| {
            if path == "data.pkg" {
                std::fs::write(&catalogue, &forgery).unwrap();
            }
        };
        let server = Server::with_hook(repository.path(), 404, swap);
        let weighed = live("pkg:app", &server.url, &["--pkg-keys", signer.home.path()]).failed("live", words);
        assert!(weighed.parcel["live"].is_null());
    }
}

#[test]
fn the_jailed_pkg_takes_the_keys_of_the_hosts_configuration() {
    if !can_install() {
        return;
    }
    for (scheme, mode) in [("eddsa", "fingerprints"), ("ecdsa", "pubkey")] {
        let parcel = Configured::new(scheme, mode).weigh(&["--live"]).succeeded().parcel;
        assert_eq!(parcel["live"]["matches_prediction"], true);
    }
}

#[test]
fn no_code_of_an_unverified_remote_repository_runs_unless_that_is_asked_for() {
    if !can_install() {
        return;
    }
    // Each piece of code leaves one executable behind.
    let lua = |name| format!("pkg.copy('/bin/sh', '/usr/local/bin/{name}')");
    let trigger = format!("path: \"/usr/local/bin\"\ntrigger: {{ type: lua, script: \"{}\" }}\n", lua("trigger"));
    let service = rc_script("true");
    let files = [
        ("/usr/local/bin/readme", File(0o644, b"x")),
        ("/usr/local/etc/rc.d/app", File(0o755, service.as_bytes())),
        ("/usr/local/share/pkg/triggers/app.ucl", File(0o644, trigger.as_bytes())),
    ];
    let fields = json!({
        "scripts": { "post-install": "cp /bin/sh /usr/local/bin/shell" },
        "lua_scripts": { "post-install": [lua("lua")] },
    });
    let repository = Repository::empty();
    repository.publish(&[repository.add_package("app", fields, &files)]);
    let server = Server::start(repository.path(), 404);

    let careful = live("pkg:app", &server.url, &[]).succeeded();
    assert_eq!(careful.parcel["live"]["executables"], 0);
    assert!(careful.parcel["live"]["services"][0]["start_ms"].is_null());
    assert!(careful.gaps("live.services", "absent").contains("app: it was not started"));
    assert!(careful.gaps("live.install_ms", "note").contains(RUN_SCRIPTS));

    let trusting = live("pkg:app", &server.url, &[RUN_SCRIPTS]).succeeded();
    assert_eq!(trusting.parcel["live"]["executables"], 3);
    assert!(trusting.parcel["live"]["services"][0]["start_ms"].is_number());
}

#[test]
fn a_signal_ends_an_install_script_that_would_never_end() {
    if !can_install() {
        return;
    }
    let repository = Repository::empty();
    let fields = json!({ "scripts": { "post-install": "echo > /tmp/script-runs; sleep 99999" } });
    repository.publish(&[repository.add_package("app", fields, &[])]);
    let scratch = tempfile::tempdir().unwrap();
    let mut command = support::isoprof(Path::new(repository.path()));
    command.env("TMPDIR", scratch.path()).args(["weigh", "pkg:app", "--live", "--format=json"]);
    let mut child = command.args(["--pkg-repo", repository.path()]).stdout(Stdio::piped()).spawn().unwrap();
    let mark = format!("{}/*/jails/*/root/tmp/script-runs", scratch.path().display());
    while glob::glob(&mark).unwrap().next().is_none() {
        assert!(child.try_wait().unwrap().is_none(), "the script never ran");
        std::thread::sleep(Duration::from_millis(200));
    }
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    let record = support::json(&child.wait_with_output().unwrap());
    assert_eq!(record["partial"], true);
    assert_nothing_is_left(scratch.path());
}

#[test]
fn isoprof_and_the_jailed_pkg_go_through_the_same_proxy() {
    if !can_install() {
        return;
    }
    for variable in ["HTTP_PROXY", "HTTPS_PROXY"] {
        let Some(tunnel) = Tunnel::serving(sample::path()) else { return };
        let home = tempfile::tempdir().unwrap();
        let mut command = support::isoprof(home.path());
        command.env(variable, &tunnel.proxy_url);
        command.args(["weigh", "pkg:hello", "--live", "--pkg-repo", tunnel::URL, &tunnel.ca_option()]);
        assert_eq!(finish(&mut command).succeeded().parcel["live"]["matches_prediction"], true);
        assert_eq!(tunnel.requests_for("data.pkg"), 2, "{variable}");
        assert_eq!(tunnel.requests_for("All/hello-1.0.pkg"), 1, "{variable}");
    }
}
