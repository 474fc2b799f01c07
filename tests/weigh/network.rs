//! Registries that are slow, broken or not registries at all.

use crate::rig::*;

const SIZE: usize = 300_000;

fn store() -> Store {
    Store::of(&Image::weighing(SIZE))
}

fn layer() -> String {
    digest(&Image::weighing(SIZE).layers[0].1)
}

fn weigh(server: &Server) -> Weighed {
    Home::new().weigh(&[&server.image()])
}

#[test]
fn a_manifest_fetched_by_tag_must_have_the_digest_that_the_registry_states() {
    let stating = |stated: String| {
        Server::meddling(store(), "/manifests/", move |_, reply| reply.header("Docker-Content-Digest", &stated))
    };
    let sha256 = store().entries[0]["digest"].as_str().unwrap().to_owned();
    let sha512 = |bytes: &[u8]| format!("sha512:{}", hex::encode(ring::digest::digest(&ring::digest::SHA512, bytes)));
    for right in [sha256.clone(), sha512(&store().blobs[&sha256])] {
        assert_eq!(weigh(&stating(right)).parcel()["digest"], sha256);
    }
    for wrong in [digest(b""), digest(b"").to_uppercase(), sha512(b"")] {
        assert!(weigh(&stating(wrong)).failed("do not match its digest")["download_bytes"].is_null());
    }
    weigh(&stating("sha384:00".to_owned())).failed("cannot check the manifest");

    let storage = Server::of(store());
    let elsewhere = format!("http://{}/v2/app/manifests/latest", storage.host());
    let redirecting = Server::meddling(store(), "/manifests/", move |_, _| {
        Reply::new(307, "").header("Location", &elsewhere).header("Docker-Content-Digest", digest(b""))
    });
    weigh(&redirecting).failed("do not match its digest");
}

#[test]
fn all_four_types_are_offered_and_the_manifest_is_hashed_here() {
    let server = Server::of(store());
    assert_eq!(weigh(&server).parcel()["digest"], store().entries[0]["digest"]);
    let request = &server.requests("/manifests/")[0];
    for offered in [INDEX, MANIFEST, "distribution.manifest.v2+json", "distribution.manifest.list.v2+json"] {
        assert!(request.header("accept").contains(offered), "{offered}");
    }
}

#[test]
fn a_manifest_or_configuration_that_is_not_the_one_named_is_refused() {
    let altered = |part| {
        Server::meddling(store(), part, |_, reply| {
            Reply::new(200, String::from_utf8_lossy(&reply.body).replace("er", "re"))
        })
    };
    weigh(&altered("/blobs/")).failed("do not match its digest");
    let other = store().blobs[store().entries[0]["digest"].as_str().unwrap()].clone();
    let server = Server::start(move |_| Reply::new(200, other.clone()));
    Home::new().weigh(&[&format!("{}@{}", server.image(), digest(b""))]).failed("do not match its digest");
}

#[test]
fn an_unknown_tag_gets_the_nearest_and_an_unknown_name_says_so() {
    let server = Server::of(store());
    Home::new().weigh(&[&format!("{}:lastest", server.image())]).failed("no tag lastest; the nearest is latest");
    weigh(&Server::start(|_| Reply::new(404, ""))).failed("has no image named team/app");
}

#[test]
fn an_unreachable_host_is_named() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    Home::new().weigh(&[&format!("{closed}/app")]).failed(&format!("cannot reach {closed}"));
}

#[test]
fn a_dropped_download_resumes_where_it_broke_off() {
    let server = Server::meddling(store(), &layer(), |_, reply| reply.by(Delivery::DropAfter(120_000)));
    assert_eq!(weigh(&server).parcel()["installed_bytes"], SIZE);
    let ranges: Vec<_> = server.requests(&layer()).iter().map(|request| request.header("range").to_owned()).collect();
    assert_eq!(ranges, ["", "bytes=120000-", "bytes=240000-"]);
}

#[test]
fn a_server_without_ranges_is_read_again_from_the_start() {
    let blob = store().blobs[&layer()].clone();
    let server = Server::meddling(store(), &layer(), move |request, reply| match request.repeats {
        0 => reply.by(Delivery::DropAfter(100_000)),
        _ => Reply::new(200, blob.clone()),
    });
    assert_eq!(weigh(&server).parcel()["installed_bytes"], SIZE);
}

