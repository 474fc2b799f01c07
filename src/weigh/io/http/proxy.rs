//! Which proxy the environment names for a URL. Loopback is always reached directly.

use std::{env, fmt};

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;

use super::address::{authority, is_loopback};
use super::no_proxy;
use super::request::{basic_secrets, login_in};

const LIBFETCH_PROXY_PORT: u16 = 3128;
const SOCKS_PORT: u16 = 1080;
/// SOCKS 5 with the proxy looking up names, which is what both Go and libfetch do.
const SOCKS: &str = "socks5h";

/// Looks up a variable. Tests put a table in the place of the process's own.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// It has no `Debug`, and its `Display` leaves out the login.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Proxy {
    url: Url,
    variable: &'static str,
}

/// The proxy for a registry, its token service or its storage: the one that Docker and Podman use.
pub(super) fn registry_proxy(url: &Url) -> Result<Option<Proxy>> {
    by_go_rules(url, &|name| env::var(name).ok())
}

/// The proxy for a pkg repository. On FreeBSD it is the one that pkg uses, and elsewhere a registry's.
pub(crate) fn pkg_proxy(repository: &Url) -> Result<Option<Proxy>> {
    let rules = if cfg!(target_os = "freebsd") { by_libfetch_rules } else { by_go_rules };
    rules(repository, &|name| env::var(name).ok())
}

