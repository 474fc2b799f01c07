//! What a slim image tells a scanner of its packages.

use std::fs;

use serde_json::Value;

use super::specimen::{Specimen, members};
use crate::scene::Scene;

fn weigh_the_image(scene: &Scene) -> Value {
    crate::support::json(&scene.command(&["weigh", "oci:out", "--format=json"]).output().unwrap())["parcels"][0].take()
}

fn names(packages: &Value) -> Vec<&str> {
    packages["items"].as_array().unwrap().iter().map(|package| package["name"].as_str().unwrap()).collect()
}

/// Returns the paths of the code of those whose names end in `-used`.
fn add_language_packages(specimen: &Specimen) -> Vec<String> {
    let mut code = Vec::new();
    for state in ["used", "unused"] {
        let [wheel, egg, npm, gem] = ["wheel", "egg", "npm", "gem"].map(|kind| format!("{kind}-{state}"));
        specimen.write(&format!("site/{wheel}-1.dist-info/METADATA"), &format!("Name: {wheel}\nVersion: 1\n"));
        specimen.write(&format!("site/{wheel}-1.dist-info/RECORD"), &format!("{wheel}.py,,\n"));
        specimen.write(&format!("site/{egg}.egg-info/PKG-INFO"), &format!("Name: {egg}\nVersion: 1\n"));
        specimen.write(&format!("site/{egg}.egg-info/top_level.txt"), &format!("{egg}\n"));
        specimen.write(&format!("node_modules/{npm}/package.json"), &format!(r#"{{"name": "{npm}", "version": "1"}}"#));
        let specification = format!("Gem::Specification.new do |s|\n  s.name = \"{gem}\"\n  s.version = \"1\"\nend\n");
        specimen.write(&format!("ruby/specifications/{gem}-1.gemspec"), &specification);
        code.extend([
            format!("site/{wheel}.py"),
            format!("site/{egg}/code.py"),
            format!("node_modules/{npm}/index.js"),
            format!("ruby/gems/{gem}-1/lib/code.rb"),
        ]);
    }
    // One lies inside another package, and two share a namespace.
    for (site, name, module) in
        [("site/egg-used", "inner-used", "inner"), ("site", "shares-a", "space"), ("site", "shares-b", "space")]
    {
        specimen.write(&format!("{site}/{name}.egg-info/PKG-INFO"), &format!("Name: {name}\nVersion: 1\n"));
        specimen.write(&format!("{site}/{name}.egg-info/top_level.txt"), &format!("{module}\n"));
    }
    code.extend(["site/egg-used/inner/code.py", "site/space/code-used.py"].map(String::from));
    code.iter().for_each(|path| specimen.write(path, "code"));
    code.iter().filter(|path| path.contains("-used")).map(|path| format!("/{path}")).collect()
}

#[test]
fn each_database_keeps_the_entries_of_the_packages_that_remain() {
    let Some(specimen) = Specimen::new() else { return };
    let of_apk = "C:Q1=\nP:a-used\nV:1\nA:x86_64\nF:seen\nR:stat\n\n";
    specimen.write("lib/apk/db/installed", &format!("P:a-unused\nV:1\nF:unseen\nR:file\n\n{of_apk}"));
    specimen.write("usr/lib/os-release", "ID=test\n");
    specimen.link("etc/os-release", "../usr/lib/os-release");
    for (name, file) in [("used", "seen/thread"), ("unused", "unseen/target")] {
        specimen
            .write(&format!("var/lib/pacman/local/p-{name}-1/desc"), &format!("%NAME%\np-{name}\n\n%VERSION%\n1\n"));
        specimen.write(&format!("var/lib/pacman/local/p-{name}-1/files"), &format!("%FILES%\n{file}\n"));
    }
    for (name, file) in [("d-used", "seen/page"), ("d-unused", "listed/a")] {
        specimen.write(&format!("var/lib/dpkg/status.d/{name}"), &format!("Package: {name}\nVersion: 1\n"));
        specimen.write(&format!("var/lib/dpkg/status.d/{name}.md5sums"), &format!("0  {file}\n"));
    }
    fs::create_dir_all(specimen.path("var/db/pkg")).unwrap();
    let tables = "CREATE TABLE packages (id, name, version, arch); CREATE TABLE files (package_id, path);
        INSERT INTO packages VALUES (1, 'f-used', '1', ''), (2, 'f-unused', '1', '');
        INSERT INTO files VALUES (1, '/server'), (2, '/listed/b');";
    rusqlite::Connection::open(specimen.path("var/db/pkg/local.sqlite")).unwrap().execute_batch(tables).unwrap();

    let scene = Scene::new();
    let look_at = format!("--env=LOOK_AT=/lib/apk/db/installed {}", add_language_packages(&specimen).join(" "));
    let served = specimen.serve(&scene, &["--slim=out", &look_at]);
    served.assert_proven();
    assert_eq!(served.used()["packages"], 4);
    for package in served.record["parcels"][0]["packages"]["items"].as_array().unwrap() {
        assert_eq!(package["used"], package["name"].as_str().unwrap().ends_with("-used"), "{package}");
    }
    let weighed = weigh_the_image(&scene);
    assert_eq!(names(&weighed["packages"]), ["a-used", "d-used", "f-unused", "f-used", "p-used"]);
    let mut of_languages = names(&weighed["language_packages"]);
    of_languages.sort();
    assert_eq!(of_languages, ["egg-used", "gem-used", "inner-used", "npm-used", "shares-a", "shares-b", "wheel-used"]);
    for package in ["packages", "language_packages"].iter().flat_map(|list| weighed[list]["items"].as_array().unwrap())
    {
        let shares_its_files = package["name"].as_str().unwrap().starts_with("shares");
        assert_eq!(package["installed_bytes"].is_null(), shares_its_files, "{package}");
    }
    let caveats = served.gaps_on_use();
    assert!(caveats.contains("pkg database lists packages that are gone (2 listed, 1 with"), "{caveats}");
    assert_eq!(caveats.matches("database").count(), 1, "{caveats}");
    let members = members(&scene.path("cwd/out"));
    assert_eq!([&members["/lib/apk/db/installed"], &members["/usr/lib/os-release"]], [of_apk, "ID=test\n"]);
}

#[test]
fn databases_that_could_not_be_trimmed_are_kept_with_a_caveat() {
    let Some(specimen) = Specimen::new() else { return };
    specimen.write("lib/apk/db/installed", "P:unused\nV:1\nF:unseen\nR:file\n\n");
    specimen.write("usr/lib/opkg/status", "Package: unread\n");
    let scene = Scene::new();
    let served = specimen.serve(&scene, &["--slim=out"]);
    assert_eq!(served.used()["proven"], true, "{}", served.stderr);
    assert_eq!(names(&weigh_the_image(&scene)["packages"]), ["unused"]);
    assert!(served.gaps_on_use().contains("may list packages that are gone"), "{}", served.gaps_on_use());
}
