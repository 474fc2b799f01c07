//! Stored logins, helpers and tokens, and where secrets may go.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::rig::*;

pub const LOGIN: &str = "me:hun:ter2 é";
const DOCKER: &str = ".docker/config.json";

fn basic() -> String {
    format!("Basic {}", BASE64_STANDARD.encode(LOGIN))
}

fn challenge(challenge: impl Into<String>) -> Reply {
    Reply::new(401, "").header("WWW-Authenticate", challenge)
}

/// Like ECR, it has no token service.
pub fn basic_registry() -> Server {
    Server::meddling(Store::of(&Image::weighing(7)), "/v2/", |request, reply| {
        if request.header("authorization") == basic() { reply } else { challenge("Basic realm=\"test\"") }
    })
}

/// Its challenge has GHCR's placeholder for a scope.
fn bearer_registry(issuer: &Server, accepts: impl Fn(&Request) -> bool + Send + Sync + 'static) -> Server {
    let realm =
        format!(r#"bearer realm="http://{}/token",service="a b",scope="repository:user/image:pull""#, issuer.host());
    Server::meddling(
        Store::of(&Image::weighing(7)),
        "/v2/",
        move |request, reply| if accepts(request) { reply } else { challenge(&realm) },
    )
}

fn with_helper(home: &Home, script: &str, arguments: &[&str]) -> Weighed {
    Weighed::of(&mut helped(home, script, arguments))
}

/// A command that finds `script` as the credential helper `test`.
pub fn helped(home: &Home, script: &str, arguments: &[&str]) -> Command {
    home.write("script", format!("#!/bin/sh\n{script}\n"));
    // Written by another process, since a file that any thread here has open for writing cannot be run.
    home.run("install", &["-m", "755", "script", "docker-credential-test"]);
    let mut command = home.command(arguments);
    command.env("PATH", format!("{}:/usr/bin:/bin", home.path("").display()));
    command
}

#[test]
fn logins_are_found_wherever_docker_and_podman_keep_them() {
    let server = basic_registry();
    for (file, variable) in [
        (DOCKER, None),
        ("containers/auth.json", None),
        (".config/containers/auth.json", None),
        ("elsewhere/config.json", Some(("DOCKER_CONFIG", "elsewhere"))),
        ("named.json", Some(("REGISTRY_AUTH_FILE", "named.json"))),
    ] {
        let home = Home::new();
        home.write(file, login(&server.host(), LOGIN));
        assert_eq!(
            Weighed::of(home.command(&[&server.image()]).envs(variable)).parcel()["installed_bytes"],
            7,
            "{file}"
        );
    }
    assert_eq!(server.requests("/manifests/")[0].header("authorization"), "");
}

#[test]
fn docker_auth_config_comes_before_the_files_and_is_never_shown() {
    let (home, server) = (Home::new(), basic_registry());
    let with_variable = |value: &str| Weighed::of(home.command(&[&server.image()]).env("DOCKER_AUTH_CONFIG", value));
    home.write(DOCKER, login(&server.host(), "me:stale"));
    assert_eq!(with_variable(&login(&server.host(), LOGIN)).parcel()["installed_bytes"], 7);

    home.write(DOCKER, login(&server.host(), LOGIN));
    with_variable(&login(&server.host(), "me:hunter3")).failed("the login from $DOCKER_AUTH_CONFIG was refused");
    assert_eq!(with_variable(&login("other.test", "me:hunter3")).parcel()["installed_bytes"], 7);
    let run = with_variable(r#"{"auths": "hunter3"}"#);
    assert_eq!(run.parcel()["installed_bytes"], 7);
    assert!(run.shows("$DOCKER_AUTH_CONFIG") && !run.shows("hunter3"));
}

#[test]
fn the_oldest_login_file_and_the_helpers_of_registries_conf_are_used() {
    let (home, server) = (Home::new(), basic_registry());
    home.write(".dockercfg", json!({server.host(): {"auth": BASE64_STANDARD.encode(LOGIN)}}).to_string());
    assert_eq!(home.weigh(&[&server.image()]).parcel()["installed_bytes"], 7);

    let home = Home::new();
    let conf = home.write("r.conf", "credential-helpers = ['test']");
    let mut command = helped(&home, r#"echo '{"Username":"me","Secret":"hun:ter2 é"}'"#, &[&server.image()]);
    assert_eq!(Weighed::of(command.env("CONTAINERS_REGISTRIES_CONF", conf)).parcel()["installed_bytes"], 7);
}

#[test]
fn a_registry_that_asks_for_the_login_only_at_its_root_gets_it() {
    for hidden in [403, 404] {
        let server = Server::meddling(Store::of(&Image::weighing(7)), "/v2/", move |request, reply| {
            match (request.header("authorization") == basic(), request.path.as_str()) {
                (true, _) => reply,
                (false, "/v2/") => challenge("Basic realm=\"test\""),
                (false, _) => Reply::new(hidden, ""),
            }
        });
        let home = Home::new();
        home.write(DOCKER, login(&server.host(), LOGIN));
        assert_eq!(home.weigh(&[&server.image()]).parcel()["installed_bytes"], 7);
    }
}

/// Grants `granted-token`, and then refuses its bearer with `status` and `words`.
fn refusing(status: u16, words: &str) -> [Server; 2] {
    let issuer = Server::start(|_| Reply::new(200, r#"{"token":"granted-token"}"#));
    let realm = format!(r#"Bearer realm="http://{}/token""#, issuer.host());
    let body = json!({"errors": [{"code": "DENIED", "message": words}]}).to_string();
    let registry = Server::start(move |request| match request.header("authorization") {
        "" => challenge(&realm),
        _ => Reply::new(status, body.clone()),
    });
    [registry, issuer]
}

#[test]
fn a_refusal_has_the_servers_words_and_a_remedy_that_fits() {
    for (status, without_login, with_login) in [
        (401, "; team/app does not exist or needs a login", "; the login from"),
        (403, "; isoprof used no login", "; isoprof used the login from"),
        (404, ")", ")"),
        (412, "\n", "\n"),
        (429, "; a login may have a higher limit", "\n"),
    ] {
        let (home, [registry, _issuer]) = (Home::new(), refusing(status, "the bill is unpaid"));
        for remedy in [without_login, with_login] {
            let run = home.weigh(&[&registry.image()]);
            run.failed("the bill is unpaid");
            assert!(run.stderr().contains(&format!("the bill is unpaid{remedy}")), "{}", run.stderr());
            home.write(DOCKER, login(&registry.host(), LOGIN));
        }
    }

    let issuer = Server::start(|_| Reply::new(401, r#"{"details":"the account is locked"}"#));
    let (home, registry) = (Home::new(), bearer_registry(&issuer, |_| false));
    home.write(DOCKER, login(&registry.host(), LOGIN));
    home.weigh(&[&registry.image()]).failed("the account is locked; the login from");
}

#[test]
fn words_that_repeat_a_secret_are_left_out() {
    for secret in ["hun:ter2 é", &BASE64_STANDARD.encode(LOGIN), "granted-token"] {
        let (home, [registry, _issuer]) = (Home::new(), refusing(403, &format!("{secret} is no good")));
        home.write(DOCKER, login(&registry.host(), LOGIN));
        let run = home.weigh(&[&registry.image()]);
        run.failed("they repeat a secret");
        assert!(!run.shows(secret));
    }

    let issuer = Server::start(|request| Reply::new(400, request.body.clone()));
    let (home, registry) = (Home::new(), bearer_registry(&issuer, |_| false));
    home.write(DOCKER, json!({"auths": {registry.host(): {"identitytoken": "hunter3"}}}).to_string());
    home.weigh(&[&registry.image()]).failed("they repeat a secret");

    let storage = Server::start(|request| Reply::new(403, format!("cannot serve {}", request.path)));
    let signed = format!("http://{}/blob?signature=s3cret", storage.host());
    let registry = Server::meddling(Store::of(&Image::weighing(7)), "/blobs/", move |_, _| {
        Reply::new(307, "").header("Location", &signed)
    });
    let run = Home::new().weigh(&[&registry.image()]);
    run.failed("they repeat a secret");
    assert!(!run.shows("s3cret") && !run.shows("docker login"));
}

#[test]
fn login_files_work_as_people_save_them() {
    let server = basic_registry();
    let (host, encoded) = (server.host(), BASE64_STANDARD.encode(LOGIN));
    for contents in [
        format!("\u{feff}\r\n  {}\r\n\r\n", login(&host, LOGIN).replace('\n', " \r\n")),
        login(&format!("https://{host}/v1/"), &format!("{LOGIN}\n")),
        json!({"auths": {format!(" {host}/ "): {"auth": format!(" {encoded}\n")}}, "credsStore": ""}).to_string(),
        json!({"auths": {&host: {"username": "me", "password": "hun:ter2 é"}}}).to_string(),
        json!({"auths": {&host: {"auth": "eDp5"}, format!("{host}/team"): {"auth": encoded}, format!("{host}/team/a"): {"auth": "eDp5"}}}).to_string(),
    ] {
        let home = Home::new();
        home.write(DOCKER, &contents);
        assert_eq!(home.weigh(&[&server.image()]).parcel()["installed_bytes"], 7, "{contents}");
    }
}

#[test]
fn a_refused_or_unreadable_login_is_named_and_never_shown() {
    let (home, server) = (Home::new(), basic_registry());
    home.weigh(&[&server.image()]).failed("needs a login");
    home.write(DOCKER, login(&server.host(), "me:hunter3"));
    let run = home.weigh(&[&server.image()]);
    run.failed("config.json was refused");
    assert!(!run.shows("hunter3") && !run.shows(&BASE64_STANDARD.encode("me:hunter3")));

    home.write(DOCKER, json!({"auths": {server.host(): "hunter3"}}).to_string());
    let run = home.weigh(&[&server.image(), &format!("me:hunter3@{}", server.image())]);
    assert!(run.shows("cannot use the login file") && !run.shows("hunter3"));
}

#[test]
fn a_helper_is_asked_for_the_host() {
    let (home, server) = (Home::new(), basic_registry());
    home.write(DOCKER, json!({"credsStore": "other", "credHelpers": {server.host(): "test"}}).to_string());
    let script =
        format!(r#"[ "$1 $(cat)" = "get {}" ] && echo '{{"Username":"me","Secret":"hun:ter2 é"}}'"#, server.host());
    assert_eq!(with_helper(&home, &script, &[&server.image()]).parcel()["installed_bytes"], 7);
}

#[test]
fn a_helper_that_is_missing_hangs_or_babbles_gets_a_warning_and_an_anonymous_pull() {
    let issuer = Server::start(|_| Reply::new(200, r#"{"token":"anyone"}"#));
    let (home, server) =
        (Home::new(), bearer_registry(&issuer, |request| request.header("authorization") == "Bearer anyone"));
    home.write(DOCKER, r#"{"credsStore": "test"}"#);
    let arguments = [&server.image(), "--timeout=2"];
    for run in [
        home.weigh(&arguments),
        with_helper(&home, "exec sleep 600", &arguments),
        with_helper(&home, "echo hunter3", &arguments),
    ] {
        assert_eq!(run.parcel()["installed_bytes"], 7);
        assert!(run.shows("docker-credential-test") && !run.shows("hunter3"));
    }
    assert_eq!(with_helper(&home, "echo credentials not found in native keychain; exit 1", &arguments).stderr(), "");
}

#[test]
fn a_token_is_asked_for_a_pull_alone_and_renewed_when_it_expires() {
    let issuer =
        Server::start(|request| Reply::new(200, json!({"access_token": request.repeats.to_string()}).to_string()));
    let uses = Arc::new(AtomicUsize::new(0));
    let server = bearer_registry(&issuer, move |request| match request.header("authorization") {
        "Bearer 0" => uses.fetch_add(1, Ordering::SeqCst) < 2,
        token => token == "Bearer 1",
    });
    let home = Home::new();
    home.write(DOCKER, login(&server.host(), LOGIN));
    assert_eq!(home.weigh(&[&server.image()]).parcel()["installed_bytes"], 7);
    let asked = issuer.requests("");
    assert_eq!((asked.len(), asked[0].path.as_str()), (2, "/token?scope=repository:team/app:pull&service=a+b"));
    assert_eq!(asked[0].header("authorization"), basic());
}

#[test]
fn an_identity_token_is_traded_by_post() {
    let issuer = Server::start(|request| {
        let fields: Vec<_> = request.body.split('&').collect();
        let sound = fields.contains(&"grant_type=refresh_token") && fields.contains(&"refresh_token=a%26b");
        Reply::new(if sound { 200 } else { 401 }, r#"{"access_token":"traded"}"#)
    });
    let (home, server) =
        (Home::new(), bearer_registry(&issuer, |request| request.header("authorization") == "Bearer traded"));
    home.write(DOCKER, json!({"auths": {server.host(): {"auth": "MDAwOg==", "identitytoken": "a&b"}}}).to_string());
    assert_eq!(home.weigh(&[&server.image()]).parcel()["installed_bytes"], 7);
}

#[test]
fn no_secret_follows_a_redirect_and_no_signed_url_is_shown() {
    let store = Store::of(&Image::weighing(7));
    let issuer = Server::start(|_| Reply::new(200, r#"{"token":"t"}"#));
    let realm = format!(r#"Bearer realm="http://{}/token""#, issuer.host());
    let (sound, greedy) = (Server::of(store.clone()), Server::start(move |_| challenge(&realm)));
    let weigh_through = |storage: &Server| {
        let storage = storage.host();
        let registry =
            Server::meddling(store.clone(), "/v2/", move |request, reply| match request.path.contains("/blobs/") {
                _ if request.header("authorization") != basic() => challenge("Basic realm=\"test\""),
                true => {
                    Reply::new(307, "").header("Location", format!("http://{storage}{}?signature=s3cret", request.path))
                }
                false => reply,
            });
        let home = Home::new();
        home.write(DOCKER, login(&registry.host(), LOGIN));
        home.weigh(&[&registry.image()])
    };
    assert_eq!(weigh_through(&sound).parcel()["installed_bytes"], 7);
    let run = weigh_through(&greedy);
    run.failed("401");
    assert!(!run.shows("s3cret") && issuer.requests("").is_empty());
    assert!(
        [sound, greedy].iter().flat_map(|it| it.requests("")).all(|request| request.header("authorization").is_empty())
    );
}
