//! The repository in `fixtures/sample-repo`, and how it is made.

use std::fs;

use serde_json::json;

use crate::repository::Entry::File;
use crate::repository::{Repository, deps};
use crate::run::weigh;
use crate::support;

const PACKAGES: [&str; 2] = ["All/hello-1.0.pkg", "All/greeting-1.0.pkg"];
const FILES: [&str; 4] = ["meta.conf", "data.pkg", PACKAGES[0], PACKAGES[1]];

const GREET: &str = "#!/bin/sh\necho \"Hello, ${1:-world}.\"\n";

const HELLO: &str = "#!/bin/sh\n# Greets once a minute.\nwhile /usr/local/bin/greet; do sleep 60; done\n";

const RC_SCRIPT: &str = r#"#!/bin/sh

# PROVIDE: hello

. /etc/rc.subr

name=hello
rcvar=hello_enable
pidfile=/var/run/hello.pid
command=/usr/sbin/daemon
command_args="-f -P $pidfile -o /var/log/hello.log /usr/local/sbin/hello"

load_rc_config $name
: "${hello_enable:=NO}"
run_rc_command "$1"
"#;

pub fn path() -> String {
    support::project_file("fixtures/sample-repo").to_str().unwrap().to_owned()
}

/// A copy that a test may change.
pub fn copy() -> Repository {
    let repository = Repository::empty();
    for file in FILES {
        repository.write(file, fs::read(format!("{}/{file}", path())).unwrap());
    }
    repository
}

fn build() -> Repository {
    let repository = Repository::empty();
    let script = |text: &'static str| File(0o755, text.as_bytes());
    let hello = [("/usr/local/etc/rc.d/hello", script(RC_SCRIPT)), ("/usr/local/sbin/hello", script(HELLO))];
    repository.publish(&[
        repository.add_package("hello", json!({ "comment": "Sample service", "deps": deps(&["greeting"]) }), &hello),
        repository.add_package(
            "greeting",
            json!({ "comment": "Sample dependency" }),
            &[("/usr/local/bin/greet", script(GREET))],
        ),
    ]);
    repository
}

#[test]
fn the_fixture_holds_the_packages_written_here() {
    let built = build();
    let fixture = support::project_file("fixtures/sample-repo");
    if std::env::var_os("ISOPROF_WRITE_SAMPLE").is_some() {
        for file in FILES {
            fs::copy(built.file(file), fixture.join(file)).unwrap();
        }
    }
    // Another version of zstd may compress them to other bytes.
    let unpacked = |path| zstd::decode_all(fs::File::open(path).unwrap()).unwrap();
    for file in PACKAGES {
        let is_current = unpacked(built.file(file)) == unpacked(fixture.join(file));
        assert!(is_current, "{file} is out of date; fixtures/sample-repo/README.md says how to write it again");
    }
}

#[test]
fn hello_weighs_what_its_files_do() {
    let weighed = weigh(["pkg:hello", "--pkg-repo", &path(), "--pkg-files"]).succeeded();
    let stored: u64 = PACKAGES.iter().map(|file| fs::metadata(format!("{}/{file}", path())).unwrap().len()).sum();
    assert_eq!(weighed.each("name"), "greeting hello");
    assert_eq!(weighed.parcel["download_bytes"], stored);
    assert_eq!(weighed.parcel["installed_bytes"], GREET.len() + HELLO.len() + RC_SCRIPT.len());
    assert_eq!(weighed.parcel["executables"]["count"], 2);
}
