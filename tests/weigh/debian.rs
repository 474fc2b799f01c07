//! A real Debian image with nginx, against the system's own tools. `ISOPROF_DEBIAN_NGINX` names the layout
//! that `build-debian-images.sh` made.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::rig::*;
use crate::support::{is_root, need, need_programs};

fn texts<'a>(list: &'a Value, text: impl Fn(&'a Value) -> String) -> BTreeSet<String> {
    list.as_array().unwrap().iter().map(text).collect()
}

#[test]
fn it_weighs_what_dpkg_query_find_and_ldd_say() {
    let layout = std::env::var_os("ISOPROF_DEBIAN_NGINX");
    let programs = ["docker-registry", "skopeo", "umoci", "openssl"];
    if !need("debian-nginx", layout.is_some()) || !need("root", is_root()) || !need_programs(&programs) {
        return;
    }
    let image = format!("{}:latest", std::path::absolute(layout.unwrap()).unwrap().display());
    let home = Home::new();
    Distribution::start(&home, json!({})).push(&home, &format!("oci:{image}"), "nginx", &[]);
    let (_issuer, settings) = token_issuer(&home);
    let registry = Distribution::start(&home, settings);
    home.run("umoci", &["raw", "unpack", "--image", &image, "root"]);
    let inside =
        |script| home.run("chroot", &["root", "sh", "-ec", script]).lines().map(str::to_owned).collect::<BTreeSet<_>>();

    let run = home.weigh(&[&format!("{}/nginx", registry.host)]);
    let parcel = run.parcel();
    let field = |item: &Value, name: &str| item[name].as_str().unwrap().to_owned();
    let packages = texts(&parcel["packages"]["items"], |it| format!("{} {}", field(it, "name"), field(it, "version")));
    assert_eq!(packages, inside(r"dpkg-query -W -f '${Package} ${Version}\n'"));
    assert_eq!(parcel["packages"]["count"], packages.len());

    let in_the_base = parcel["base"]["weight"]["packages"].as_u64().unwrap();
    assert_eq!(parcel["base"]["layers"], 1);
    assert_eq!(parcel["above_base"]["packages"], packages.len() as u64 - in_the_base);

    let sizes = inside(r"find / -type f -printf '%i %s\n'");
    assert_eq!(
        parcel["installed_bytes"],
        sizes.iter().map(|it| it.split_once(' ').unwrap().1.parse::<u64>().unwrap()).sum::<u64>()
    );
    let programs = inside("find $(realpath /bin /sbin /usr/*bin /usr/local/*bin) -maxdepth 1 -type f -perm /111");
    let symlinks = inside("find $(realpath /bin /sbin /usr/*bin /usr/local/*bin) -maxdepth 1 -type l");
    assert_eq!(parcel["executables"], json!({"count": programs.len(), "symlinks": symlinks.len()}));
    assert_eq!(texts(&parcel["privileged"], |it| field(it, "path")), inside("find / -type f -perm /6000"));

    let needed = |parcel: &Value| texts(&parcel["needed"]["paths"], |path| path.as_str().unwrap().to_owned());
    let by_ldd =
        inside("realpath /docker-entrypoint.sh $(ldd /bin/sh /bin/run-parts /usr/sbin/nginx | grep -o '/[^ :]*')");
    assert_eq!(needed(parcel), by_ldd);
    assert!(by_ldd.len() > 5);

    // Some 60 libraries, by way of others.
    let run = home.weigh(&["dir:root", "--keep=curl", "--keep=/usr/lib/nginx/modules"]);
    assert_eq!(
        needed(run.parcel()),
        inside("realpath $(ldd /usr/bin/curl /usr/lib/nginx/modules/* | grep -o '/[^ :]*')")
    );
    assert_eq!(run.parcel()["installed_bytes"], parcel["installed_bytes"]);
}
