//! What a URL's host is, how much of a URL may be shown, and where a server may send isoprof.

use std::net::IpAddr;

use anyhow::{Result, bail, ensure};
use reqwest::Url;

use super::request::Peer;

/// Refuses to be sent by `from` to a place less safe, or to one that only this machine can reach.
pub(crate) fn vet(from: &Url, to: &Url, peer: &Peer) -> Result<()> {
    let (sender, place) = (authority(from), authority(to));
    match to.scheme() {
        "https" => {}
        "http" if peer.is_insecure() => {}
        "http" => ensure!(from.scheme() == "http", "{sender} points to {place} without TLS, which is refused"),
        other => bail!("{sender} points to a {other}: URL, which is refused"),
    }
    let enters_loopback = is_loopback(to) && !is_loopback(from);
    let enters_link_local = is_link_local(to) && from.host() != to.host();
    ensure!(!enters_loopback && !enters_link_local, "{sender} points to the local address {place}, which is refused");
    Ok(())
}

/// The host, if it is an address and not a name.
pub(super) fn ip_address(url: &Url) -> Option<IpAddr> {
    let host = url.host_str()?.trim_matches(['[', ']']);
    let address: IpAddr = host.parse().ok()?;
    Some(address.to_canonical())
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || ip_address(url).is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
}

fn is_link_local(url: &Url) -> bool {
    match ip_address(url) {
        Some(IpAddr::V4(ip)) => ip.is_link_local(),
        Some(IpAddr::V6(ip)) => ip.is_unicast_link_local(),
        None => false,
    }
}

/// The host and port: all of a URL that is safe to show.
pub(crate) fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    match url.port() {
        Some(port) => format!("{host}:{port}"),
        None => host.to_owned(),
    }
}

pub(crate) fn strip_login(url: &mut Url) {
    // These fail only for a URL that cannot hold a login.
    let _ = url.set_username("");
    let _ = url.set_password(None);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_point_inward_or_drop_tls() {
        let allowed =
            |from: &str, to: &str| vet(&from.parse().unwrap(), &to.parse().unwrap(), &Peer::PkgRepository).is_ok();
        assert!(allowed("https://registry.test", "https://storage.test/blob?signature=1"));
        assert!(allowed("http://127.0.0.1:5000", "http://localhost:5001"));
        for to in ["http://storage.test", "file:///etc/passwd", "https://127.1", "https://[::ffff:127.0.0.1]"] {
            assert!(!allowed("https://registry.test", to), "{to}");
        }
        assert!(!allowed("http://127.0.0.1:5000", "http://169.254.0.1"));
    }
}
