//! The source of `fixtures/sample-image`.

use serde_json::json;
use tar::EntryType;

use crate::rig::*;
use crate::support::project_file;

const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";
const BASE: [(&str, &[&str]); 4] = [
    ("libc", &[LOADER, "/lib/libc.so.6"]),
    ("shell", &["/bin/sh"]),
    ("tools", &["/bin/cat", "/bin/ls", "/bin/dir", "/bin/su"]),
    ("timezones", &["/usr/share/zoneinfo/all"]),
];
const APP: [(&str, &[&str]); 2] = [("greeting", &["/usr/bin/greeting"]), ("hello", &["/usr/sbin/hello"])];

pub fn layers() -> [Tar; 3] {
    let program = |padding| Elf { padding, ..Elf::program(LOADER, &["libc.so.6"]) }.bytes();
    let library = |padding| Elf { padding, ..Elf::library(&[]) }.bytes();
    let base = Tar::new().symlink("bin", "usr/bin").symlink("lib", "usr/lib");
    let base = base.program("lib64/ld-linux-x86-64.so.2", library(500)).file("usr/lib/libc.so.6", library(4000));
    let base = base.program("usr/bin/sh", program(1000)).program("usr/bin/cat", program(400));
    let base = base.program("usr/bin/ls", program(1200)).hard_link("usr/bin/dir", "usr/bin/ls");
    let base = base.entry(EntryType::Regular, "usr/bin/su", "", 0o4755, &program(600));
    let base = base.noise("usr/share/zoneinfo/all", 6000).dpkg(&BASE);

    let app = Tar::new().program("usr/bin/greeting", "#!/bin/sh\necho 'Hello, world'\n");
    let app = app.program("usr/sbin/hello", "#!/bin/sh\nexec greeting\n").noise("var/cache/apt/hello.deb", 1500);
    [base, app.dpkg(&[&BASE[..], &APP].concat()), Tar::new().sized("var/cache/.wh.apt", 0)]
}

pub fn image() -> Image {
    let mut image = Image::of(layers()).with("Entrypoint", json!(["hello"]));
    let steps = ["ADD sample-base.tar /", "RUN apt-get install hello", "RUN rm -r /var/cache/apt"];
    image.config["history"] = steps.iter().map(|step| json!({"created_by": step})).collect();
    image
}

/// With `ISOPROF_WRITE_SAMPLE` set, this writes the fixture first.
#[test]
fn the_fixture_is_what_this_file_makes() {
    let directory = project_file("fixtures/sample-image");
    if std::env::var_os("ISOPROF_WRITE_SAMPLE").is_some() {
        std::fs::remove_dir_all(directory.join("blobs")).unwrap();
        Store::of(&image()).write(&directory);
    }
    // The configuration has the digest of each layer's tar stream, which does not depend on the compressor.
    let config = directory.join(blob_path(&digest(image().config.to_string().as_bytes())));
    assert!(config.exists(), "the source changed; run ISOPROF_WRITE_SAMPLE=1 cargo test --test weigh sample");

    let run = Home::new().weigh(&[&format!("oci:{}", directory.display())]);
    assert_eq!(tree_figures(run.parcel()), tree_figures(weigh_image(&image(), &[]).parcel()));
    assert_eq!(json!([run.parcel()["needed"]["packages"], run.parcel()["packages"]["count"]]), json!([4, 6]));
}
