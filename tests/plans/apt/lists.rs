//! Debian 12's real repositories, rebuilt from what this machine's apt has downloaded.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

const SUITES: [&str; 3] = ["bookworm", "bookworm-updates", "bookworm-security"];

/// Writes each suite's release file and its index for amd64 beneath `top/dists`. Returns the suites, if all are there.
pub fn rebuild(top: &Path) -> Option<Vec<String>> {
    for suite in SUITES {
        let list = |file| glob::glob(&format!("/var/lib/apt/lists/*_dists_{suite}_{file}")).ok()?.next()?.ok();
        let (release, packages) = (list("InRelease")?, list("main_binary-amd64_Packages*")?);
        let directory = top.join("dists").join(suite);
        fs::create_dir_all(directory.join("main/binary-amd64")).unwrap();
        fs::copy(release, directory.join("InRelease")).unwrap();
        let unpacked = File::create(directory.join("main/binary-amd64/Packages")).unwrap();
        let mut helper = Command::new("/usr/lib/apt/apt-helper");
        assert!(helper.arg("cat-file").arg(packages).stdout(unpacked).status().unwrap().success());
    }
    Some(SUITES.map(String::from).into())
}
