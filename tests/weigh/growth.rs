//! `isoprof diff` on parcels: why one grew.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::rig::{Home, Image, Store, Tar, jar};
use crate::support;

const SITE: &str = "usr/local/lib/python3.11/site-packages";

fn wheel(mut tar: Tar, name: &str, files: &[(&str, usize)]) -> Tar {
    let record: String = files.iter().map(|(path, size)| format!("{path},sha256=x,{size}\r\n")).collect();
    for (path, size) in files {
        tar = tar.noise(&format!("{SITE}/{path}"), *size);
    }
    tar.file(&format!("{SITE}/{name}-1.0.dist-info/METADATA"), format!("Name: {name}\nVersion: 1.0\n"))
        .file(&format!("{SITE}/{name}-1.0.dist-info/RECORD"), record)
}

fn home_with(old: &Image, new: &Image) -> Home {
    let home = Home::new();
    Store::of(old).write(&home.path("old"));
    Store::of(new).write(&home.path("new"));
    home
}

/// A Flask application before and after a careless change, at a hundredth of the true sizes.
fn flask_story() -> Home {
    let base = || {
        ("ADD rootfs.tar /", Tar::new().noise("usr/bin/python3", 900_000).dpkg(&[("python3", &["/usr/bin/python3"])]))
    };
    let flask = || wheel(Tar::new(), "flask", &[("flask/app.py", 7_000)]);
    let app = || Tar::new().file("app/app.py", "import flask");
    let old = Image::built([base(), ("RUN pip install --no-cache-dir flask", flask()), ("COPY app.py /app/", app())]);

    let tools =
        Tar::new().noise("usr/bin/curl", 8_000).noise("usr/bin/less", 7_001).noise("usr/bin/jq", 6_000).dpkg(&[
            ("python3", &["/usr/bin/python3"]),
            ("curl", &["/usr/bin/curl"]),
            ("less", &["/usr/bin/less"]),
            ("jq", &["/usr/bin/jq"]),
        ]);
    let numpy = wheel(flask(), "numpy", &[("numpy/core.so", 430_000), ("numpy.libs/blas.so", 350_000)]);
    let new = Image::built([
        base(),
        ("RUN apt-get install curl less jq", tools),
        ("RUN pip install flask numpy", numpy.noise("root/.cache/pip/http-v2/a/b.body", 180_000)),
        ("COPY . /app", app().noise("app/.git/objects/pack/a.pack", 90_000).noise("app/dump.sql", 250_000)),
        ("RUN rm /app/dump.sql", Tar::new().file("app/.wh.dump.sql", "")),
    ]);
    home_with(&old, &new)
}

fn growth(home: &Home, old: &str, new: &str) -> Value {
    let output = home.diff(&[old, new, "--format", "json"]);
    assert!(output.status.success(), "{}", support::stderr(&output));
    support::json(&output)["diff"]["growth"][0].clone()
}

fn items(account: &Value) -> Vec<(&str, i64)> {
    let items = account["items"].as_array().unwrap().iter();
    items.map(|item| (item["name"].as_str().unwrap(), item["growth_bytes"].as_i64().unwrap())).collect()
}

#[track_caller]
fn assert_adds_up(account: &Value) {
    let figure = |name: &str| account[name].as_i64().unwrap();
    let growths: Vec<i64> = items(account).into_iter().map(|(_, growth)| growth).collect();
    assert_eq!(growths.iter().sum::<i64>() + figure("remainder_bytes"), figure("growth_bytes"));
    assert!(growths.is_sorted_by_key(|growth| -growth.abs()));
    assert!(growths.iter().map(|growth| growth.abs()).sum::<i64>() * 10 >= figure("moved_bytes") * 9, "{account}");
    assert!(figure("remainder_bytes").abs() * 10 <= figure("growth_bytes").abs(), "{account}");
}

