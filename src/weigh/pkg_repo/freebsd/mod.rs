//! On a FreeBSD host, whose ABI and branch are the defaults and which can run a live install.

mod jailed_pkg;
mod live;

use anyhow::{Context, Result};
use sysctl::{Ctl, Sysctl};

use super::DEFAULT_BRANCH;
use super::abi::Abi;
pub(super) use live::install;

/// In the order in which pkg reads them. A later file overrides an earlier one.
const CONFIGURATION: [&str; 2] = ["/etc/pkg/*.conf", "/usr/local/etc/pkg/repos/*.conf"];

pub(super) fn abi() -> Result<Abi> {
    let ask = |name| Ctl::new(name).and_then(|it| it.value_string()).with_context(|| format!("cannot read {name}"));
    // Such as 1501000 for 15.1.
    let version: u32 = ask("kern.osreldate")?.parse()?;
    Ok(Abi::freebsd(version / 100_000, &ask("hw.machine_arch")?))
}

pub(super) fn branch() -> String {
    let files = CONFIGURATION.into_iter().flat_map(glob::glob).flatten().flatten();
    let texts = files.flat_map(std::fs::read).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    texts.filter_map(|text| last_branch(&text)).last().unwrap_or(DEFAULT_BRANCH).to_owned()
}

/// The last ports branch that a configuration names.
fn last_branch(configuration: &str) -> Option<&'static str> {
    let lines = configuration.lines().filter_map(|line| line.split('#').next());
    let words = lines.flat_map(|line| line.split(|it: char| it.is_whitespace() || "\"',;".contains(it)));
    let official = words.filter(|word| word.to_lowercase().contains(".freebsd.org/"));
    let ends = official.filter_map(|url| url.trim_end_matches('/').rsplit('/').next());
    ends.filter_map(|end| ["quarterly", "latest"].into_iter().find(|branch| *branch == end)).next_back()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_branch_is_that_of_the_ports_repository() {
        let configuration = "# url: \"pkg+https://pkg.FreeBSD.org/${ABI}/quarterly\"\r\n\
            FreeBSD-ports: { url: \"pkg+https://pkg.FreeBSD.org/${ABI}/latest\", enabled: yes }\r\n\
            FreeBSD-ports-kmods: { url: \"pkg+https://pkg.FreeBSD.org/${ABI}/kmods_quarterly_1\" }\r\n\
            own: { url: \"https://pkg.example/${ABI}/quarterly\" }\r\n";
        assert_eq!(last_branch(configuration), Some("latest"));
        assert_eq!(last_branch("FreeBSD-ports: { enabled: no }"), None);
    }

    #[test]
    fn the_abi_is_the_kernels() {
        let release = nix::sys::utsname::uname().unwrap().release().to_string_lossy().into_owned();
        assert_eq!(abi().unwrap().release, release.split('.').next().unwrap().parse().ok());
    }
}
