//! Which repository a run reads, and whose signature its catalogue must bear.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::abi::Abi;
use super::host::{Configured, Host, SignatureType};
use super::keys::{self, Keys};
use super::local_file;
use super::location::Location;
use super::target::{Target, Variables};
use super::trust::{Requirement, Trust};
use crate::Watch;
use crate::weigh::options::Options;

/// The repository of a fresh system.
const DEFAULT_URL: &str = "https://pkg.FreeBSD.org/${ABI}/quarterly";
/// What FreeBSD calls its repository of ports, before release 15 and since.
const PORTS_NAMES: [&str; 2] = ["FreeBSD", "FreeBSD-ports"];
/// The same for its other repositories, which hold no ordinary software.
const OTHER_NAMES: [&str; 3] = ["FreeBSD-kmods", "FreeBSD-ports-kmods", "FreeBSD-base"];
/// How the branches of those other repositories begin.
const OTHER_BRANCHES: [&str; 2] = ["kmods_", "base_"];

pub(super) struct Source {
    pub location: Location,
    pub trust: Trust,
    /// The ABI that the user named.
    pub asked: Option<Abi>,
    /// The ABI to go by where the catalogue leaves it open.
    pub assumed: Abi,
}

/// What a configured repository is for, with the better default first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    FreeBsdPorts,
    ThirdParty,
    FreeBsdOther,
}

pub(super) fn choose(options: &Options, host: &Host, watch: &dyn Watch) -> Result<Source> {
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
        if options.pkg_repo.is_none() {
            bail!("pkg's configuration has a fault: {fault:#}; mend it, or name a repository with --pkg-repo");
        }
        watch.notice(&format!("part of pkg's configuration was passed over: {fault:#}"));
    }
    let (location, configured) = match (&options.pkg_repo, default_entry(host, &variables)) {
        (Some(named), _) => {
            let location = Location::parse(&variables.expand(named)).context("--pkg-repo")?;
            let configured = entry_for(&location, host, &variables);
            (location, configured)
        }
        (None, Some(entry)) => {
            let location = locate(entry, &variables).with_context(|| format!("pkg's configuration of {}", entry.name));
            (location?, Some(entry))
        }
        (None, None) if host.repositories.is_empty() => (Location::parse(&variables.expand(DEFAULT_URL))?, None),
        (None, None) => bail!("pkg's configuration enables no repository of ports; name one with --pkg-repo"),
    };
    let trust = trust(&location, options.pkg_keys.as_deref(), configured, &variables)?;
    Ok(Source { location, trust, asked: asked.map(|asked| asked.abi), assumed: target.abi })
}

fn locate(entry: &Configured, variables: &Variables) -> Result<Location> {
    Location::parse(&variables.expand(&entry.url))
}

/// The enabled repository of FreeBSD's ports, or else the user's own with the highest priority.
fn default_entry<'a>(host: &'a Host, variables: &Variables) -> Option<&'a Configured> {
    let enabled = host.repositories.iter().filter(|entry| entry.enabled);
    let usable = enabled.filter(|entry| role(entry, variables) != Role::FreeBsdOther);
    usable.min_by_key(|entry| (role(entry, variables), Reverse(entry.priority)))
}

fn role(entry: &Configured, variables: &Variables) -> Role {
    let is_freebsds = locate(entry, variables).is_ok_and(|location| location.is_freebsds());
    let branch = entry.url.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    let is_other_branch = OTHER_BRANCHES.iter().any(|start| branch.starts_with(start));
    if OTHER_NAMES.contains(&entry.name.as_str()) || (is_freebsds && is_other_branch) {
        Role::FreeBsdOther
    } else if PORTS_NAMES.contains(&entry.name.as_str()) || is_freebsds {
        Role::FreeBsdPorts
    } else {
        Role::ThirdParty
    }
}

/// Of several entries for one place, an enabled one counts first, and then one that asks for a signature.
fn entry_for<'a>(location: &Location, host: &'a Host, variables: &Variables) -> Option<&'a Configured> {
    let is_there = |entry: &&Configured| locate(entry, variables).is_ok_and(|other| other.is_same_place(location));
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
    let is_freebsds = location.is_freebsds();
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
    fn chosen(files: &[(&str, &str)], pkg_repo: Option<&str>) -> Result<Source> {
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
        let options = Options { pkg_repo: pkg_repo.map(str::to_owned), ..Options::new(["pkg:app"]) };
        choose(&options, &host, &())
    }

    fn default_with(files: &[(&str, &str)]) -> String {
        chosen(files, None).unwrap().location.to_string()
    }

    #[test]
    fn entries_merge_by_name_and_only_enabled_ones_count() {
        let latest = QUARTERLY.replace("quarterly", "latest");
        let to_latest = r#"FreeBSD-ports: { url: "pkg+https://pkg.FreeBSD.org/${ABI}/latest" }"#;
        let spare = r#"spare: { url: "pkg+https://pkg.FreeBSD.org/${ABI}/latest", priority: 9, enabled: no }"#;
        assert_eq!(default_with(&[]), QUARTERLY);
        assert_eq!(default_with(&[("repos/a.conf", to_latest)]), latest);
        assert_eq!(default_with(&[("repos/a.conf.off", to_latest), ("repos/.a.conf", to_latest)]), QUARTERLY);
        assert_eq!(default_with(&[("repos/a.conf", spare)]), QUARTERLY);
        assert_eq!(default_with(&[("repos/a.conf", spare), ("db/repos_state/enable/spare", "")]), latest);
        assert_eq!(default_with(&[("pkg.conf", &format!("repositories {{ {to_latest} }}"))]), latest);

        let own = "https://pkg.test/FreeBSD:15:amd64";
        assert_eq!(default_with(&[("repos/a.conf", OWN)]), QUARTERLY);
        assert_eq!(default_with(&[("repos/a.conf", OWN), ("repos/b.conf", PORTS_OFF)]), own);
        assert_eq!(default_with(&[("repos/a.conf", OWN), ("db/repos_state/disable/FreeBSD-ports", "")]), own);
        let still_off = chosen(&[("repos/a.conf", PORTS_OFF), ("repos/b.conf", to_latest)], None);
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
        let elsewhere = choose(&Options::new(["pkg:app"]), &Host::unconfigured(), &()).unwrap();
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