#[test]
fn the_comments_first_lines_name_the_real_causes_and_the_hidden_dump() {
    let home = flask_story();
    let output = home.diff(&[
        "oci:old",
        "oci:new",
        "--format",
        "markdown",
        "--budget",
        "installed=10%",
        "--budget",
        "hidden=1kB",
    ]);
    assert_eq!(output.status.code(), Some(3), "{}", support::stderr(&output));
    let comment = String::from_utf8(output.stdout).unwrap();
    let first_lines: String = comment.lines().take(5).collect();
    for words in [
        "Why: numpy (Python) +780 kB, pip cache +180 kB and .git +90.0 kB; all else +21",
        "/app/dump.sql (250 kB), added by layer 4 and deleted by layer 5",
        "Over budget: installed=10% and hidden=1kB",
    ] {
        assert!(first_lines.contains(words), "no {words:?} in {comment}");
    }
    assert!(!first_lines.contains("curl"));
    for words in ["deleted by layer 5: RUN rm /app/dump.sql", "--no-cache-dir", ".dockerignore"] {
        assert!(comment.contains(words), "no {words:?} in {comment}");
    }
}

#[test]
fn each_account_adds_up_and_records_give_what_parcels_do() {
    let home = flask_story();
    let of_parcels = growth(&home, "oci:old", "oci:new");
    assert_adds_up(&of_parcels["by_package"]);
    assert_adds_up(&of_parcels["by_directory"]);
    assert!(items(&of_parcels["by_directory"]).contains(&("/app/.git/", 90_000)));

    let [old, new] = ["old", "new"].map(|name| home.weigh(&[&format!("oci:{name}")]).record);
    for field in ["download_bytes", "installed_bytes"] {
        let by_layer = of_parcels["by_layer"].as_array().unwrap().iter().map(|layer| layer[field].as_i64().unwrap());
        let [before, after] = [&old, &new].map(|record| record["parcels"][0][field].as_i64().unwrap());
        assert_eq!(by_layer.sum::<i64>(), after - before, "{field}");
    }
    home.write("old.json", old.to_string());
    home.write("new.json", new.to_string());
    assert_eq!(growth(&home, "old.json", "new.json"), of_parcels);
    assert_eq!(growth(&home, "old.json", "oci:new"), of_parcels);
}

#[test]
fn a_record_without_the_newer_fields_compares_with_what_it_has() {
    let home = flask_story();
    let mut old = home.weigh(&["oci:old"]).record;
    for field in ["sizes", "language_packages", "advice", "hidden", "duplicates"] {
        old["parcels"][0].as_object_mut().unwrap().remove(field).unwrap();
    }
    home.write("old.json", old.to_string());
    let growth = growth(&home, "old.json", "oci:new");
    let names: Vec<_> = items(&growth["by_package"]).into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["files in no system package", "curl", "less", "jq"]);
    assert_eq!(growth["by_directory"], Value::Null);
    assert_eq!(growth["gaps"], json!(["no account by directory: the old record has no whole tree of sizes"]));
    assert_eq!(growth["hidden"][0]["path"], "/app/dump.sql");
}

fn npm_package(tar: Tar, name: &str, size: usize) -> Tar {
    let manifest = format!("{:<50}", json!({"name": name}).to_string());
    let directory = format!("app/web/node_modules/{name}");
    tar.file(&format!("{directory}/package.json"), manifest).sized(&format!("{directory}/index.js"), size - 50)
}

fn growth_between(old: Tar, new: Tar) -> Value {
    growth(&home_with(&Image::of([old]), &Image::of([new])), "oci:old", "oci:new")
}

fn causes(growth: &Value) -> Value {
    let causes = growth["causes"].as_array().unwrap().iter();
    causes.map(|cause| json!([cause["name"], cause["part"], cause["growth_bytes"]])).collect()
}

