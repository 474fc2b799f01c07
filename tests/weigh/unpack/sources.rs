//! Every source gives the same root, and the same figures as `weigh`.

use std::io::{Seek, SeekFrom, Write};

use isoprof::record::ParcelKind;
use isoprof::spec::{Startup, User};
use serde_json::json;
use tar::EntryType;

use super::*;
use crate::support::{self, need};

fn files() -> Tar {
    Tar::new()
        .pax(&[("mtime", b"1000.5"), ("SCHILY.xattr.user.note", b"kept")])
        .entry(EntryType::Regular, "bin/tool", "", 0o4755, b"program")
        .hard_link("bin/again", "bin/tool")
        .symlink("sbin", "bin")
        .entry(EntryType::Fifo, "run/fifo", "", 0o600, &[])
        .file("etc/passwd", "web:x:33:34::/srv:\n")
        .file("etc/group", "adm:x:4:web\n")
}

/// A FIFO to which a thread writes `contents`.
fn pipe(home: &Home, name: &str, contents: Vec<u8>) -> String {
    let path = home.path(name);
    nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let writer_path = path.clone();
    std::thread::spawn(move || fs::write(writer_path, contents));
    path.display().to_string()
}

#[test]
fn archives_pipes_and_directories_give_the_layouts_root() {
    let home = Home::new();
    let image = Image::of([Tar::new().noise("gone", 900), files().file(".wh.gone", "")]);
    let name = layout(&home, &image);
    let (parcel, unpacked) = try_unpack(&home, &name, &()).unwrap();
    let mut weighed = home.weigh(&[&name]).parcel().clone();
    weighed["unpack_ms"] = json!(parcel.unpack_ms);
    assert_eq!(json!(parcel), weighed);
    let modified = unpacked.dir.metadata().unwrap().modified().unwrap();
    fs::rename(unpacked.dir, home.path("first")).unwrap();
    // On UFS, moving a directory changes its time.
    fs::File::open(home.path("first")).unwrap().set_modified(modified).unwrap();
    let expected = survey(&home.path("first"));

    let saved = |name, contents| home.write(name, contents).display().to_string();
    let archive = Store::of(&image).archive();
    for name in [
        saved("image.tar", archive.clone()),
        saved("image.tar.gz", gzip(&archive)),
        format!("oci-archive:{}", pipe(&home, "image-pipe", archive)),
        format!("rootfs:{}", saved("root.tar.zst", zstd(&files().plain()))),
        format!("rootfs:{}", pipe(&home, "root-pipe", gzip(&files().plain()))),
        format!("dir:{}", home.path("first").display()),
    ] {
        let (other, unpacked) = try_unpack(&home, &name, &()).unwrap();
        assert_same(&survey(&unpacked.dir), &expected, &name);
        assert_eq!(other.installed_bytes, parcel.installed_bytes, "{name}");
    }
    assert_same(&survey(&home.path("first")), &expected, "the directory that was copied");
}

#[test]
fn each_layer_is_downloaded_once() {
    const NAME: &str = "ISOPROF_TEST_UNPACK";
    // The library reads logins and mirrors from its environment, so it is called in a process that has none.
    if let Ok(name) = std::env::var(NAME) {
        let dir = unpack(&Home::new(), &name).dir;
        assert!(dir.ends_with("root"));
        return;
    }
    let home = Home::new();
    let image = Image::of([files(), Tar::new().hard_link("old", "bin/tool"), files()]);
    let server = Server::of(Store::of(&image));
    let mut again = support::isolated(&std::env::current_exe().unwrap(), &home.path(""));
    let output = again.args(["--exact", "unpack::sources::each_layer_is_downloaded_once"]).env(NAME, server.image());
    let output = output.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    for (_, blob) in &image.layers {
        assert_eq!(server.requests(&digest(blob)).len(), 1);
    }
}

#[test]
fn the_configuration_says_how_to_start() {
    let home = Home::new();
    let mut image = Image::of([files()]).on("freebsd/arm64");
    image.config["config"] = json!({
        "Entrypoint": ["/start"], "Cmd": ["web", ""], "Env": ["A=b"], "WorkingDir": "srv/../data/", "User": "web",
        "ExposedPorts": {"80/tcp": {}, "53/udp": {}}, "StopSignal": "SIGQUIT", "Volumes": {"/data": {}},
    });
    let unpacked = unpack(&home, &layout(&home, &image));
    assert_eq!((unpacked.os.as_deref(), unpacked.architecture.as_deref()), (Some("freebsd"), Some("arm64")));
    let expected = Startup {
        entrypoint: vec!["/start".into()],
        cmd: vec!["web".into(), String::new()],
        environment: vec!["A=b".into()],
        working_dir: "/data".into(),
        user: User { uid: 33, gid: 34, groups: vec![34, 4], home: Some("/srv".into()) },
        tcp_ports: vec![80],
        stop_signal: Some("SIGQUIT".into()),
        volumes: vec!["/data".into()],
    };
    assert_eq!(unpacked.startup, expected);
    assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&unpacked).unwrap()), Ok(unpacked));
}

#[test]
fn sparse_files_keep_their_holes_in_each_of_gnu_tars_formats() {
    let home = Home::new();
    if !need("gnu-tar", home.run("tar", &["--version"]).contains("GNU")) {
        return;
    }
    let mut holes = fs::File::create(home.path("holes")).unwrap();
    for piece in 1..=60_u8 {
        holes.seek(SeekFrom::Start(u64::from(piece) << 16)).unwrap();
        holes.write_all(&[piece; 100]).unwrap();
    }
    holes.set_len(5 << 20).unwrap();
    for format in ["--format=gnu", "--sparse-version=0.0", "--sparse-version=0.1", "--sparse-version=1.0"] {
        home.run("tar", &["--sparse", "--format=posix", format, "-cf", "root.tar", "holes"]);
        let copy = unpack(&home, &format!("rootfs:{}", home.path("root.tar").display())).dir.join("holes");
        assert!(fs::read(&copy).unwrap() == fs::read(home.path("holes")).unwrap(), "{format}");
        assert!(copy.metadata().unwrap().blocks() * 512 < 1 << 20, "{format}");
    }
}

#[test]
fn a_name_is_judged_by_its_spelling() {
    assert_eq!(weigh::kind_of("rootfs:base.txz").unwrap(), ParcelKind::Rootfs);
    assert!(matches!(weigh::kind_of("dir:"), Err(Error::Usage(_))));
    assert!(matches!(try_unpack(&Home::new(), "pkg:nginx", &()), Err(Error::Usage(_))));
}