#[test]
fn bytes_that_are_sent_again_are_not_progress() {
    let ignoring_ranges = |delivery: fn(&Request) -> Delivery| {
        let blob = store().blobs[&layer()].clone();
        Server::meddling(store(), &layer(), move |request, _| Reply::new(200, blob.clone()).by(delivery(request)))
    };
    let stalling = ignoring_ranges(|_| Delivery::StallAfter(100_000));
    Home::new().weigh(&[&stalling.image(), "--timeout=1s"]).failed("after 100000 bytes");
    assert_eq!(stalling.requests(&layer()).len(), 2);

    let dropping = ignoring_ranges(|_| Delivery::DropAfter(100_000));
    weigh(&dropping).failed("broke off after 100000 bytes");
    assert_eq!(dropping.requests(&layer()).len(), 4);

    let gaining = ignoring_ranges(|request| Delivery::DropAfter(40_000 * (request.repeats + 1)));
    assert_eq!(weigh(&gaining).parcel()["installed_bytes"], SIZE);
}

#[test]
fn retries_are_bounded() {
    let dropping = Server::meddling(store(), &layer(), |_, reply| reply.by(Delivery::DropAfter(10)));
    weigh(&dropping).failed("broke off");
    assert_eq!(dropping.requests(&layer()).len(), 4);
    let failing = Server::meddling(store(), "/manifests/", |_, _| Reply::new(503, ""));
    weigh(&failing).failed("503");
    assert_eq!(failing.requests("/manifests/").len(), 4);
}

#[test]
fn a_rate_limit_is_named_and_retry_after_is_honoured() {
    let limited = |wait| Reply::new(429, "").header("Retry-After", wait).header("RateLimit-Remaining", "0;w=21600");
    let first = std::sync::OnceLock::new();
    let brief = Server::meddling(store(), "/manifests/", move |_, reply| {
        match first.get_or_init(std::time::Instant::now).elapsed().as_secs() {
            0 => limited("1"),
            _ => reply.header("RateLimit-Remaining", "76;w=21600"),
        }
    });
    let run = weigh(&brief);
    assert_eq!(run.parcel()["installed_bytes"], SIZE);
    assert_eq!(brief.requests("/manifests/").len(), 2);
    assert!(run.shows("76 pulls left"));

    let lasting = Server::meddling(store(), "/manifests/", move |_, _| limited("3600"));
    weigh(&lasting).failed("is reached (429), with 0 pulls left; try again in 3600 s");
    assert_eq!(lasting.requests("/manifests/").len(), 1);
}

#[test]
fn a_server_that_stalls_or_trickles_times_out() {
    let deliveries: [fn() -> Delivery; 3] =
        [|| Delivery::Silence, || Delivery::StallAfter(20_000), || Delivery::Trickle];
    for delivery in deliveries {
        let server = Server::meddling(store(), &layer(), move |request, reply| match request.repeats {
            0 => reply.by(delivery()),
            _ => reply.by(Delivery::StallAfter(0)),
        });
        Home::new().weigh(&[&server.image(), "--timeout", "1s"]).failed("timed out");
    }
}

#[test]
fn redirects_that_loop_or_leave_http_are_refused() {
    let redirecting = |to: &'static str| {
        Server::meddling(store(), "/manifests/", move |_, _| Reply::new(307, "").header("Location", to))
    };
    weigh(&redirecting("latest")).failed("redirects in a loop");
    weigh(&redirecting("file:///dev/null")).failed("file: URL, which is refused");
}

#[test]
fn a_body_without_end_or_a_web_page_is_refused() {
    let endless = |part: &str| Server::meddling(store(), part, |_, reply| reply.by(Delivery::Endless));
    weigh(&endless("/manifests/")).failed("over the limit of 4 MiB");
    weigh(&endless(&layer())).failed("longer than its stated size");
    weigh(&Server::start(|_| Reply::new(200, "\n<!DOCTYPE html><title>Sign in</title>"))).failed("a web page");
}

#[test]
fn a_servers_words_stay_text_in_a_terminal() {
    let server = Server::start(|_| Reply::new(418, r#"{"errors":[{"message":"go \u001b[2Jaway"}]}"#));
    let run = weigh(&server);
    run.failed("away");
    assert!(!run.stderr().contains('\u{1b}'));
}
