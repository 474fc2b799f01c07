//! The page in Chromium, with its scripts off.

use std::process::Command;

use serde_json::Value;
use tiny_http::{Header, Response, Server};

use crate::hostile::MARKUP;
use crate::made_up::{every_field, poisoned};
use crate::support;
use crate::workspace::{assert_says, report};

const QUIET: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// What `inspect.html` saw at each width, once the page is known to have made no request.
fn inspect(record: &Value) -> Vec<Value> {
    // The page's own policy would block a request, and so hide it from this test.
    let page = report(record, "--format html").replace("Content-Security-Policy", "Unused");
    let server = Server::http("127.0.0.1:0").unwrap();
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(QUIET).args(support::is_root().then_some("--no-sandbox")).env("HOME", profile.path());
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    chromium.args(["--dump-dom", &format!("http://{}/", server.server_addr())]);

    let (output, strays) = std::thread::scope(|scope| {
        let strays = scope.spawn(|| {
            let mut strays = Vec::new();
            for request in server.incoming_requests() {
                let body = match request.url() {
                    "/" => include_str!("inspect.html"),
                    "/report" => &page,
                    stray => {
                        strays.push(stray.to_owned());
                        ""
                    }
                };
                let html: Header = "Content-Type: text/html".parse().unwrap();
                request.respond(Response::from_string(body).with_header(html)).unwrap();
            }
            strays
        });
        let output = chromium.output();
        server.unblock();
        (output.unwrap(), strays.join().unwrap())
    });
    assert_eq!(strays, [""; 0]);
    let dom = String::from_utf8_lossy(&output.stdout);
    let json = dom
        .split_once("<pre>")
        .and_then(|(_, rest)| rest.split_once("</pre>"))
        .unwrap_or_else(|| panic!("{output:?}"))
        .0;
    let views: Vec<Value> = serde_json::from_str(&json.replace("&nbsp;", " ")).unwrap();
    assert_eq!(views.len(), 2);
    for view in &views {
        assert!(view["requests"] == 0 && view["active"] == 0 && view["overflows"] == false, "{view:#}");
    }
    views
}

#[test]
fn the_page_shows_its_headline_and_charts_wide_and_narrow() {
    if !support::need_programs(&["chromium"]) {
        return;
    }
    for view in inspect(&every_field()) {
        assert_says(
            view["answer"].as_str().unwrap(),
            &["docker on syscall: +20.0% ±0.4", "Counting the base system, web:1"],
        );
        assert_says(
            view["limits"].as_str().unwrap(),
            &["a virtual machine (KVM)", "Noise floor", "for pkg:webd with its base"],
        );
        let charts = view["charts"].as_array().unwrap();
        assert!(charts.iter().all(|chart| chart["drawn"] == true && chart["fits"] == true), "{charts:#?}");
        let titles = charts.iter().map(|chart| chart["title"].as_str().unwrap()).collect::<Vec<_>>().join("\n");
        assert_says(
            &titles,
            &["syscall", "Time on the host", "Time to raise", "Installed", "first start", "2 layers", "2 packages"],
        );
    }
}

#[test]
fn markup_in_a_record_is_shown_as_text() {
    if support::need_programs(&["chromium"]) {
        for view in inspect(&poisoned(MARKUP)) {
            assert_says(view["answer"].as_str().unwrap(), &["img src=/leak"]);
        }
    }
}
