//! Requests that go through a proxy. The proxies here answer for themselves, so no `.invalid` name is looked up.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::rig::*;

#[test]
fn a_proxy_is_used_for_other_hosts_and_not_for_loopback() {
    let (proxy, registry) = (Server::start(|_| Reply::new(403, "")), Server::of(Store::of(&Image::weighing(7))));
    let through_proxy = |name: &str| {
        let url = format!("http://me:hunter2@{}", proxy.host());
        Weighed::of(Home::new().command(&[name]).env("HTTPS_PROXY", &url).env("HTTP_PROXY", &url))
    };
    assert_eq!(through_proxy(&registry.image()).parcel()["installed_bytes"], 7);
    assert!(proxy.requests("").is_empty());

    let run = through_proxy("registry.invalid/app");
    run.failed(&format!("registry.invalid through the proxy {} that HTTPS_PROXY names", proxy.host()));
    assert!(!run.shows("hunter2"));
    assert!(proxy.requests("registry.invalid:443")[0].header("proxy-authorization").starts_with("Basic "));
}

#[test]
fn a_socks_proxy_is_given_the_name_to_look_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    let (sender, requests) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.read_exact(&mut [0; 3]).unwrap();
        stream.write_all(b"\x05\x00").unwrap();
        let mut request = [0; 23];
        stream.read_exact(&mut request).unwrap();
        sender.send(request).unwrap();
    });
    Weighed::of(Home::new().command(&["registry.invalid/app"]).env("https_proxy", url)).failed("through the proxy");
    assert_eq!(&requests.try_recv().unwrap(), b"\x05\x01\x00\x03\x10registry.invalid\x01\xbb");
}

#[test]
fn an_https_repository_takes_http_proxy_on_freebsd_alone() {
    let [for_http, for_https] = [(); 2].map(|()| Server::start(|_| Reply::new(403, "")));
    let home = Home::new();
    let mut command = home.command(&["pkg:nginx", "--pkg-repo=https://repository.invalid"]);
    command.env("HTTP_PROXY", for_http.host()).env("HTTPS_PROXY", for_https.host());
    let (used, unused) = if cfg!(target_os = "freebsd") { (for_http, for_https) } else { (for_https, for_http) };
    Weighed::of(&mut command).failed(&format!("through the proxy {}", used.host()));
    assert!(!used.requests("repository.invalid:443").is_empty() && unused.requests("").is_empty());
}
