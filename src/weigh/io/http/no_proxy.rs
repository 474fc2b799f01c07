//! Which hosts `NO_PROXY` exempts from a proxy. No standard says, and the two readings that matter here differ.

use std::net::IpAddr;

use ipnet::IpNet;
use reqwest::Url;

use super::address::ip_address;

/// As Go reads the list, and so Docker, Podman and skopeo.
pub(super) fn go_exempts(list: &str, url: &Url) -> bool {
    list.split(',').any(|entry| go_entry_matches(&entry.trim().to_ascii_lowercase(), url))
}

fn go_entry_matches(entry: &str, url: &Url) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip_address(url).is_some_and(|address| network.contains(&address));
    }
    let (pattern, port) = split_port(entry);
    if port.is_some() && port != url.port_or_known_default() {
        return false;
    }
    if let Ok(address) = pattern.trim_matches(['[', ']']).parse::<IpAddr>() {
        return ip_address(url) == Some(address.to_canonical());
    }
    let host = url.host_str().unwrap_or_default();
    match pattern.strip_prefix("*.").or_else(|| pattern.strip_prefix('.')) {
        Some(domain) => is_beneath(host, domain),
        None => host == pattern || is_beneath(host, pattern),
    }
}

fn split_port(entry: &str) -> (&str, Option<u16>) {
    let is_bare_address = entry.parse::<IpAddr>().is_ok();
    match entry.rsplit_once(':') {
        Some((host, port)) if !is_bare_address && port.parse::<u16>().is_ok() => (host, port.parse().ok()),
        _ => (entry, None),
    }
}

fn is_beneath(host: &str, domain: &str) -> bool {
    !domain.is_empty() && host.ends_with(&format!(".{domain}"))
}

/// As FreeBSD's libfetch reads the list, and so pkg: each entry is an ending of the host, at a dot or not.
pub(super) fn libfetch_exempts(list: &str, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let mut endings = list.split(|c: char| c == ',' || c.is_ascii_whitespace()).filter(|ending| !ending.is_empty());
    list == "*" || endings.any(|ending| host.ends_with(&ending.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_and_libfetch_each_read_the_list_in_their_own_way() {
        for (list, host, by_go, by_libfetch) in [
            ("", "a.corp.test", false, false),
            ("*", "a.corp.test", true, true),
            ("x.test, *", "a.corp.test", true, false),
            ("x.test, CORP.test ,", "a.corp.test", true, true),
            ("x.test corp.test", "a.corp.test", false, true),
            ("corp.test", "corp.test", true, true),
            ("corp.test", "acorp.test", false, true),
            (".corp.test", "a.corp.test", true, true),
            (".corp.test", "corp.test", false, false),
            ("*.corp.test", "a.b.corp.test", true, false),
            ("corp.test:5000", "a.corp.test:5000", true, false),
            ("corp.test:5000", "a.corp.test", false, false),
            ("corp.test:443", "a.corp.test", true, false),
            ("192.0.2.0/24", "192.0.2.7:5000", true, false),
            ("192.0.2.0/30", "192.0.2.7", false, false),
            ("192.0.2.7", "192.0.2.7:5000", true, true),
            ("2001:db8::7", "[2001:db8::7]:5000", true, false),
            ("[2001:db8::7]:5000", "[2001:db8::7]:5000", true, false),
            ("[2001:db8::7]:5000", "[2001:db8::7]:5001", false, false),
        ] {
            let url = format!("https://{host}/").parse().unwrap();
            assert_eq!((go_exempts(list, &url), libfetch_exempts(list, &url)), (by_go, by_libfetch), "{list}: {host}");
        }
    }
}
