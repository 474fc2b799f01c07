//! The apk that `ISOPROF_APK` names. It reads only files.

use std::ffi::OsString;
use std::process::Command;

use super::rig::Shelf;
use crate::comparison::Answer;
use crate::support;

pub struct RealApk(OsString);

impl RealApk {
    pub fn find() -> Option<Self> {
        let program = std::env::var_os("ISOPROF_APK");
        support::need("apk", program.is_some());
        program.map(Self)
    }

    /// `names` are parted by commas.
    pub fn plan(&self, shelf: &Shelf, names: &str) -> Answer {
        let mut apk = Command::new(&self.0);
        apk.arg("--root").arg(shelf.top.file("root")).args(["--repository", shelf.top.path(), "--arch=x86_64"]);
        apk.args(["--no-network", "--allow-untrusted", "add", "--simulate"]).args(names.split(','));
        let output = apk.output().unwrap();
        // A line is `(1/2) Installing NAME (VERSION)`, or `(2/2) Upgrading NAME (OLD -> VERSION)`.
        let label = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [_, "Installing" | "Upgrading" | "Downgrading", name, .., version] => {
                Some(format!("{name}={}", version.trim_matches(['(', ')'])))
            }
            _ => None,
        };
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().lines().filter_map(label).collect())
    }
}
