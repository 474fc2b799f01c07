//! Every parcel is weighed above its base and with it, or says why not.

use serde_json::{Value, json};

use crate::rig::*;
use crate::support::project_file;

fn system() -> Tar {
    Tar::new().noise("lib/libc", 5000).sized("etc/motd", 70).dpkg(&[("libc", &["/lib/libc"])])
}

fn application() -> Tar {
    Tar::new().noise("bin/web", 900).sized("tmp/gone", 11).dpkg(&[("libc", &["/lib/libc"]), ("web", &["/bin/web"])])
}

fn tidying() -> Tar {
    Tar::new().file("tmp/.wh.gone", "").file("etc/.wh.motd", "")
}

/// A step that begins with `+` made a layer.
fn with_history(mut image: Image, steps: &[&str]) -> Image {
    let step = |text: &&str| json!({"created_by": text.trim_start_matches('+'), "empty_layer": !text.starts_with('+')});
    image.config["history"] = steps.iter().map(step).collect();
    image
}

fn weight(parcel: &Value) -> Value {
    json!({"download_bytes": parcel["download_bytes"], "installed_bytes": parcel["installed_bytes"],
        "packages": parcel["packages"]["count"]})
}

fn reasons(parcel: &Value, field: &str) -> String {
    let gaps = parcel["gaps"].as_array().unwrap().iter().filter(|gap| gap["field"] == field);
    gaps.map(|gap| gap["reason"].as_str().unwrap()).collect()
}

#[test]
fn an_image_takes_the_longest_base_that_begins_it_however_that_is_compressed() {
    let home = Home::new();
    let image = Image::of([system(), application(), tidying()]);
    let mut recompressed = Image::of([system()]);
    recompressed.layers[0].1 = zstd(&system().plain());
    for (name, image) in [
        ("image", &image),
        ("system", &Image::of([system()])),
        ("recompressed", &recompressed),
        ("longer", &Image::of([system(), application()])),
        ("application", &Image::of([application()])),
    ] {
        Store::of(image).write(&home.path(name));
    }
    let run = home.weigh(&["oci:image", "--base", "oci:recompressed"]);
    let parcel = run.parcel();
    let own = weight(home.weigh(&["oci:system"]).parcel());
    assert_eq!(parcel["base"], json!({"name": "oci:recompressed", "inferred": false, "layers": 1, "weight": own}));
    assert_eq!(parcel["with_base"], weight(parcel));
    let installed = home.weigh(&["oci:application"]).parcel()["installed_bytes"].as_u64().unwrap() - 11;
    let download = image.layers[1].1.len() + image.layers[2].1.len();
    assert_eq!(parcel["above_base"], json!({"download_bytes": download, "installed_bytes": installed, "packages": 1}));

    let run = home.weigh(&["oci:image", "--base", "oci:system", "--base", "oci:longer"]);
    let only_whiteouts = json!({"download_bytes": image.layers[2].1.len(), "installed_bytes": 0, "packages": 0});
    assert_eq!(run.parcel()["above_base"], only_whiteouts);

    let run = home.weigh(&["oci:image", "--base", "oci:system", "--wire-only"]);
    assert_eq!(
        run.parcel()["above_base"],
        json!({"download_bytes": download, "installed_bytes": null, "packages": null})
    );
    assert_ne!(reasons(run.parcel(), "above_base"), "");
}

#[test]
fn a_base_that_fits_nothing_or_cannot_be_read_is_an_error_and_the_rest_is_kept() {
    let home = Home::new();
    Store::of(&Image::of([system(), application()])).write(&home.path("image"));
    Store::of(&Image::of([application()])).write(&home.path("upper"));
    for (base, words) in [("oci:upper", "is beneath no parcel"), ("rootfs:absent", "cannot be read")] {
        let run = home.weigh(&["oci:image", "--base", base]);
        let parcel = run.failed(words);
        assert!(parcel["base"].is_null() && parcel["installed_bytes"].is_u64());
    }
    home.write("base.tar", system().plain());
    let refused = home.command(&["oci:image", "--base", "rootfs:base.tar", "-o", "base.tar"]).output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
}

