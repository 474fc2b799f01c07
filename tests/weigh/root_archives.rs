//! `rootfs:`, a tar of a root directory.

use std::fs::File;

use crate::rig::*;

fn root() -> Tar {
    let files = Tar::new().program("./bin/tool", "#!/bin/sh\n").hard_link("./bin/again", "./bin/tool");
    files.noise("./etc/.wh.kept", 700).dpkg(&[("tool", &["/bin/tool"])])
}

#[test]
fn it_weighs_what_the_directory_does_and_its_download_is_the_file() {
    let home = Home::new();
    home.write("root.tar", root().plain());
    std::fs::create_dir(home.path("root")).unwrap();
    home.run("tar", &["-xf", "root.tar", "-C", "root"]);
    let expected = tree_figures(home.weigh(&["dir:root"]).parcel());

    for (blob, is_compressed) in [(root().plain(), false), (gzip(&root().plain()), true), (zstd(&root().plain()), true)]
    {
        let path = home.write("saved", &blob);
        let piped = Weighed::of(home.command(&["rootfs:-"]).stdin(File::open(path).unwrap()));
        for run in [home.weigh(&["rootfs:saved"]), piped] {
            let parcel = run.parcel();
            assert_eq!(tree_figures(parcel), expected);
            assert_eq!(parcel["kind"], "rootfs");
            assert_eq!(parcel["download_bytes"], blob.len());
            assert_eq!(parcel["digest"], digest(&blob));
            assert_eq!(run.shows("not compressed"), !is_compressed);
        }
        assert_eq!(home.weigh(&["rootfs:saved", "--wire-only"]).parcel()["download_bytes"], blob.len());
    }
}

#[test]
fn what_is_not_a_root_is_refused_with_the_cause() {
    let home = Home::new();
    home.write("cut", &gzip(&root().plain())[..400]);
    home.write("empty", "");
    home.write("text", "hello\n".repeat(200));
    home.write("folder/file", "");
    home.write("root.tar", root().plain());
    for (name, cause) in [
        ("rootfs:cut", "cannot be unpacked"),
        ("rootfs:empty", "holds no files"),
        ("rootfs:text", "not a valid tar"),
        ("rootfs:folder", "dir:folder"),
        ("rootfs:absent", "cannot open"),
        ("root.tar", "rootfs:FILE"),
    ] {
        assert!(home.weigh(&[name]).failed(cause)["installed_bytes"].is_null());
    }
}
