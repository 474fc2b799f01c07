//! The variables in a repository's name, and on FreeBSD the host's ABI and configuration.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::repository::{Repository, record, sha256, with_altered_size};
use crate::run::{Weighed, finish, weigh};
use crate::server::Server;
use crate::signatures::made_by_pkg;
use crate::signer::listing;
use crate::{sample, support};

const ON_FREEBSD: bool = cfg!(target_os = "freebsd");

#[test]
fn each_of_pkgs_variables_is_filled_in() {
    let top = Repository::empty();
    let repository = Repository::of(&[record("app", json!({ "abi": "FreeBSD:*:*" }))]);
    let pattern = "$ABI ${ALTABI} ${OSVERSION} ${OSNAME} ${RELEASE} ${VERSION_MAJOR} ${VERSION_MINOR} ${ARCH}";
    for (abi, filled) in [
        ("FreeBSD:14.3:amd64", "FreeBSD:14:amd64 freebsd:14:x86:64 1403000 FreeBSD 14 14 3 amd64"),
        ("FreeBSD:12:arm64", "FreeBSD:12:aarch64 freebsd:12:aarch64:64 1200000 FreeBSD 12 12 0 aarch64"),
    ] {
        std::os::unix::fs::symlink(repository.path(), top.file(filled)).unwrap();
        let url = format!("file://{}/{pattern}", top.path());
        let weighed = weigh(["pkg:app", "--pkg-repo", &url, "--pkg-abi", abi]).succeeded();
        assert_eq!(weighed.parcel["repository"]["location"], json!(top.file(filled)));
    }
    weigh(["pkg:app", "--pkg-repo", "file:///${VERSION}/latest"]).refused("pkg has no variable named VERSION");
}

#[test]
fn the_default_abi_is_the_userlands_under_another_kernel() {
    let can_jail = || support::need("jail", support::is_root()) && support::need_programs(&["jail", "pkg"]);
    if !ON_FREEBSD || !can_jail() {
        return;
    }
    let ask_pkg = |setting| {
        let output = Command::new("/usr/local/sbin/pkg").args(["config", setting]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    let (top, abi) = (Repository::empty(), ask_pkg("ABI"));
    std::os::unix::fs::symlink(sample::path(), top.file(&format!("{abi}-{}", ask_pkg("OSVERSION")))).unwrap();
    let mut jail = support::isolated(Path::new("/usr/sbin/jail"), Path::new(top.path()));
    jail.args(["-c", "path=/", "osreldate=1104000", "osrelease=11.4-RELEASE"]);
    jail.arg(format!("command={}", support::binary().display()));
    jail.args(["weigh", "pkg:hello", "--pkg-repo"]).arg(top.file("${ABI}-${OSVERSION}"));
    assert_eq!(finish(&mut jail).succeeded().parcel["repository"]["abi"], abi);
}

/// The sample repository and a directory for `REPOS_DIR`, in which it alone is enabled and must be signed.
pub struct Configured {
    pub repository: Repository,
    pub settings: Repository,
    pub key: Vec<u8>,
}

impl Configured {
    pub fn new(scheme: &str, mode: &str) -> Self {
        let (key, archive) = made_by_pkg(scheme, mode);
        let (repository, settings) = (sample::copy(), Repository::empty());
        repository.write("data.pkg", archive);
        settings.write("key.pub", &key);
        settings.write("trusted/key", listing(&key));
        let (url, keys) = (format!("file://{}", repository.path()), settings.path());
        settings.write("1.conf", format!("own: {{ url: \"{url}\" }}\nold: {{ url: \"file:///none\", priority: 1 }}"));
        let signed = format!("signature_type: {mode}, fingerprints: \"{keys}\", pubkey: \"{keys}/key.pub\"");
        settings.write("2.conf", format!("own: {{ {signed} }}\nold: {{ enabled: no, priority: 1 }}"));
        Self { repository, settings, key }
    }

    pub fn weigh(&self, flags: &[&str]) -> Weighed {
        let mut command = support::isoprof(Path::new(self.settings.path()));
        // A wrong choice of repository must not lead off this machine.
        let dead_end = Server::start(self.settings.path(), 404);
        command.env("HTTP_PROXY", dead_end.origin());
        finish(command.env("REPOS_DIR", self.settings.path()).args(["weigh", "pkg:hello"]).args(flags))
    }
}

#[test]
fn the_hosts_repository_is_the_default_and_is_held_to_its_keys() {
    if !ON_FREEBSD {
        return;
    }
    for (scheme, mode) in [("rsa", "fingerprints"), ("rsa", "pubkey"), ("ecdsa", "pubkey"), ("eddsa", "pubkey")] {
        let host = Configured::new(scheme, mode);
        let found = host.weigh(&[]).succeeded().parcel["repository"].take();
        assert_eq!(found["location"], host.repository.path());
        assert_eq!(found["signed_by"], sha256(&host.key));

        let signed = fs::read(host.repository.file("data.pkg")).unwrap();
        host.repository.write("data.pkg", with_altered_size(&signed));
        host.weigh(&[]).refused("is bad");
        host.repository.publish(&[record("hello", json!({}))]);
        host.weigh(&["--pkg-repo", host.repository.path()]).refused("pkg's configuration of own asks for a signature");
    }
}