#[test]
fn a_base_is_inferred_only_where_the_history_shows_its_end() {
    let weigh = |steps: &[&str], annotation: Option<&str>| {
        let home = Home::new();
        let image = with_history(Image::of([system(), application(), tidying()]), steps);
        let annotate =
            |manifest: &mut Value| manifest["annotations"]["org.opencontainers.image.base.name"] = json!(annotation);
        Store::edited(&image, annotate).write(&home.path("layout"));
        home.weigh(&["oci:layout"]).parcel().clone()
    };
    let on_a_system = ["+ADD root /", r#"CMD ["bash"]"#, "+RUN a", r#"CMD ["web"]"#, "+RUN b"];
    let on_a_runtime = ["+ADD root /", "+RUN a", r#"ENTRYPOINT ["java"]"#, "+RUN b"];
    let unmarked = ["+ADD root /", "+RUN a", "+RUN b", r#"CMD ["bash"]"#];

    for annotation in [None, Some("web:1")] {
        let base = &weigh(&on_a_system, annotation)["base"];
        assert_eq!((&base["layers"], &base["inferred"]), (&json!(1), &json!(true)));
        assert_ne!(base["name"], "web:1", "that is the image between them");
    }
    let base = &weigh(&on_a_runtime, Some("me:hunter2@a.test/java:21"))["base"];
    assert_eq!((&base["layers"], &base["name"]), (&json!(2), &json!("a.test/java:21")));

    for (steps, annotation, words) in
        [(&on_a_runtime, None, "--base"), (&unmarked, None, "--base"), (&unmarked, Some("debian:12"), "debian:12")]
    {
        let parcel = weigh(steps, annotation);
        assert!(parcel["base"].is_null() && parcel["above_base"].is_null());
        assert!(reasons(&parcel, "above_base").contains(words), "{parcel}");
    }
}

#[test]
fn pkg_stands_on_a_freebsd_root_and_on_no_other() {
    let home = Home::new();
    let repository = project_file("fixtures/sample-repo");
    let weigh =
        |more: &[&str]| home.weigh(&[&["pkg:hello", "--pkg-repo", repository.to_str().unwrap()], more].concat());
    let freebsd = Tar::new().noise("libexec/ld-elf.so.1", 3000).plain();
    home.write("base.txz", gzip(&freebsd));
    home.write("base.tar", &freebsd);
    home.write("jail/bin/freebsd-version", "15");
    home.write("linux.tar", system().plain());

    let run = weigh(&["--base", "rootfs:base.txz"]);
    let parcel = run.parcel();
    let plus = |field: &str, more: usize| parcel[field].as_u64().unwrap() + more as u64;
    let with_base = json!({"download_bytes": plus("download_bytes", gzip(&freebsd).len()),
        "installed_bytes": plus("installed_bytes", 3000), "packages": parcel["packages"]["count"]});
    assert_eq!((&parcel["above_base"], &parcel["with_base"]), (&weight(parcel), &with_base));
    assert!(weigh(&["--base", "rootfs:base.tar"]).shows("base_uncompressed"));

    let run = weigh(&["--base", "dir:jail"]);
    assert_eq!(run.parcel()["with_base"]["installed_bytes"], plus("installed_bytes", 2));
    assert!(run.parcel()["with_base"]["download_bytes"].is_null());
    assert!(reasons(run.parcel(), "with_base").contains("no download"));

    weigh(&["--base", "rootfs:linux.tar"]).failed("is beneath no parcel");
    let run = weigh(&[]);
    if cfg!(target_os = "freebsd") && !run.parcel()["base"].is_null() {
        assert_eq!(run.parcel()["base"]["inferred"], true);
    } else {
        assert!(reasons(run.parcel(), "with_base").contains("--base rootfs:base.txz"));
    }
}

/// A repository whose minimal system is `libc` 2.0, which `web` needs.
fn debian_repository(home: &Home) -> String {
    let package = |name: &str, more: &str, size: u32| {
        format!(
            "Package: {name}\nVersion: 2.0\nArchitecture: amd64\n{more}\nSize: {size}\nInstalled-Size: {size}\n\
             Filename: pool/{name}.deb\n\n"
        )
    };
    let index = package("libc", "Essential: yes", 100) + &package("web", "Depends: libc (>= 2.0)", 7);
    home.write("debian/dists/stable/main/binary-amd64/Packages", &index);
    let hash = &digest(index.as_bytes())["sha256:".len()..];
    let files = format!("SHA256:\n {hash} {} main/binary-amd64/Packages\n", index.len());
    home.write(
        "debian/dists/stable/Release",
        format!("Suite: stable\nArchitectures: amd64\nComponents: main\n{files}"),
    );
    "--apt-repo=debian stable main".into()
}

#[test]
fn one_base_serves_an_image_and_an_install_and_an_upgrade_is_counted_once() {
    let home = Home::new();
    let repository = debian_repository(&home);
    let run = home.weigh(&["apt:web", &repository]);
    assert_eq!(run.parcel()["base"]["inferred"], true);
    assert_eq!(run.parcel()["above_base"], json!({"download_bytes": 7, "installed_bytes": 7 << 10, "packages": 1}));
    assert_eq!(run.parcel()["with_base"], json!({"download_bytes": 107, "installed_bytes": 107 << 10, "packages": 2}));

    let status = "Package: libc\nStatus: install ok installed\nArchitecture: amd64\nVersion: 1.0\nInstalled-Size: 4\n";
    let old = Tar::new().noise("lib/libc", 4096).file("var/lib/dpkg/status", status);
    let base = Image::of([old.clone()]);
    Store::of(&base).write(&home.path("base"));
    Store::of(&Image::of([old, application()])).write(&home.path("image"));
    for more in [None, Some("--wire-only")] {
        let arguments = ["apt:web", "oci:image", &repository, "--base=oci:base"];
        let run = home.weigh(&Vec::from_iter(arguments.into_iter().chain(more)));
        let with_base = json!({"download_bytes": base.download_bytes() + 107,
            "installed_bytes": (107 << 10) + status.len(), "packages": 2});
        assert_eq!(run.parcel()["with_base"], with_base);
        assert_eq!(run.record["parcels"][1]["base"]["name"], "oci:base");
    }
}
