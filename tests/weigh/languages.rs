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
fn a_namespace_that_several_python_packages_name_is_the_size_of_none() {
    let egg = |tar: Tar, name: &str, modules: &str| {
        let tar = tar.file(&format!("{name}.egg-info/PKG-INFO"), format!("Name: {name}\n"));
        tar.file(&format!("{name}.egg-info/top_level.txt"), modules)
    };
    let tar = Tar::new().sized("google/a.py", 100).sized("google/b.py", 900).sized("own.py", 50).sized("zope/x", 7);
    let tar = egg(egg(egg(egg(tar, "a", "google\n"), "b", "google\n"), "c", "own\nown\n"), "d", "zope\n")
        .file("e.dist-info/METADATA", "Name: e\n")
        .file("e.dist-info/RECORD", "zope/x,,\n");
    assert_eq!(
        packages_in(tar),
        json!([["a", null, null], ["b", null, null], ["c", null, 66], ["d", null, null], ["e", null, 24]])
    );
}

#[test]
fn a_package_that_was_installed_by_hard_link_is_found_where_it_is_installed() {
    let (home, mut tar) = (Home::new(), Tar::new());
    let manifest = |name: &str| format!("{:<50}", json!({"name": name}).to_string());
    for (first, link, contents) in [
        ("pnpm/store/v10/files/aa/01", "srv/node_modules/.pnpm/a@1/node_modules/a/package.json", manifest("a")),
        ("pnpm/store/v10/files/bb/02", "srv/node_modules/.pnpm/a@1/node_modules/a/data.json", manifest("data")),
        ("root/.bun/install/cache/b@1@@@1/package.json", "srv/node_modules/b/package.json", manifest("b")),
        ("root/.cache/uv/x/c.dist-info/METADATA", "srv/site/c.dist-info/METADATA", "Name: c\n".to_owned()),
        ("root/.cache/uv/x/c.dist-info/RECORD", "srv/site/c.dist-info/RECORD", "c.py,,\n".to_owned()),
        ("root/.cache/uv/x/c.py", "srv/site/c.py", "#".repeat(100)),
        ("objects/1", "srv/node_modules/d/package.json", manifest("d")),
    ] {
        tar = tar.file(first, &contents).hard_link(link, first);
        let link = home.path(&format!("root/{link}"));
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::fs::hard_link(home.write(&format!("root/{first}"), contents), link).unwrap();
    }
    let (in_layer, on_disk) = (weigh_image(&Image::of([tar]), &[]), home.weigh(&["dir:root"]));
    assert_eq!(listed(on_disk.parcel()), json!([["c", null, 115], ["a", null, 100], ["b", null, 50], ["d", null, 50]]));
    assert_eq!(listed(in_layer.parcel()), json!([["c", null, 115], ["a", null, 100], ["b", null, 50]]));
    let packages = &in_layer.parcel()["language_packages"];
    assert_eq!(packages["items"][0]["path"], "/srv/site/c.dist-info/METADATA");
    assert_eq!(packages["unread"], json!(["/srv/node_modules/d/package.json"]));
    assert!(in_layer.shows("/srv/node_modules/d/package.json was not read: it is a hard link"));
}

#[test]
fn a_lone_pom_names_its_archive_only_if_the_file_or_the_manifest_agrees() {
    let (path, properties) = pom("api");
    let archives = [
        ("api.jar", "", true),
        ("api3.jar", "", true),
        ("rapid-all.jar", "Main-Class: com.me.Main\n", false),
        ("titled.jar", "Bundle-SymbolicName: org.a.api;singleton:=true\n", true),
        ("by-maven.jar", "Created-By: Maven JAR Plugin 3.3.0\nMain-Class: org.a.Main\n", true),
        ("same-group.jar", "Main-Class: org.a.Main\n", false),
        ("same-version.jar", "Start-Class: org.a.Main\nImplementation-Version: 2.1\n", true),
    ];
    let tar = archives.iter().fold(Tar::new(), |tar, (name, manifest, _)| {
        tar.file(name, jar(&[("META-INF/MANIFEST.MF", manifest.as_bytes()), (&path, &properties)], false))
    });
    let run = weigh_image(&Image::of([tar]), &[]);
    for (name, _, is_own) in archives {
        let items = run.parcel()["language_packages"]["items"].as_array().unwrap().iter();
        let in_it = items.filter(|it| it["path"] == format!("/{name}"));
        let found: Vec<_> = in_it.map(|it| (it["name"].as_str().unwrap(), it["installed_bytes"].is_u64())).collect();
        let itself = (!is_own).then_some((name.trim_end_matches(".jar"), true));
        assert_eq!(found, Vec::from_iter([("org.a:api", is_own)].into_iter().chain(itself)), "{name}");
    }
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