#[test]
fn the_files_in_no_package_are_named_where_they_are() {
    let old = || Tar::new().sized("app/web/a", 10);
    // The two packages together are as large as the two files.
    let packages = || npm_package(npm_package(old(), "react", 50_000), "lodash", 48_000);
    assert_eq!(
        causes(&growth_between(old(), packages().sized("srv/video.mp4", 60_000).sized("opt/model.bin", 40_000))),
        json!([
            ["/srv/video.mp4", "path", 60_000],
            ["react", "package", 50_000],
            ["lodash", "package", 48_000],
            ["/opt/model.bin", "path", 40_000]
        ])
    );
    let beside_packages = (0..100).fold(packages(), |tar, index| tar.sized(&format!("app/web/{index}"), 90));
    assert_eq!(causes(&growth_between(old(), beside_packages))[2], json!(["/app/web/", "unowned_in_directory", 9000]));
}

#[test]
fn many_small_packages_give_way_to_their_directory() {
    let packages = |count| (0..count).fold(Tar::new(), |tar, index| npm_package(tar, &format!("p{index}"), 300));
    let growth = growth_between(packages(5), packages(105));
    assert_eq!(causes(&growth), json!([["/app/web/node_modules/", "path", 30_000]]));
}

#[test]
fn a_package_of_unknown_size_is_not_taken_for_empty() {
    let without_list = |version: u8| {
        let status = format!("Package: tzdata\nStatus: install ok installed\nVersion: {version}\n\n");
        Tar::new().file("var/lib/dpkg/status", status)
    };
    let unchanged = growth_between(without_list(1), without_list(1).sized("app/model", 9000));
    assert_eq!(items(&unchanged["by_package"]), [("files in no package", 9000)]);

    let pillow = || wheel(Tar::new(), "pillow", &[("PIL/x.so", 50_000)]);
    let record = format!("{SITE}/pillow-1.0.dist-info/RECORD");
    let archive = jar(&[("A.class", &[1; 3000])], false);
    for (old, new, rest) in [
        (without_list(1), without_list(2).sized("usr/share/zoneinfo/UTC", 700), 700),
        (pillow(), pillow().symlink(&record, "nowhere"), -25),
        (Tar::new().file("a.jar", &archive), Tar::new().file("a.jar", &archive[..1000]), 1000 - archive.len() as i64),
    ] {
        let growth = growth_between(old, new);
        assert_eq!(items(&growth["by_package"]), [("files in no package or in one of unknown size", rest)]);
    }
}

#[test]
fn a_python_package_is_the_same_under_any_spelling_and_needs_no_system_database() {
    let image = |name, size| wheel(Tar::new().file("etc/os-release", "ID=debian\n"), name, &[("x.so", size)]);
    let new = image("typing.extensions", 51_000).sized("root/.cache/pip/a", 4000);
    let growth = growth_between(image("Typing_Extensions", 50_000), new);
    assert_eq!(items(&growth["by_package"]), [("pip cache", 4000), ("typing.extensions", 1000)]);
    assert_eq!(
        growth["gaps"],
        json!(["no system packages in its account by package: a record has no whole list of them"])
    );
}

#[test]
fn many_small_hidden_files_are_put_down_to_the_layer_that_hid_them() {
    let app = |main| (0..40).fold(Tar::new().sized("app/main", main), |tar, it| tar.sized(&format!("app/{it}"), 5000));
    let old = Image::built([("COPY . /app", app(100))]);
    let home = home_with(&old, &Image::built([("COPY . /app", app(120)), ("RUN chown -R app /app", app(120))]));
    let comment = |new| String::from_utf8(home.diff(&["oci:old", new, "--format", "markdown"]).stdout).unwrap();
    let text = comment("oci:new");
    assert!(text.contains("200 kB of files that are replaced or deleted by layer 2: RUN chown -R app /app."), "{text}");
    assert!(!text.contains("Why:"), "{text}");

    let mut older = home.weigh(&["oci:new"]).record;
    older["parcels"][0].as_object_mut().unwrap().remove("hidden").unwrap();
    home.write("older.json", older.to_string());
    assert!(comment("older.json").contains("200 kB of the files in layer 1: COPY . /app."));
}

