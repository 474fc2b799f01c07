//! Images that are not plain Linux file trees in tar archives.

use serde_json::json;
use tar::EntryType;

use crate::rig::*;

#[test]
fn a_windows_image_ignores_case_and_has_sizes_alone() {
    let base = Tar::new().sized("Files/Windows/Écran.inf", 100).sized("Files/a.dll", 20).sized("Files/Temp/log", 4000);
    let base = base.hard_link("UtilityVM/Files/écran.inf", r"Files\WINDOWS\écran.INF");
    let update = Tar::new().sized("files/A.DLL", 3).sized("Files/.wh.TEMP", 0);
    let image = Image::of([base, update]).with("Cmd", json!(["cmd.exe"]));
    let run = weigh_image(&image.clone().on("windows/amd64"), &[]);
    assert_eq!(json!([run.parcel()["installed_bytes"], run.parcel()["layers"][0]["hidden_bytes"]]), json!([103, 4020]));
    for field in ["packages", "executables", "needed", "unowned", "privileged"] {
        let gaps = run.parcel()["gaps"].as_array().unwrap();
        assert!(run.parcel()[field].is_null() && gaps.iter().any(|gap| gap["field"] == field), "{field}");
    }
    weigh_image(&image, &[]).failed("not a file there");
}

#[test]
fn layers_that_are_no_archives_of_files_are_refused_by_name() {
    let of = |media_type, blob: Vec<u8>| Image { layers: vec![(media_type, blob)], ..Image::weighing(0) };
    let annotated = |key: &str| {
        let annotations = json!({format!("containerd.io/snapshot/{key}"): "true"});
        Store::edited(&Image::weighing(9), |manifest| manifest["layers"][0]["annotations"] = annotations)
    };
    let disk_image = [vec![0; 1024], vec![7; 3000]].concat();
    for (store, name) in [
        (Store::of(&of("application/vnd.wasm.content.layer.v1+wasm", b"\0asm\x01\0\0\0".to_vec())), "wasm modules"),
        (Store::of(&of("application/vnd.oci.image.layer.nydus.blob.v1", Tar::new().sized("a", 1).plain())), "nydus"),
        (annotated("nydus-bootstrap"), "nydus"),
        (annotated("overlaybd/blob-digest"), "overlaybd"),
        (Store::of(&of("application/vnd.oci.image.layer.v1.tar+gzip+encrypted", vec![7; 900])), "encrypted"),
        (Store::of(&of("application/vnd.erofs.layer.v1", disk_image)), "vnd.erofs.layer.v1"),
        (Store::of(&of("application/vnd.example.squashfs", b"hsqs".repeat(400))), "vnd.example.squashfs"),
    ] {
        let home = Home::new();
        store.write(&home.path("layout"));
        home.write("saved.tar.gz", gzip(&store.archive()));
        for source in ["oci:layout", "saved.tar.gz"] {
            let run = home.weigh(&[source]);
            assert!(run.failed(name)["installed_bytes"].is_null() && !run.shows("damaged"), "{name}");
        }
        assert!(home.weigh(&["oci:layout", "--wire-only"]).parcel()["download_bytes"].is_u64());
    }
    let mislabelled = of("application/octet-stream", gzip(&Tar::new().sized("a", 5).plain()));
    assert_eq!(weigh_image(&mislabelled, &[]).parcel()["installed_bytes"], 5);
}

#[test]
fn a_program_with_capabilities_is_privileged() {
    let add = |tar: Tar, path: &str, mode: u32, words: &[u32]| {
        let value: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let pair = [b" SCHILY.xattr.security.capability=", &value[..], b"\n"].concat();
        let record = [(pair.len() + 2).to_string().into_bytes(), pair].concat();
        tar.entry(EntryType::XHeader, "pax", "", 0, &record).entry(EntryType::Regular, path, "", mode, b"x")
    };
    let tar = add(Tar::new(), "ping", 0o755, &[0x0200_0001, 1 << 13, 1 << 10, 1 << 7, 0]);
    let tar = add(tar, "mapped", 0o4755, &[0x0300_0000, 1, 0, 0, 0, 100_000]);
    let tar = add(tar, "replaced", 0o755, &[0x0100_0001, 1, 0]);
    let tar = add(tar, "empty", 0o755, &[0x0200_0000, 0, 0, 0, 0]);
    let tar = add(tar, "damaged", 0o755, &[0x0200_0001, 1]);
    let tar = add(tar, "data", 0o644, &[0x0100_0001, 1, 0]);
    let (home, image) = (Home::new(), Image::of([tar, Tar::new().program("replaced", "y")]));
    Store::of(&image).write(&home.path("layout"));
    let expected = json!([
        {"path": "/mapped", "setuid": true, "setgid": false, "capabilities": ["cap_chown"]},
        {"path": "/ping", "setuid": false, "setgid": false,
         "capabilities": ["cap_net_bind_service", "cap_net_raw", "cap_bpf"]},
    ]);
    // The second run reads the cache.
    for _ in 0..2 {
        assert_eq!(home.weigh(&["oci:layout"]).parcel()["privileged"], expected);
    }
}
