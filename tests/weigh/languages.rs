//! The packages of Python, npm, Java, Ruby, Go and Rust.

use serde_json::{Value, json};

use crate::rig::{Home, Image, Store, Tar, go_program, jar, rust_program, weigh_image};

fn listed(parcel: &Value) -> Value {
    let items = parcel["language_packages"]["items"].as_array().unwrap().iter();
    items.map(|it| json!([it["name"], it["version"], it["installed_bytes"]])).collect()
}

fn packages_in(tar: Tar) -> Value {
    listed(weigh_image(&Image::of([tar]), &[]).parcel())
}

fn pom(artifact: &str) -> (String, Vec<u8>) {
    let properties = format!("#Made by Maven\r\nversion=2.1\r\ngroupId=org.a\r\nartifactId={artifact}\r\n");
    (format!("META-INF/maven/org.a/{artifact}/pom.properties"), properties.into())
}

#[test]
fn a_python_package_has_the_files_that_it_lists() {
    let metadata = "\u{feff}Metadata-Version: 2.1\r\nName: a\r\nVersion: 1.0\r\n\r\nName: in the README";
    let record = "a/x.py,sha256=x,100\r\n\"a/b,c.py\",,\r\n../../bin/a,,\r\na/gone.py,,\r\n";
    let egg = "Name: b\nVersion: 2\n";
    let tar = Tar::new()
        .file("lib/site/a-1.0.dist-info/METADATA", metadata)
        .file("lib/site/a-1.0.dist-info/RECORD", record)
        .sized("lib/site/a/x.py", 100)
        .sized("lib/site/a/b,c.py", 200)
        .sized("lib/site/a/__pycache__/x.cpython-311.pyc", 400)
        .sized("lib/site/a/stranger.py", 9000)
        .sized("bin/a", 800)
        .file("lib/site/b.egg-info/PKG-INFO", egg)
        .file("lib/site/b.egg-info/top_level.txt", "b\r\n")
        .sized("lib/site/b.py", 1000)
        .file("lib/site/c.egg-info", "Name: c\nVersion: 3\n")
        .dpkg(&[("python3-c", &["/lib/site/c.egg-info"])]);
    let run = weigh_image(&Image::of([tar]), &[]);
    let sizes = [1500 + metadata.len() + record.len(), 1003 + egg.len()];
    assert_eq!(listed(run.parcel()), json!([["a", "1.0", sizes[0]], ["b", "2", sizes[1]], ["c", "3", null]]));
    assert_eq!(run.parcel()["language_packages"]["items"][2]["counted_in"], "python3-c");
    assert_eq!(run.parcel()["packages"]["count"], 1);
}

#[test]
fn npm_packages_and_gems_have_their_directories() {
    let manifest = |name: &str| format!("{:<50}", json!({"name": name, "version": "1.0.0"}).to_string());
    let gemspec =
        format!("{:<99}", "Gem::Specification.new do |s|\n  s.name = \"rake\".freeze\n  s.version = \"13.0\"\nend");
    let tar = Tar::new()
        .file("app/node_modules/a/package.json", manifest("a"))
        .file("app/node_modules/a/test/package.json", manifest("a fixture"))
        .file("app/node_modules/a/node_modules/@s/b/package.json", manifest("@s/b"))
        .sized("app/node_modules/a/node_modules/@s/b/index.js", 1000)
        .file("gems/specifications/rake-13.0.gemspec", gemspec)
        .sized("gems/gems/rake-13.0/lib/rake.rb", 2000)
        .sized("gems/extensions/x86_64-linux/3.1.0/rake-13.0/rake.so", 4000);
    assert_eq!(packages_in(tar), json!([["@s/b", "1.0.0", 1050], ["a", "1.0.0", 100], ["rake", "13.0", 6099]]));
}