#[test]
fn the_accounts_add_their_csv_columns_after_all_others() {
    let output = flask_story().diff(&["oci:old", "oci:new", "--format", "csv", "--budget", "installed=1GB"]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        text.lines().next().unwrap(),
        "kind,name,probe,quantity,unit,old,new,growth,ci95_low,ci95_high,moved,reason,parcel,budget,status,limit,value,\
         partial,part,ecosystem,old_layer,new_layer"
    );
    let row = "by_layer,COPY . /app,,hidden,bytes,,,250000,";
    assert!(text.lines().any(|line| line.starts_with(row) && line.ends_with(",3,4")), "{text}");
}

#[test]
fn growth_and_shrinkage_that_cancel_are_both_named() {
    let image = |path| Image::of([Tar::new().sized("bin/a", 10).sized(path, 50_000)]);
    let growth = growth(&home_with(&image("opt/data/x"), &image("srv/data/x")), "oci:old", "oci:new");
    assert_eq!(items(&growth["by_directory"]), [("/opt/data/x", -50_000), ("/srv/data/x", 50_000)]);
    assert_eq!(growth["causes"].as_array().unwrap().len(), 2);
}

#[test]
fn trees_that_are_cut_at_different_places_give_only_true_figures() {
    let mut random = fastrand::Rng::with_seed(17);
    let mut old = BTreeMap::new();
    for index in 0..2600 {
        let directory =
            if index < 1400 { format!("wide/{index}") } else { format!("deep/{}/{}/{index}", index % 7, index % 31) };
        old.insert(format!("/{directory}/file"), random.usize(1..200));
    }
    let mut new = old.clone();
    new.retain(|path, _| !path.starts_with("/deep/3/"));
    for (path, size) in [("/wide/5/file", 40_000), ("/wide/fresh/file", 30_000), ("/deep/1/1/fresh/file", 20_000)] {
        new.insert(path.to_owned(), size);
    }
    let image = |files: &BTreeMap<String, usize>| {
        Image::of([files.iter().fold(Tar::new(), |tar, (path, size)| tar.sized(path, *size))])
    };
    let home = home_with(&image(&old), &image(&new));
    let sizes = home.weigh(&["oci:old"]).parcel()["sizes"].clone();
    assert!(sizes["paths"].as_object().unwrap().len() <= 1200);
    assert!(sizes["cut"].as_array().unwrap().contains(&json!("/wide/")));

    let account = &growth(&home, "oci:old", "oci:new")["by_directory"];
    assert_adds_up(account);
    let named = items(account);
    assert!(named.len() >= 3, "{account}");
    for &(name, growth) in &named {
        let nearest_item = |path: &str| {
            named.iter().map(|item| item.0).filter(|item| path.starts_with(item)).max_by_key(|item| item.len())
        };
        let size_in = |files: &BTreeMap<String, usize>| -> i64 {
            files.iter().filter(|(path, _)| nearest_item(path) == Some(name)).map(|(_, size)| *size as i64).sum()
        };
        assert_eq!(growth, size_in(&new) - size_in(&old), "{name}");
    }
}

#[test]
fn a_mistyped_record_is_not_taken_for_an_image() {
    let home = home_with(&Image::weighing(10), &Image::weighing(20));
    // Each would name a registry on this machine, if it were taken for an image.
    for name in ["localhost/baseline", "localhost/base.json", "localhost:1/base.json"] {
        let output = home.diff(&[name, "oci:new"]);
        assert_eq!(output.status.code(), Some(1));
        assert!(
            support::stderr(&output).contains(&format!("cannot read {name}: No such file")),
            "{}",
            support::stderr(&output)
        );
    }
    assert!(support::stderr(&home.diff(&["localhost/app", "oci:new"])).contains("as in localhost/app:latest"));

    home.write("saved", Store::of(&Image::weighing(50)).archive());
    assert_eq!(growth(&home, "old", "saved")["by_directory"]["growth_bytes"], 40);
    assert_eq!(home.diff(&["old", "saved", "-o", "saved"]).status.code(), Some(2));
}
