//! Processors, as images, Debian and Alpine name them.

use crate::weigh::image::platform::Platform;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Architecture {
    /// As the platform of an image.
    pub platform: &'static str,
    pub debian: &'static str,
    pub alpine: &'static str,
}

const fn named(platform: &'static str, debian: &'static str, alpine: &'static str) -> Architecture {
    Architecture { platform, debian, alpine }
}

pub(super) const ALL: [Architecture; 10] = [
    named("linux/amd64", "amd64", "x86_64"),
    named("linux/arm64", "arm64", "aarch64"),
    named("linux/386", "i386", "x86"),
    named("linux/arm/v7", "armhf", "armv7"),
    named("linux/arm/v6", "armel", "armhf"),
    named("linux/ppc64le", "ppc64el", "ppc64le"),
    named("linux/s390x", "s390x", "s390x"),
    named("linux/riscv64", "riscv64", "riscv64"),
    named("linux/loong64", "loong64", "loongarch64"),
    named("linux/mips64le", "mips64el", "mips64el"),
];

impl Architecture {
    /// The one that `asked` names. Without that it is the only one on offer, or else this machine's, as for an image.
    pub fn choose(asked: Option<&Platform>, is_offered: impl Fn(&Self) -> bool) -> anyhow::Result<Self> {
        if let (None, &[only]) = (asked, &Vec::from_iter(ALL.into_iter().filter(is_offered))[..]) {
            return Ok(only);
        }
        let wanted = asked.cloned().unwrap_or_else(Platform::host).with_linux();
        let known = ALL.into_iter().filter_map(|one| Some((one, one.platform.parse::<Platform>().ok()?)));
        match wanted.best(known, |(_, platform)| platform) {
            Some((best, _)) => Ok(best),
            None => anyhow::bail!("isoprof knows no packages for {wanted}; --platform names another processor"),
        }
    }
}