fn by_go_rules(url: &Url, environment: Environment) -> Result<Option<Proxy>> {
    let exempted = first_filled(&["NO_PROXY", "no_proxy"], environment);
    if is_loopback(url) || exempted.is_some_and(|(_, list)| no_proxy::go_exempts(&list, url)) {
        return Ok(None);
    }
    let names = if url.scheme() == "https" { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
    let Some((variable, value)) = first_filled(&names, environment) else { return Ok(None) };
    Proxy::parse(variable, &value, "http", None).map(Some)
}

fn by_libfetch_rules(url: &Url, environment: Environment) -> Result<Option<Proxy>> {
    if is_loopback(url) {
        return Ok(None);
    }
    if let Some(proxy) = libfetch_http_proxy(url, environment)? {
        return Ok(Some(proxy));
    }
    // NO_PROXY has no say over this one.
    let Some((variable, value)) = first_filled(&["SOCKS5_PROXY"], environment) else { return Ok(None) };
    Proxy::parse(variable, &value, SOCKS, None).map(Some)
}

fn libfetch_http_proxy(url: &Url, environment: Environment) -> Result<Option<Proxy>> {
    let exempted = first_set(&["NO_PROXY", "no_proxy"], environment);
    if exempted.is_some_and(|(_, list)| no_proxy::libfetch_exempts(&list, url)) {
        return Ok(None);
    }
    let (setting, default_port) = match first_set(&["HTTP_PROXY", "http_proxy"], environment) {
        // pkg's manual names HTTPS_PROXY too, although libfetch never reads it.
        None if url.scheme() == "https" => (first_filled(&["HTTPS_PROXY", "https_proxy"], environment), None),
        setting => (setting, Some(LIBFETCH_PROXY_PORT)),
    };
    let Some((variable, value)) = setting.filter(|(_, value)| !value.trim().is_empty()) else { return Ok(None) };
    // libfetch passes over a proxy of any other kind.
    if value.trim().split_once("://").is_some_and(|(scheme, _)| !scheme.eq_ignore_ascii_case("http")) {
        return Ok(None);
    }
    let mut proxy = Proxy::parse(variable, &value, "http", default_port)?;
    if let Some((_, login)) = first_filled(&["HTTP_PROXY_AUTH"], environment)
        && !proxy.has_login()
    {
        proxy.set_libfetch_login(&login)?;
    }
    Ok(Some(proxy))
}

fn first_set(names: &[&'static str], environment: Environment) -> Option<(&'static str, String)> {
    names.iter().find_map(|&name| Some((name, environment(name)?)))
}

fn first_filled(names: &[&'static str], environment: Environment) -> Option<(&'static str, String)> {
    first_set(names, &|name| environment(name).filter(|value| !value.trim().is_empty()))
}

impl Proxy {
    /// `value` is `[SCHEME://][USER:PASSWORD@]HOST[:PORT]`. No error repeats it.
    fn parse(variable: &'static str, value: &str, default_scheme: &str, default_port: Option<u16>) -> Result<Self> {
        let invalid = || format!("{variable} is not a proxy's URL, such as http://HOST:PORT with any login %-encoded");
        let value = value.trim();
        let (scheme, rest) = value.split_once("://").unwrap_or((default_scheme, value));
        let scheme = scheme.to_ascii_lowercase();
        let (scheme, default_port) = match scheme.as_str() {
            "http" | "https" => (scheme.as_str(), default_port),
            "socks5" | SOCKS => (SOCKS, Some(SOCKS_PORT)),
            _ => bail!("{variable} names a kind of proxy other than http, https and socks5"),
        };
        // What follows a bare `/`, `?` or `#` in a password would be taken for a path, and the rest for the host.
        let after_host = rest.find(['/', '?', '#']).map_or("", |start| &rest[start..]);
        ensure!(!after_host.contains('@'), invalid());

        let mut url = Url::parse(&format!("{scheme}://{rest}")).ok().filter(Url::has_host).with_context(invalid)?;
        // Under a scheme that has no usual port, a stated `:80` is not dropped.
        let stated_port = Url::parse(&format!("proxy://{rest}")).ok().and_then(|url| url.port());
        url.set_port(stated_port.or(default_port)).ok().with_context(invalid)?;
        Ok(Self { url, variable })
    }

    fn set_libfetch_login(&mut self, value: &str) -> Result<()> {
        let fields: Vec<_> = value.splitn(4, ':').collect();
        let [_scheme, _realm, user, password] = fields[..] else {
            bail!("HTTP_PROXY_AUTH is not of the form basic:*:USER:PASSWORD");
        };
        // These escape all but `%`, and fail only for a URL that has no host.
        let _ = self.url.set_username(&user.replace('%', "%25"));
        let _ = self.url.set_password(Some(&password.replace('%', "%25")));
        Ok(())
    }

    pub(super) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn has_login(&self) -> bool {
        login_in(&self.url).is_some()
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        login_in(&self.url).map(|(user, password)| basic_secrets(&user, &password)).unwrap_or_default()
    }

    /// The one variable that sends pkg through this proxy. Its value holds the login, if there is one.
    #[cfg_attr(not(test), allow(dead_code, reason = "only --live, on FreeBSD, runs pkg"))]
    pub(crate) fn libfetch_variable(&self) -> (&'static str, String) {
        let host = self.url.host_str().unwrap_or_default();
        let port = self.url.port_or_known_default().unwrap_or(SOCKS_PORT);
        if self.url.scheme() == SOCKS {
            return ("SOCKS5_PROXY", format!("{host}:{port}"));
        }
        let (user, password) = (self.url.username(), self.url.password().unwrap_or_default());
        let login = if self.has_login() { format!("{user}:{password}@") } else { String::new() };
        ("HTTP_PROXY", format!("http://{login}{host}:{port}"))
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the proxy {} that {} names", authority(&self.url), self.variable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Rules = fn(&Url, Environment) -> Result<Option<Proxy>>;

    /// `settings` are `NAME=VALUE`, with spaces between them.
    fn choose(rules: Rules, url: &str, settings: &str) -> Result<Option<Proxy>> {
        let value = |name: &str| settings.split(' ').find_map(|it| it.strip_prefix(&format!("{name}=")));
        rules(&url.parse().unwrap(), &|name| value(name).map(str::to_owned))
    }

    #[test]
    fn a_registry_is_reached_as_go_would_reach_it() {
        for (url, settings, expected) in [
            ("https://r.test", "HTTPS_PROXY=a.test:1 https_proxy=b.test:2", Some("http://a.test:1/")),
            ("https://r.test", "HTTPS_PROXY= https_proxy=https://b.test", Some("https://b.test/")),
            ("https://r.test", "HTTPS_PROXY=socks5://a.test", Some("socks5h://a.test:1080")),
            ("https://r.test", "HTTP_PROXY=a.test:1 ALL_PROXY=a.test:1", None),
            ("https://r.test", "HTTPS_PROXY=a.test:1 NO_PROXY= no_proxy=r.test", None),
            ("http://r.test", "HTTPS_PROXY=a.test:1 http_proxy=b.test", Some("http://b.test/")),
            ("https://localhost", "HTTPS_PROXY=a.test:1", None),
        ] {
            let proxy = choose(by_go_rules, url, settings).unwrap();
            assert_eq!(proxy.as_ref().map(|proxy| proxy.url.as_str()), expected, "{settings}");
        }
    }

    #[test]
    fn on_freebsd_a_repository_is_reached_as_libfetch_would_reach_it() {
        for (settings, expected) in [
            ("HTTP_PROXY=a.test:1 http_proxy=b.test:2 HTTPS_PROXY=c.test:3", "HTTP_PROXY=http://a.test:1"),
            ("http_proxy=http://a.test", "HTTP_PROXY=http://a.test:3128"),
            ("http_proxy=http://a.test:80/", "HTTP_PROXY=http://a.test:80"),
            ("HTTPS_PROXY=c.test:3", "HTTP_PROXY=http://c.test:3"),
            ("HTTP_PROXY= http_proxy=b.test:2 HTTPS_PROXY=c.test:3", ""),
            ("HTTP_PROXY=https://a.test:1", ""),
            ("HTTP_PROXY=a.test:1 NO_PROXY=kg.test", ""),
            ("HTTP_PROXY=a.test:1 NO_PROXY= no_proxy=pkg.test", "HTTP_PROXY=http://a.test:1"),
            ("HTTP_PROXY=a.test:1 HTTP_PROXY_AUTH=basic:*:me:a:b@%41", "HTTP_PROXY=http://me:a%3Ab%40%2541@a.test:1"),
            ("HTTP_PROXY=you:c@a.test:1 HTTP_PROXY_AUTH=basic:*:me:a", "HTTP_PROXY=http://you:c@a.test:1"),
            ("SOCKS5_PROXY=s.test NO_PROXY=*", "SOCKS5_PROXY=s.test:1080"),
        ] {
            let proxy = choose(by_libfetch_rules, "https://pkg.test", settings).unwrap();
            let for_pkg = proxy.map(|proxy| proxy.libfetch_variable()).map(|(name, value)| format!("{name}={value}"));
            assert_eq!(for_pkg.unwrap_or_default(), expected, "{settings}");
        }
    }

    #[test]
    fn a_bad_setting_is_named_and_not_repeated() {
        for value in ["me:1234/hunter2@a.test", "http://me:hunter2@a.test:port", "ftp://me:hunter2@a.test", "http://"] {
            let outcome = choose(by_go_rules, "https://r.test", &format!("https_proxy={value}"));
            let message = format!("{:#}", outcome.err().unwrap());
            assert!(message.starts_with("https_proxy") && !message.contains("hunter2"), "{message}");
        }
    }
}
