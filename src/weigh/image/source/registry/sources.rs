//! The places to try for an image, once the aliases, locations and mirrors of registries.conf are applied.

use anyhow::{Context, Result, bail, ensure};

use super::conf::{Conf, Pulls, Table};
use super::reference::{Reference, Version};
use crate::weigh::io::http::Peer;

pub(super) struct Source {
    pub reference: Reference,
    /// It may do without TLS, or with a certificate that is not trusted.
    pub insecure: bool,
    /// Why this is not where Docker's rules lead. It is empty if it is.
    pub detours: Vec<String>,
}

impl Source {
    pub(super) fn peer(&self) -> Peer {
        Peer::Registry { host: self.reference.host.clone(), insecure: self.insecure }
    }
}

/// The mirrors in their order, and last the registry itself. One that is blocked is an error.
pub(super) fn of(typed: &Reference, conf: &Conf) -> Result<Vec<Result<Source>>> {
    let (reference, alias_detour) = apply_alias(typed, conf)?;
    let detours = Vec::from_iter(alias_detour);
    let name = reference.to_string();
    let Some((table, rest)) = table_for(&name, conf) else {
        return Ok(vec![Ok(Source { reference, insecure: false, detours })]);
    };
    let (prefix, file) = (&table.prefix, table.file.display());
    let relocated = |location: &str, insecure: bool, role: &str| {
        let moved = complete_name(&format!("{location}{rest}"));
        let moved = moved.with_context(|| format!("cannot use the {role} for {prefix} in {file}"))?;
        refuse_blocked(&moved, conf)?;
        let mut detours = detours.clone();
        if moved != reference {
            detours.push(format!("{file} names it as a {role} for {prefix}"));
        }
        Ok(Source { reference: moved, insecure, detours })
    };

    let mut sources = Vec::new();
    for mirror in &table.mirrors {
        let pulls = if table.mirror_by_digest_only { Pulls::DigestOnly } else { mirror.pull_from_mirror };
        if serves(pulls, &reference.version) {
            sources.push(relocated(&mirror.location, mirror.insecure, "mirror"));
        }
    }
    let matched = &name[..name.len() - rest.len()];
    let location = if table.location.is_empty() { matched } else { &table.location };
    sources.push(refuse_blocked(&reference, conf).and_then(|()| relocated(location, table.insecure, "location")));
    Ok(sources)
}

fn apply_alias(typed: &Reference, conf: &Conf) -> Result<(Reference, Option<String>)> {
    let alias = typed.short_name.as_ref().and_then(|name| conf.aliases.get_key_value(name));
    let Some((name, alias)) = alias else { return Ok((typed.clone(), None)) };
    let file = alias.file.display();
    let target = complete_name(&format!("{}{}", alias.target, typed.version.suffix()));
    let target = target.with_context(|| format!("cannot use the alias for {name} in {file}"))?;
    let detour = format!("{file} makes {name} an alias of {}/{}", target.host, target.repository);
    let is_elsewhere = target != *typed;
    Ok((target, is_elsewhere.then_some(detour)))
}

fn complete_name(text: &str) -> Result<Reference> {
    let reference: Reference = text.parse()?;
    ensure!(reference.short_name.is_none(), "it does not begin with a registry's host");
    Ok(reference)
}

fn refuse_blocked(reference: &Reference, conf: &Conf) -> Result<()> {
    match table_for(&reference.to_string(), conf) {
        Some((table, _)) if table.blocked => bail!("{} is blocked in {}", table.prefix, table.file.display()),
        _ => Ok(()),
    }
}

fn serves(pulls: Pulls, version: &Version) -> bool {
    match pulls {
        Pulls::All => true,
        Pulls::DigestOnly => matches!(version, Version::Digest(_)),
        Pulls::TagOnly => matches!(version, Version::Tag(_)),
    }
}

/// The table with the longest prefix that matches, and the rest of the name.
fn table_for<'c, 'n>(name: &'n str, conf: &'c Conf) -> Option<(&'c Table, &'n str)> {
    let matches = conf.tables.values().filter_map(|table| Some((table, after_prefix(name, &table.prefix)?)));
    matches.max_by_key(|(table, _)| table.prefix.len())
}

