//! Which repositories a run reads, and whose signature each catalogue must bear.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::abi::Abi;
use super::host::{Configured, Host, SignatureType};
use super::keys::{self, Keys};
use super::target::{Target, Variables};
use super::trust::{Requirement, Trust};
use crate::Watch;
use crate::weigh::install::local_file;
use crate::weigh::install::location::Location;
use crate::weigh::options::Options;

/// The repository of a fresh system.
const DEFAULT_URL: &str = "https://pkg.FreeBSD.org/${ABI}/quarterly";

pub(super) struct Source {
    pub location: Location,
    pub trust: Trust,
    /// The ABI that the user named.
    pub asked: Option<Abi>,
    /// The ABI to go by where the catalogue leaves it open.
    pub assumed: Abi,
    /// A package from a repository of higher priority wins over a later version from another.
    pub priority: i64,
    /// FreeBSD has kernel modules only for its current minor releases, so their repository may be gone.
    pub may_be_absent: bool,
}

pub(super) fn choose(options: &Options, host: &Host, watch: &dyn Watch) -> Result<Vec<Source>> {
    let asked: Option<Target> = options.pkg_abi.as_deref().map(str::parse).transpose()?;
    let target = match (asked.clone(), &host.target) {
        (asked, Ok(own)) => asked.unwrap_or_default().or(own),
        (Some(asked), Err(_)) => asked,
        (None, Err(error)) => bail!("{error:#}; --pkg-abi names the system to install on"),
    };
    let mut variables = target.variables();
    if asked.is_none() {
        variables.0.extend(host.variables.iter().cloned());
    }

    for fault in &host.faults {
        if options.pkg_repos.is_empty() {
            bail!("pkg's configuration has a fault: {fault:#}; mend it, or name a repository with --pkg-repo");
        }
        watch.notice(&format!("part of pkg's configuration was passed over: {fault:#}"));
    }
    let mut sources: Vec<Source> = Vec::new();
    for (location, configured) in places(&options.pkg_repos, host, &variables)? {
        if sources.iter().any(|source| source.location.is_same_place(&location)) {
            continue;
        }
        let trust = trust(&location, options.pkg_keys.as_deref(), configured, &variables)?;
        let priority = configured.filter(|_| options.pkg_repos.is_empty()).map_or(0, |entry| entry.priority.max(0));
        let asked = asked.as_ref().map(|asked| asked.abi.clone());
        let is_of_modules = is_freebsds(&location) && location.to_string().contains("/kmods_");
        let may_be_absent = is_of_modules && options.pkg_repos.is_empty();
        sources.push(Source { location, trust, asked, assumed: target.abi.clone(), priority, may_be_absent });
    }
    Ok(sources)
}

/// The repositories that were named, or else all that the host enables, each with the host's entry for it.
fn places<'a>(
    named: &[String],
    host: &'a Host,
    variables: &Variables,
) -> Result<Vec<(Location, Option<&'a Configured>)>> {
    let mut locations = Vec::new();
    if !named.is_empty() {
        for typed in named {
            locations.push(locate(typed, variables).context("--pkg-repo")?);
        }
    } else if host.repositories.is_empty() {
        locations.push(locate(DEFAULT_URL, variables)?);
    } else {
        let mut enabled: Vec<_> = host.repositories.iter().filter(|entry| entry.enabled).collect();
        ensure!(!enabled.is_empty(), "pkg's configuration enables no repository; name one with --pkg-repo");
        enabled.sort_by_key(|entry| Reverse(entry.priority));
        for entry in enabled {
            let location = locate(&entry.url, variables);
            locations.push(location.with_context(|| format!("pkg's configuration of {}", entry.name))?);
        }
    }
    let with_entry = |location| {
        let entry = entry_for(&location, host, variables);
        (location, entry)
    };
    Ok(locations.into_iter().map(with_entry).collect())
}

/// A directory, or a URL as it stands in pkg's configuration.
fn locate(typed: &str, variables: &Variables) -> Result<Location> {
    let filled = variables.expand(typed);
    let filled = filled.trim();
    if !filled.contains("://") && !filled.starts_with("file:/") {
        return Location::parse(filled);
    }
    if let Some((_, after)) = filled.split_once("${") {
        let name = after.split(|next: char| !next.is_ascii_alphanumeric() && next != '_').next();
        bail!("pkg has no variable named {:.40}", name.unwrap_or_default());
    }
    // The prefix asks for a look-up of mirrors, which pkg does without when it fails.
    Location::parse(filled.strip_prefix("pkg+").unwrap_or(filled))
}

/// Whether it is on pkg.FreeBSD.org or one of the Project's mirrors, such as pkg0.nyi.FreeBSD.org.
fn is_freebsds(location: &Location) -> bool {
    location.host().is_some_and(|host| host.starts_with("pkg") && host.ends_with(".freebsd.org"))
}

