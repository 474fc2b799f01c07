//! A suite's release file, which vouches for its indexes by their digests.

use std::time::SystemTime;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::index::Rank;
use super::stanza;
use crate::Watch;
use crate::weigh::install::paragraphs;
use crate::weigh::io::digest::Digest;

pub(super) struct Listed {
    pub digest: Digest,
    pub size: u64,
}

#[derive(Default)]
pub(super) struct Release {
    /// Such as `Debian bookworm`.
    pub title: String,
    /// Empty if it does not say.
    pub architectures: Vec<String>,
    /// The packages of architecture `all` are listed only in an index of their own.
    pub lists_all_apart: bool,
    /// A server also has each index under its digest, where no update can replace it.
    pub is_by_hash: bool,
    pub valid_until: Option<SystemTime>,
    /// The `Packages` files, by their paths from the release file.
    pub indexes: HashMap<String, Listed>,
    not_automatic: bool,
    automatic_upgrades: bool,
}

impl Release {
    pub fn parse(text: &[u8], watch: &dyn Watch) -> Result<Self> {
        let mut release = None;
        paragraphs::each(text, watch, |paragraph| {
            if release.is_none() {
                release = Some(Self::of(paragraph)?);
            }
            Ok(())
        })?;
        release.context("it is empty")
    }

    fn of(paragraph: &str) -> Result<Self> {
        #[rustfmt::skip]
        let [origin, codename, architectures, all_included, by_hash, valid_until, manual, upgrades, sha256, sha512] =
            stanza::fields(paragraph, [
                "Origin", "Codename", "Architectures", "No-Support-for-Architecture-all", "Acquire-By-Hash",
                "Valid-Until", "NotAutomatic", "ButAutomaticUpgrades", "SHA256", "SHA512",
            ])?;
        let is_yes = |flag: &str| flag.eq_ignore_ascii_case("yes");
        let unreadable = || format!("its Valid-Until is `{valid_until:.60}`, which is not a date in UTC");
        let deadline = Some(valid_until).filter(|field| !field.is_empty());
        let architectures: Vec<_> = architectures.split_whitespace().take(1000).map(str::to_owned).collect();
        let may_have_all = architectures.is_empty() || architectures.iter().any(|name| name == "all");
        Ok(Self {
            title: format!("{origin:.60} {codename:.60}").trim().to_owned(),
            architectures,
            lists_all_apart: may_have_all && !all_included.contains("Packages"),
            is_by_hash: is_yes(by_hash),
            valid_until: deadline.map(|field| date(field).with_context(unreadable)).transpose()?,
            indexes: if sha512.is_empty() { indexes(sha256, "sha256")? } else { indexes(sha512, "sha512")? },
            not_automatic: is_yes(manual),
            automatic_upgrades: is_yes(upgrades),
        })
    }

    pub fn rank(&self) -> Rank {
        match (self.automatic_upgrades, self.not_automatic) {
            (true, _) => Rank::UpgradesOnly,
            (false, true) => Rank::NotAutomatic,
            (false, false) => Rank::Ordinary,
        }
    }
}

/// Each line has a digest, a size and a path.
fn indexes(field: &str, algorithm: &str) -> Result<HashMap<String, Listed>> {
    let listed = |line: &str| {
        let mut words = line.split_whitespace();
        let digest = format!("{algorithm}:{}", words.next()?.to_ascii_lowercase()).parse().ok()?;
        let size = words.next()?.parse().ok()?;
        Some((words.next()?.trim_start_matches("./").to_owned(), Listed { digest, size }))
    };
    let lines = field.lines().filter(|line| line.contains("Packages"));
    lines
        .map(|line| listed(line).with_context(|| format!("`{:.200}` is not a digest, size and path", line.trim())))
        .collect()
}

/// As in `Mon, 04 Jan 2027 21:18:03 UTC`.
fn date(text: &str) -> Option<SystemTime> {
    let words: Vec<_> = text.split_whitespace().take(7).collect();
    let [weekday, day, month, year, time, "UTC" | "GMT" | "Z" | "+0000" | "-0000"] = words[..] else { return None };
    httpdate::parse_http_date(&format!("{weekday} {day:0>2} {month} {year} {time:0>8} GMT")).ok()
}