#[test]
fn a_java_archive_shares_its_bytes_with_those_in_it() {
    let (own, shaded, inner) = (pom("app"), pom("shaded"), pom("inner"));
    let library = jar(&[("A.class", &[1; 3000]), (&inner.0, &inner.1)], true);
    let plain = jar(&[("META-INF/MANIFEST.MF", b"Implementation-Version: 4.\r\n 5\r\n\r\n")], true);
    let entries: [(&str, &[u8]); 4] =
        [(&shaded.0, &shaded.1), (&own.0, &own.1), ("lib/inner-2.1.jar", &library), ("lib/plain.jar", &plain)];
    let app = [&b"#!/bin/sh\nexec java -jar $0\n"[..], &jar(&entries, false)].concat();
    assert_eq!(
        packages_in(Tar::new().program("app.jar", &app)),
        json!([
            ["org.a:app", "2.1", app.len() - library.len() - plain.len()],
            ["org.a:inner", "2.1", library.len()],
            ["org.a:shaded", "2.1", null],
            ["plain", "4.5", plain.len()]
        ])
    );
}

#[test]
fn modules_are_found_in_programs_from_a_layer_a_directory_and_the_cache() {
    let modules =
        "path\ta.test/app/cmd\nmod\ta.test/app\t(devel)\t\ndep\ta.test/old\tv1.0.0\n=>\ta.test/fork\tv1.1.0\th1:x\n";
    // The list lies across the end of the first window that is searched.
    let go = go_program(modules, (1 << 20) - 48);
    let rust = rust_program(&json!({"packages": [
        {"name": "cc", "version": "1.0.0", "kind": "build"},
        {"name": "itoa", "version": "1.0.1"},
        {"name": "tool", "version": "0.1.0", "root": true},
    ]}));
    let expected = json!([
        ["a.test/app", null, go.len()],
        ["a.test/fork", "v1.1.0", null],
        ["stdlib", "go1.22.3", null],
        ["itoa", "1.0.1", null],
        ["tool", "0.1.0", rust.len()]
    ]);
    let home = Home::new();
    Store::of(&Image::of([Tar::new().program("app", &go).program("tool", &rust)])).write(&home.path("layout"));
    for (path, contents) in [("root/app", &go), ("root/tool", &rust)] {
        std::fs::set_permissions(home.write(path, contents), std::os::unix::fs::PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    for parcel in ["oci:layout", "oci:layout", "dir:root"] {
        assert_eq!(listed(home.weigh(&[parcel]).parcel()), expected, "{parcel}");
    }
}

#[test]
fn a_file_that_is_damaged_or_past_a_limit_is_named_and_spoils_nothing_else() {
    let nested = |depth| (1..depth).fold(jar(&[("a", b"a")], false), |inner, _| jar(&[("a.jar", &inner)], false));
    for depth in [4, 5] {
        let run = weigh_image(&Image::of([Tar::new().file("a.jar", nested(depth))]), &[]);
        assert_eq!(run.parcel()["language_packages"]["count"], 4);
        assert_eq!(run.shows("a.jar in it: over the limit of 4 Java archives"), depth == 5);
    }
    let bomb = jar(&[("zeros", &vec![0; 4 << 20])], true);
    for (path, contents, reason) in [
        ("a.jar", bomb, "limit of 100 bytes inflated"),
        ("a.jar", jar(&[("a", &[1; 999])], false)[..500].to_vec(), "cut short"),
        ("node_modules/a/package.json", b"{\"name\": ".to_vec(), "EOF"),
        ("node_modules/a/package.json", vec![b' '; 2 << 20], "limit of 1 MiB"),
    ] {
        let run = weigh_image(&Image::of([Tar::new().file(path, contents).file("b.egg-info", "Name: b\n")]), &[]);
        assert_eq!(listed(run.parcel()), json!([["b", null, null]]));
        assert!(run.shows(&format!("/{path} was not read")) && run.shows(reason), "{reason}: {}", run.parcel()["gaps"]);
    }
}