/// Of several entries for one place, an enabled one counts first, and then one that asks for a signature.
fn entry_for<'a>(location: &Location, host: &'a Host, variables: &Variables) -> Option<&'a Configured> {
    let is_there = |entry: &&Configured| locate(&entry.url, variables).is_ok_and(|other| other.is_same_place(location));
    let entries = host.repositories.iter().filter(is_there);
    entries.max_by_key(|entry| (entry.enabled, entry.signature_type != SignatureType::None))
}

fn trust(
    location: &Location,
    given_keys: Option<&Path>,
    configured: Option<&Configured>,
    variables: &Variables,
) -> Result<Trust> {
    let mut trust = Trust { keys: Keys::freebsd()?, ..Trust::default() };
    let is_freebsds = is_freebsds(location);
    let configured = configured.filter(|entry| entry.signature_type != SignatureType::None);
    if !is_freebsds && (given_keys.is_some() || configured.is_some()) {
        // FreeBSD's genuine catalogue must not pass for that of the user's own repository.
        trust.keys.trusted.clear();
    }
    if let Some(entry) = configured {
        add_configured(&mut trust, entry, variables)
            .with_context(|| format!("pkg's configuration of {}", entry.name))?;
        trust.requirement = Some(Requirement::Configured(entry.name.clone()));
    }
    if let Some(directory) = given_keys {
        trust.keys.add_named(directory)?;
        trust.requirement = Some(Requirement::KeysGiven);
    }
    if is_freebsds {
        trust.requirement = Some(Requirement::FreeBsdRepository);
    }
    Ok(trust)
}

