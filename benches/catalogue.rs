//! Times `isoprof weigh pkg:NAME` on a made-up catalogue of FreeBSD's size, and on one ten times as large,
//! beside a loop that only decompresses and hashes the same file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use serde_json::{Value, json};

const FREEBSD_PACKAGES: usize = 37_000;
const RUNS: usize = 5;

fn main() -> Result<()> {
    println!("| Packages | Catalogue | Resolved | isoprof | Peak memory | Decompress and hash |");
    println!("| ---: | ---: | ---: | ---: | ---: | ---: |");
    // The smaller comes first, since the kernel keeps one peak for all children.
    for packages in [FREEBSD_PACKAGES, 10 * FREEBSD_PACKAGES] {
        let repository = tempfile::tempdir()?;
        let archive = repository.path().join("data.pkg");
        let bytes = write_catalogue(&archive, packages)?;
        let (resolved, isoprof) = median(|| weigh(repository.path(), packages - 1))?;
        let peak_unit = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
        let peak = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() / peak_unit;
        let ((), bare) = median(|| decompress_and_hash(&archive))?;
        let megabytes = bytes / 1_000_000;
        let (isoprof, bare) = (isoprof.as_secs_f64(), bare.as_secs_f64());
        println!("| {packages} | {megabytes} MB | {resolved} | {isoprof:.2} s | {peak} MiB | {bare:.2} s |");
    }
    Ok(())
}

fn median<T>(work: impl Fn() -> Result<T>) -> Result<(T, Duration)> {
    let mut runs = Vec::new();
    for _ in 0..RUNS {
        let began = Instant::now();
        let result = work()?;
        runs.push((result, began.elapsed()));
    }
    runs.sort_by_key(|(_, time)| *time);
    Ok(runs.swap_remove(RUNS / 2))
}

/// Returns the number of packages resolved.
fn weigh(repository: &Path, package: usize) -> Result<Value> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_isoprof"));
    command.args(["weigh", &format!("pkg:port{package}"), "--format", "json", "--pkg-repo"]).arg(repository);
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut record: Value = serde_json::from_slice(&output.stdout)?;
    Ok(record["parcels"][0]["packages"]["count"].take())
}

fn decompress_and_hash(archive: &Path) -> Result<()> {
    let mut stream = zstd::Decoder::new(File::open(archive)?)?;
    let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = stream.read(&mut buffer)?;
        if count == 0 {
            break;
        }
        hash.update(&buffer[..count]);
    }
    std::hint::black_box(hash.finish());
    Ok(())
}

/// Returns its size before compression. It goes by way of a file, since a child's peak memory starts at ours.
fn write_catalogue(archive: &Path, packages: usize) -> Result<u64> {
    let plain = tempfile::NamedTempFile::new()?;
    let mut data = io::BufWriter::new(plain.as_file());
    let mut random = fastrand::Rng::with_seed(1);
    data.write_all(br#"{"groups":[],"expired_packages":[],"packages":["#)?;
    for index in 0..packages {
        if index > 0 {
            data.write_all(b",")?;
        }
        serde_json::to_writer(&mut data, &record(index, &mut random))?;
    }
    data.write_all(b"]}")?;
    data.flush()?;
    let mut tar = tar::Builder::new(zstd::Encoder::new(File::create(archive)?, 3)?);
    tar.append_path_with_name(plain.path(), "data")?;
    tar.into_inner()?.finish()?;
    Ok(plain.as_file().metadata()?.len())
}

/// About as long as a real record, with the same fields.
fn record(index: usize, random: &mut fastrand::Rng) -> Value {
    let earlier: Vec<_> = (0..index.min(6)).map(|_| random.usize(..index.min(2000))).collect();
    let dependency =
        |other| (format!("port{other}"), json!({ "origin": format!("devel/port{other}"), "version": "1.2_3" }));
    let libraries = earlier.iter().map(|other| format!("libport{other}.so.1")).chain(["libc.so.7".into()]);
    let mut digits = |count| (0..count).map(|_| random.digit(16)).collect::<String>();
    let path = format!("All/Hashed/port{index}-1.{index}~{}.pkg", digits(10));
    json!({
        "name": format!("port{index}"), "origin": format!("devel/port{index}"), "version": format!("1.{index}"),
        "comment": "One of many ports that are all much alike", "maintainer": "ports@example.org",
        "www": format!("https://example.org/port{index}"), "abi": "FreeBSD:15:amd64", "arch": "freebsd:15:x86:64",
        "prefix": "/usr/local", "sum": digits(64), "flatsize": 400_000 + index, "pkgsize": 100_000 + index,
        "path": path, "repopath": path, "licenselogic": "single", "licenses": ["BSD2CLAUSE"], "categories": ["devel"],
        "desc": (0..6).map(|_| format!("A line of its description, which mentions {}.\n", digits(24))).collect::<String>(),
        "deps": earlier.iter().map(dependency).collect::<Value>(),
        "shlibs_required": libraries.collect::<Value>(), "shlibs_provided": [format!("libport{index}.so.1")],
        "options": { "DOCS": "on", "EXAMPLES": "off", "NLS": "on" },
        "annotations": {
            "FreeBSD_version": "1500068", "build_timestamp": "2026-01-01T00:00:00+0000", "built_by": "poudriere",
            "port_git_hash": digits(40), "ports_top_git_hash": digits(40), "repo_type": "binary",
        },
    })
}
