//! This machine's apt, with none of this machine's settings. It reads only files.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use percent_encoding::percent_decode_str;
use tempfile::TempDir;

pub struct RealApt(TempDir);

impl RealApt {
    /// Whether this machine has apt 2, whose solver isoprof follows.
    pub fn is_present() -> bool {
        let version = Command::new("apt-get").arg("--version").output();
        version.is_ok_and(|output| output.stdout.starts_with(b"apt 2."))
    }

    /// Reads these suites of the repository in `top`, above the base in `top/root`.
    pub fn new(top: &Path, suites: &[String]) -> Self {
        let apt = Self(tempfile::tempdir().unwrap());
        let home = apt.0.path();
        for directory in ["lists/partial", "archives/partial", "apt.conf.d", "preferences.d"] {
            fs::create_dir_all(home.join(directory)).unwrap();
        }
        let mut sources = String::new();
        for suite in suites {
            sources += &format!("deb [trusted=yes] file:{} {suite} main\n", top.display());
            for file in ["InRelease", "Release", "main/binary-amd64/Packages"] {
                let path = top.join("dists").join(suite).join(file);
                // `apt-get update` would make the same links.
                let name = path.to_str().unwrap().replace('_', "%5f").replace('/', "_");
                if path.exists() {
                    symlink(&path, home.join("lists").join(name)).unwrap();
                }
            }
        }
        fs::write(home.join("sources.list"), sources).unwrap();
        let (home_name, top) = (home.display(), top.display());
        let settings = format!(
            r#"Dir::Etc "{home_name}"; Dir::State "{home_name}"; Dir::Cache "{home_name}"; Debug::NoLocking "1";
            Dir::State::status "{top}/root/var/lib/dpkg/status"; APT::Architecture "amd64"; APT::Architectures "amd64";"#
        );
        fs::write(home.join("settings"), settings).unwrap();
        apt
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new("apt-get");
        command.env("APT_CONFIG", self.0.path().join("settings")).args(["-qq", "install", "--print-uris"]);
        command
    }

    /// `NAME=VERSION` for each download, or `None` if apt has no plan. `names` are parted by commas.
    pub fn plan(&self, names: &str, recommends: bool) -> Option<std::collections::BTreeSet<String>> {
        let mut command = self.command();
        command.args((!recommends).then_some("--no-install-recommends")).args(names.split(','));
        let output = command.output().unwrap();
        // A line is `'URL' NAME_VERSION_ARCHITECTURE.deb SIZE SUM`.
        let label = |line: &str| {
            let file: Vec<_> = line.split(' ').nth(1).unwrap().split('_').collect();
            format!("{}={}", file[0], percent_decode_str(file[1]).decode_utf8_lossy())
        };
        let text = String::from_utf8(output.stdout).unwrap();
        output.status.success().then(|| text.lines().filter(|line| line.starts_with('\'')).map(label).collect())
    }
}