fn add_configured(trust: &mut Trust, entry: &Configured, variables: &Variables) -> Result<()> {
    if entry.signature_type == SignatureType::Pubkey {
        let file = variables.expand(entry.pubkey.as_ref().context("it names no pubkey")?);
        let key = local_file::read(Path::new(&file))?;
        trust.keys.trusted.insert(keys::fingerprint(&key));
        trust.public_key = Some(key);
        return Ok(());
    }
    let directory = variables.expand(entry.fingerprints.as_ref().context("it names no fingerprints")?);
    trust.keys.add_named(Path::new(&directory))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const STOCK: &str = r#"
        FreeBSD-ports: { url: "pkg+https://pkg.FreeBSD.org/${ABI}/quarterly", enabled: yes }
        FreeBSD-ports-kmods: { url: "pkg+https://pkg.FreeBSD.org/${ABI}/kmods_quarterly_${VERSION_MINOR}" }
        FreeBSD-base: { url: "pkg+https://pkg.FreeBSD.org/${ABI}/base_release_${VERSION_MINOR}", enabled: no }"#;
    const OWN: &str = r#"own: { url: "https://pkg.test/$ABI" }"#;
    const PORTS_OFF: &str = "FreeBSD-ports: { enabled: no }";
    const QUARTERLY: &str = "https://pkg.freebsd.org/FreeBSD:15:amd64/quarterly";

    /// Chooses on a FreeBSD 15.1 that has the stock repositories and these files. Nothing is fetched.
    fn all_chosen(files: &[(&str, &str)], pkg_repo: Option<&str>) -> Result<Vec<Source>> {
        let root = tempfile::tempdir()?;
        let top = root.path().display().to_string();
        for (name, text) in [("etc/FreeBSD.conf", STOCK)].iter().chain(files) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, text.replace("TOP", &top))?;
        }
        let environment = |name: &str| match name {
            "REPOS_DIR" => Some(format!("{top}/etc,{top}/repos")),
            "PKG_DBDIR" => Some(format!("{top}/db")),
            _ => None,
        };
        let userland = || Target::with_osversion(Abi::freebsd(15, "amd64"), "1501000");
        let host = Host::read(&root.path().join("pkg.conf"), &environment, userland);
        let options = Options { pkg_repos: Vec::from_iter(pkg_repo.map(str::to_owned)), ..Options::new(["pkg:app"]) };
        choose(&options, &host, &())
    }

    fn chosen(files: &[(&str, &str)], pkg_repo: Option<&str>) -> Result<Source> {
        Ok(all_chosen(files, pkg_repo)?.remove(0))
    }

    /// The last name in the URL of each repository.
    fn default_with(files: &[(&str, &str)]) -> String {
        let locations = all_chosen(files, None).unwrap().into_iter().map(|source| source.location.to_string());
        locations.map(|url| url.rsplit('/').next().unwrap().to_owned()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn entries_merge_by_name_and_only_enabled_ones_count() {
        let (stock, latest) = ("quarterly kmods_quarterly_1", "latest kmods_quarterly_1");
        let to_latest = r#"FreeBSD-ports: { url: "pkg+https://pkg.FreeBSD.org/${ABI}/latest" }"#;
        let spare = r#"spare: { url: "pkg+https://pkg.FreeBSD.org/${ABI}/latest", priority: 9, enabled: no }"#;
        assert_eq!(default_with(&[]), stock);
        assert!(all_chosen(&[], None).unwrap().iter().map(|source| source.may_be_absent).eq([false, true]));
        assert_eq!(default_with(&[("repos/a.conf", to_latest)]), latest);
        assert_eq!(default_with(&[("repos/a.conf.off", to_latest), ("repos/.a.conf", to_latest)]), stock);
        assert_eq!(default_with(&[("repos/a.conf", spare)]), stock);
        let with_spare = [("repos/a.conf", spare), ("db/repos_state/enable/spare", "")];
        assert_eq!(default_with(&with_spare), format!("latest {stock}"));
        assert_eq!(chosen(&with_spare, None).unwrap().priority, 9);
        assert_eq!(default_with(&[("pkg.conf", &format!("repositories {{ {to_latest} }}"))]), latest);

        let own = "kmods_quarterly_1 FreeBSD:15:amd64";
        assert_eq!(default_with(&[("repos/a.conf", OWN)]), format!("quarterly {own}"));
        assert_eq!(default_with(&[("repos/a.conf", OWN), ("repos/b.conf", PORTS_OFF)]), own);
        assert_eq!(default_with(&[("repos/a.conf", OWN), ("db/repos_state/disable/FreeBSD-ports", "")]), own);
        let kmods_off = ("db/repos_state/disable/FreeBSD-ports-kmods", "");
        let still_off = chosen(&[("repos/a.conf", PORTS_OFF), ("repos/b.conf", to_latest), kmods_off], None);
        assert!(still_off.err().unwrap().to_string().contains("enables no repository"));
    }

    #[test]
    fn pkg_conf_may_name_another_system() {
        let url = Some("https://pkg.test/${ABI}/${VERSION_MINOR}");
        let location = |pkg_conf| chosen(&[("pkg.conf", pkg_conf)], url).map(|source| source.location.to_string());
        assert_eq!(location("").unwrap(), "https://pkg.test/FreeBSD:15:amd64/1");
        let other = "ABI = \"FreeBSD:14:i386\"; OSVERSION = 1403000;";
        assert_eq!(location(other).unwrap(), "https://pkg.test/FreeBSD:14:i386/3");
        assert!(location("ABI_FILE = /jails/old/bin/sh").unwrap_err().to_string().contains("--pkg-abi"));
    }

    #[test]
    fn freebsds_own_repository_must_be_signed_however_it_is_reached() {
        let required = Some(Requirement::FreeBsdRepository);
        let elsewhere = choose(&Options::new(["pkg:app"]), &Host::unconfigured(), &()).unwrap().remove(0);
        assert_eq!(elsewhere.location.to_string(), QUARTERLY);
        assert_eq!(elsewhere.trust.requirement, required);
        let unsigned = ("repos/a.conf", "FreeBSD-ports: { signature_type: none }");
        assert_eq!(chosen(&[unsigned], None).unwrap().trust.requirement, required);
        for url in ["pkg+http://PKG.FreeBSD.org/${ABI}/latest", "https://a:b@pkg0.nyi.freebsd.org.:8443/x"] {
            assert_eq!(chosen(&[], Some(url)).unwrap().trust.requirement, required, "{url}");
        }
        for url in ["https://people.freebsd.org/~a/repo", "https://pkg.freebsd.org.test", "https://pkg.notfreebsd.org"]
        {
            assert_eq!(chosen(&[], Some(url)).unwrap().trust.requirement, None, "{url}");
        }
    }

    #[test]
    fn a_configured_repository_is_held_to_its_own_keys_alone() {
        let fingerprint = "ab".repeat(32);
        let key = format!("fingerprint: \"{fingerprint}\"");
        let signed = r#"own: { signature_type: "FINGERPRINTS", fingerprints: "TOP/keys-${VERSION_MAJOR}" }"#;
        let files = [("repos/a.conf", OWN), ("repos/b.conf", signed), ("keys-15/trusted/key", &key)];
        let trust = chosen(&files, Some("pkg+http://pkg.test/FreeBSD:15:amd64/")).unwrap().trust;
        assert_eq!(trust.requirement, Some(Requirement::Configured("own".into())));
        assert_eq!(trust.keys.trusted, [fingerprint].into());
        assert_eq!(chosen(&files, Some("https://pkg.test/other")).unwrap().trust.requirement, None);
        let without_keys = chosen(&files[..2], Some("https://pkg.test/${ABI}")).err().unwrap();
        assert!(format!("{without_keys:#}").contains("has no directory named trusted"));
    }

    #[test]
    fn no_default_is_guessed_from_a_faulty_configuration() {
        for text in ["FreeBSD-ports: { enabled: no", "FreeBSD-ports: { signature_type: fingerprint }", "url: x"] {
            let error = chosen(&[("repos/a.conf", text)], None).err().unwrap().to_string();
            assert!(error.contains("a.conf") && error.contains("--pkg-repo"), "{error}");
            assert!(chosen(&[("repos/a.conf", text)], Some("https://pkg.test")).is_ok());
        }
    }
}