fn after_prefix<'n>(name: &'n str, prefix: &str) -> Option<&'n str> {
    if let Some(domain) = prefix.strip_prefix("*.") {
        let (host, rest) = name.split_at(name.find([':', '/'])?);
        return host.ends_with(&format!(".{domain}")).then_some(rest);
    }
    let rest = name.strip_prefix(prefix)?;
    (rest.is_empty() || rest.starts_with(['/', ':', '@'])).then_some(rest)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// What would be tried for `name`, with `!` after a place that is insecure.
    fn tried(files: &[&str], name: &str) -> Vec<String> {
        let mut conf = Conf::default();
        for text in files {
            conf.merge(text, Path::new("r.conf")).unwrap();
        }
        let describe = |source: Result<Source>| match source {
            Ok(source) => format!("{}{}", source.reference, if source.insecure { "!" } else { "" }),
            Err(error) => format!("{error:#}"),
        };
        of(&name.parse().unwrap(), &conf).unwrap().into_iter().map(describe).collect()
    }

    #[test]
    fn the_longest_prefix_that_ends_at_a_separator_is_chosen() {
        let conf = r#"registry = [
            { prefix = "A.test/", location = "whole.test" },
            { prefix = "a.test/team", location = "b.test/x", insecure = true },
            { prefix = "a.test/team", location = "second.test" },
            { prefix = "a.test/team/app:1", location = "b.test/one:1.0" },
            { prefix = "*.a.test", insecure = true },
            { prefix = "*.c.test", location = "b.test/c" },
            { prefix = "docker.io/library", location = "b.test/hub" },
        ]"#;
        for (name, expected) in [
            ("a.test/team/app:2", "b.test/x/app:2!"),
            ("a.test/team/app:1", "b.test/one:1.0"),
            ("a.test/teams/app", "whole.test/teams/app:latest"),
            ("x.y.a.test:5000/app", "x.y.a.test:5000/app:latest!"),
            ("x.a.test.evil.test/app", "x.a.test.evil.test/app:latest"),
            ("other.test/x.a.test/app", "other.test/x.a.test/app:latest"),
            ("x.c.test/app", "b.test/c/app:latest"),
            ("c.test/app", "c.test/app:latest"),
            ("nginx", "b.test/hub/nginx:latest"),
        ] {
            assert_eq!(tried(&[conf], name), [expected]);
        }
    }

    #[test]
    fn a_mirror_serves_only_the_pulls_that_it_is_for() {
        let conf = r#"
            [[registry]]
            location = "a.test"
            mirror = [
                { location = "tags.test", pull-from-mirror = "tag-only" },
                { location = "digests.test", pull-from-mirror = "digest-only" },
                { location = "all.test/a", insecure = true },
            ]
            [[registry]]
            location = "b.test"
            mirror-by-digest-only = true
            mirror = [{ location = "digests.test" }]"#;
        assert_eq!(tried(&[conf], "a.test/x:1"), ["tags.test/x:1", "all.test/a/x:1!", "a.test/x:1"]);
        assert_eq!(tried(&[conf], "b.test/x:1"), ["b.test/x:1"]);
        let x = format!("x@sha256:{:064}", 0);
        let hosts = |name: String| tried(&[conf], &name).iter().map(|it| it.replace(&x, "")).collect::<Vec<_>>();
        assert_eq!(hosts(format!("a.test/{x}")), ["digests.test/", "all.test/a/!", "a.test/"]);
        assert_eq!(hosts(format!("b.test/{x}")), ["digests.test/", "b.test/"]);
    }

    #[test]
    fn a_blocked_registry_is_never_tried_though_its_mirror_is() {
        let conf = r#"registry = [
            { location = "a.test", blocked = true, mirror = [{ location = "m.test" }] },
            { prefix = "b.test", location = "a.test/b" },
        ]"#;
        assert_eq!(tried(&[conf], "a.test/x"), ["m.test/x:latest", "a.test is blocked in r.conf"]);
        assert_eq!(tried(&[conf], "b.test/x"), ["a.test is blocked in r.conf"]);
        let first_format =
            "[registries.block]\nregistries = ['a.test']\n[registries.insecure]\nregistries = ['b.test']";
        assert_eq!(tried(&[first_format], "a.test/x"), ["a.test is blocked in r.conf"]);
        assert_eq!(tried(&[first_format], "b.test/x"), ["b.test/x:latest!"]);
    }

    #[test]
    fn an_alias_keeps_the_tag_and_a_later_file_may_erase_it() {
        let conf = "[aliases]\napp = 'a.test/team/app'\n'team/b' = 'a.test/b'";
        assert_eq!(tried(&[conf], "app:1"), ["a.test/team/app:1"]);
        assert_eq!(tried(&[conf], "team/b"), ["a.test/b:latest"]);
        assert_eq!(tried(&[conf], "docker.io/app"), ["docker.io/library/app:latest"]);
        assert_eq!(tried(&[conf, "aliases.app = ''"], "app"), ["docker.io/library/app:latest"]);
    }
}
