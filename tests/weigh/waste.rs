//! Hidden files, copies and advice.

use serde_json::{Value, json};

use crate::rig::{Home, Image, Tar, weigh_image};

fn pick(list: &Value, fields: &[&str]) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| fields.iter().map(|field| item[field].clone()).collect::<Value>())
        .collect()
}

#[test]
fn a_hidden_file_is_named_with_the_layers_that_added_and_hid_it() {
    let first = Tar::new().noise("a/b/swept", 9000).noise("owned", 8000).noise("edited", 7000);
    let first = first.noise("twice", 6000).hard_link("again", "twice").noise("kept", 5000).hard_link("alias", "kept");
    let image = Image::of([
        first,
        Tar::new().noise("owned", 8000).sized("edited", 7000).file(".wh.twice", "").file(".wh.kept", ""),
        Tar::new().file("a/.wh..wh..opq", "").file(".wh.again", ""),
        Tar::new().file(".wh.a", ""),
    ]);
    let run = weigh_image(&image, &["--budget", "hidden=30000"]);
    let hidden = &run.parcel()["hidden"];
    assert_eq!(
        pick(&hidden["largest"], &["path", "added_by", "hidden_by", "fate"]),
        json!([
            ["/a/b/swept", 1, 3, "deleted"],
            ["/owned", 1, 2, "rewritten"],
            ["/edited", 1, 2, "replaced"],
            ["/again", 1, 3, "deleted"]
        ])
    );
    assert_eq!((&hidden["files"], &hidden["bytes"]), (&json!(4), &json!(30_000)));
    assert_eq!(weigh_image(&image, &["--budget", "hidden=29999"]).output.status.code(), Some(3));
    assert_eq!(weigh_image(&image, &["--budget", "hidden=1GB", "--wire-only"]).output.status.code(), Some(1));
}

#[test]
fn only_files_that_are_equal_in_every_byte_are_copies() {
    let same = vec![7; 600_000];
    let mut nearly = same.clone();
    nearly[300_001] = 8;
    let image =
        Image::of([Tar::new().file("a", &same).hard_link("link", "a").file("b", &nearly), Tar::new().file("c", &same)]);
    let places = json!([{"path": "/a", "added_by": 1}, {"path": "/c", "added_by": 2}]);
    assert_eq!(
        weigh_image(&image, &[]).parcel()["duplicates"],
        json!({"files": 1, "bytes": 600_000, "largest": [{"bytes": 600_000, "copies": 2, "places": places}]})
    );
    let home = Home::new();
    for (path, contents) in [("root/a", &same), ("root/b", &nearly), ("root/c", &same)] {
        home.write(path, contents);
    }
    assert_eq!(
        home.weigh(&["dir:root"]).parcel()["duplicates"]["largest"][0]["places"],
        json!([{"path": "/a"}, {"path": "/c"}])
    );
}

#[test]
fn advice_counts_each_byte_once_and_only_what_would_be_saved() {
    let tar = Tar::new()
        .sized("usr/bin/gcc-12", 5000)
        .sized("usr/share/doc/gcc-12/NEWS", 400)
        .sized("usr/share/doc/zlib/NEWS", 300)
        .sized("usr/share/doc/zlib/copyright", 20)
        .sized("opt/usr/share/doc/own", 21)
        .sized("root/.cache/uv/repository/.git/pack", 2000)
        .sized("root/.cache/uv/linked", 22)
        .hard_link("app/linked", "root/.cache/uv/linked")
        .sized("app/.git/pack", 1000)
        .sized("usr/include/zlib.h", 50)
        .sized("usr/share/nodejs/on-headers/index.js", 23)
        .sized("opt/chrome/chrome", 24)
        .dpkg(&[
            ("zlib-dev", &["/usr/include/zlib.h"]),
            ("node-on-headers", &["/usr/share/nodejs/on-headers/index.js"]),
            ("chrome-dev", &["/opt/chrome/chrome"]),
            ("gcc-12", &["/usr/bin/gcc-12", "/usr/share/doc/gcc-12/NEWS"]),
            ("zlib", &["/usr/share/doc/zlib/NEWS"]),
        ]);
    let image = Image::of([tar]);
    assert_eq!(
        pick(&weigh_image(&image, &[]).parcel()["advice"], &["name", "bytes", "places"]),
        json!([
            ["build tools", 5450, ["gcc-12", "zlib-dev"]],
            ["uv cache", 2000, ["/root/.cache/uv"]],
            [".git", 1000, ["/app/.git"]],
            ["documentation", 300, ["/usr/share/doc"]]
        ])
    );
    let needing_gcc = weigh_image(&image, &["--keep", "/usr/bin/gcc-12"]);
    assert_eq!(pick(&needing_gcc.parcel()["advice"], &["bytes"]), json!([[2000], [1000], [700], [50]]));
}
