//! Mirrors, locations and aliases from registries.conf.

use serde_json::Value;

use crate::rig::*;
use crate::support::need_programs;

/// While it exists, the machine's own file and drop-ins are not read.
const CONF: &str = ".config/containers/registries.conf";

fn holding(size: usize) -> Server {
    Server::of(Store::of(&Image::weighing(size)))
}

/// A proxy refuses whatever is not for loopback, so a name that misses its rule goes nowhere.
fn weigh(home: &Home, name: &str) -> Weighed {
    assert!(home.path(CONF).exists());
    let proxy = Server::start(|_| Reply::new(403, ""));
    let mut command = home.command(&[name]);
    command.env_remove("CONTAINERS_REGISTRIES_CONF").env("HTTPS_PROXY", proxy.host()).env("HTTP_PROXY", proxy.host());
    Weighed::of(&mut command)
}

fn mirrored(location: &str, mirrors: &[&Server]) -> String {
    let mirror = |server: &&Server| format!("[[registry.mirror]]\nlocation = '{}/copy'\n", server.host());
    format!("[[registry]]\nlocation = '{location}'\n{}", mirrors.iter().map(mirror).collect::<String>())
}

fn notes(parcel: &Value) -> String {
    let gaps = parcel["gaps"].as_array().unwrap().iter().filter(|gap| gap["field"] == "pulled_from");
    gaps.map(|gap| gap["reason"].as_str().unwrap()).collect()
}

#[test]
fn the_first_mirror_that_has_the_image_is_read_and_recorded() {
    let (home, primary) = (Home::new(), holding(1));
    let [empty, first, second] = [Server::start(|_| Reply::new(404, "")), holding(2), holding(3)];
    home.write(CONF, mirrored(&primary.host(), &[&empty, &first, &second]));
    let run = weigh(&home, &primary.image());
    let (parcel, copy) = (run.parcel(), format!("{}/copy/team/app:latest", first.host()));
    assert_eq!((&parcel["name"], &parcel["installed_bytes"]), (&primary.image().into(), &2.into()));
    assert_eq!(parcel["pulled_from"], copy);
    assert!(notes(parcel).contains(&copy) && notes(parcel).contains("registries.conf names it as a mirror"));
    assert!(run.stderr().contains("a mirror was passed over") && run.stderr().contains(&empty.host()));
    assert!(primary.requests("").is_empty() && second.requests("").is_empty());
}

#[test]
fn the_registry_itself_is_tried_last_and_every_failure_is_told() {
    let (home, primary) = (Home::new(), holding(1));
    let mirror = Server::start(|_| Reply::new(403, "not for you"));
    home.write(CONF, mirrored(&primary.host(), &[&mirror]));
    let run = weigh(&home, &primary.image());
    assert_eq!(run.parcel()["pulled_from"], format!("{}:latest", primary.image()));
    assert_eq!(notes(run.parcel()), "");

    let run = weigh(&home, &format!("{}:other", primary.image()));
    run.failed("has no tag other");
    assert!(run.failed("not for you")["pulled_from"].is_null());
}

#[test]
fn a_mirror_gets_its_own_login_and_never_the_registrys() {
    let (home, primary, mirror) = (Home::new(), holding(1), crate::logins::basic_registry());
    home.write(CONF, mirrored(&primary.host(), &[&mirror]));
    home.write(".docker/config.json", login(&primary.host(), crate::logins::LOGIN));
    assert_eq!(weigh(&home, &primary.image()).parcel()["installed_bytes"], 1);
    assert!(mirror.requests("").iter().all(|request| request.header("authorization").is_empty()));
    home.write(".docker/config.json", login(&mirror.host(), crate::logins::LOGIN));
    assert_eq!(weigh(&home, &primary.image()).parcel()["installed_bytes"], 7);
}

#[test]
fn drop_ins_set_aliases_in_order_of_name_and_docker_urls_take_none() {
    let (home, [early, late, hub]) = (Home::new(), [holding(1), holding(2), holding(3)]);
    let alias = |server: &Server| format!("\u{feff}[aliases]\r\nisoprof-test = \"{}\"\r\n", server.image());
    home.write(CONF, format!("[[registry]]\nprefix = 'docker.io'\nlocation = '{}'", hub.host()));
    home.write(&format!("{CONF}.d/20-late.conf"), alias(&late));
    home.write(&format!("{CONF}.d/10-early.conf"), alias(&early));
    home.write(&format!("{CONF}.d/30-old.conf.bak"), "not TOML");
    let run = weigh(&home, "isoprof-test");
    assert_eq!(run.parcel()["pulled_from"], format!("{}:latest", late.image()));
    assert!(notes(run.parcel()).contains("20-late.conf makes isoprof-test an alias"));
    let run = weigh(&home, "docker://isoprof-test");
    assert_eq!(run.parcel()["pulled_from"], format!("{}/library/isoprof-test:latest", hub.host()));
}

#[test]
fn a_blocked_registry_or_a_broken_file_stops_the_pull() {
    let (home, server) = (Home::new(), holding(1));
    for (conf, words) in [
        (format!("[[registry]]\nlocation = '{}/team'\nblocked = true", server.host()), "team is blocked in"),
        ("# Ours.\n[[registry]]\nblocked = yes".to_owned(), "registries.conf: line 3"),
        ("[[registry]]\nlocation = 'https://me:hunter2@a.test'".to_owned(), "with no https://"),
        (format!("[[registry]]\nprefix = '{}'\nlocation = 'me:hunter2@a.test'", server.host()), "cannot hold a login"),
    ] {
        home.write(CONF, conf);
        let run = weigh(&home, &server.image());
        run.failed(words);
        assert!(!run.shows("hunter2"));
    }
    assert!(server.requests("").is_empty());
}

#[test]
fn plain_http_is_spoken_to_another_host_only_if_it_is_marked_insecure() {
    let store = Store::of(&Image::weighing(7));
    let proxy = Server::start(move |request| match request.method.as_str() {
        "CONNECT" => Reply::new(502, ""),
        _ => store.answer(request),
    });
    let home = Home::new();
    let conf = home.write("r.conf", "[[registry]]\nprefix = '*.lab.invalid'\ninsecure = true");
    let weigh = |name| {
        let settings = [("HTTPS_PROXY", proxy.host()), ("HTTP_PROXY", proxy.host())];
        Weighed::of(home.command(&[name]).envs(settings).env("CONTAINERS_REGISTRIES_CONF", &conf))
    };
    weigh("registry.invalid/app").failed("cannot reach");
    assert!(proxy.requests("http://").is_empty());
    assert_eq!(weigh("registry.lab.invalid/app").parcel()["installed_bytes"], 7);
}

#[test]
fn skopeo_reads_the_same_image_under_the_same_rules() {
    if !need_programs(&["docker-registry", "skopeo"]) {
        return;
    }
    let home = Home::new();
    let registry = Distribution::start(&home, serde_json::json!({}));
    for (size, name) in ["main/a", "main/b", "main/team/a", "copy/a", "pinned/b", "moved/a"].into_iter().enumerate() {
        Store::of(&Image::weighing(size)).write(&home.path(&format!("layout{size}")));
        registry.push(&home, &format!("oci:layout{size}:latest"), name, &[]);
    }
    let host = &registry.host;
    let conf = format!(
        "[[registry]]\nlocation = '{host}/main'\ninsecure = true\n\
         [[registry.mirror]]\nlocation = '{host}/pinned'\ninsecure = true\npull-from-mirror = 'digest-only'\n\
         [[registry.mirror]]\nlocation = '{host}/copy'\ninsecure = true\n\
         [[registry]]\nprefix = '{host}/main/team'\nlocation = '{host}/moved'\ninsecure = true\n\
         [[registry]]\nlocation = '{host}/shut'\nblocked = true\n\
         [[registry.mirror]]\nlocation = '{host}/copy'\ninsecure = true\n"
    );
    home.write(CONF, conf);
    for (name, source) in [("main/a", "copy/a"), ("main/b", "main/b"), ("main/team/a", "moved/a"), ("shut/a", "copy/a")]
    {
        let run = weigh(&home, &format!("{host}/{name}"));
        let manifest = home.run("skopeo", &["inspect", "--raw", &format!("docker://{host}/{name}")]);
        assert_eq!(run.parcel()["digest"], digest(manifest.as_bytes()), "{name}");
        assert_eq!(run.parcel()["pulled_from"], format!("{host}/{source}:latest"));
    }
}
