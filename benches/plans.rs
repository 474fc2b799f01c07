//! Times `isoprof weigh apt:nginx` on Debian 12's real indexes beside `apt-get install --print-uris` without its binary
//! cache, and both again with ten times the packages. Then it times `apk:` on a made-up index, and on ten times that.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/plans/apt/real_apt.rs"]
mod real_apt;

#[path = "../tests/plans/apt/lists.rs"]
mod lists;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use flate2::write::GzEncoder;
use ring::digest;

use real_apt::RealApt;

const RUNS: usize = 5;
const PACKAGES: &str = "main/binary-amd64/Packages";
const NAMING_FIELDS: [&str; 11] = [
    "Package",
    "Source",
    "Pre-Depends",
    "Depends",
    "Conflicts",
    "Breaks",
    "Recommends",
    "Suggests",
    "Replaces",
    "Enhances",
    "Provides",
];
const ALPINE_PACKAGES: usize = 26_000;

fn main() -> Result<()> {
    // The name of a row picks it, and cargo adds options of its own.
    let picked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |row: &str| picked.is_empty() || picked.iter().any(|name| name == row);
    let top = tempfile::tempdir()?;
    let top = top.path();
    for database in ["root/var/lib/dpkg/status", "root/lib/apk/db/installed"] {
        fs::create_dir_all(top.join(database).parent().context("no directory")?)?;
        fs::write(top.join(database), "")?;
    }
    println!("| Index | Packages | isoprof | Peak memory | apt-get | Peak memory |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: |");
    let suites = lists::rebuild(top).context("this needs apt's lists for Debian 12 on amd64")?;
    if wants("apt") {
        race("Debian 12", top, &suites, RUNS)?;
    }
    if wants("tenfold") {
        let copies = suites.iter().map(|suite| tenfold(top, suite)).collect::<Result<Vec<_>>>()?;
        race("Debian 12, ten times over", top, &copies, 3)?;
    }
    for packages in [ALPINE_PACKAGES, 10 * ALPINE_PACKAGES].into_iter().filter(|_| wants("apk")) {
        write_apk_index(top, packages)?;
        let mut isoprof = isoprof(top);
        isoprof.arg(format!("apk:p{}", packages - 1)).arg("--apk-repo").arg(top);
        println!("| apk, made up | {packages} | {} | | |", median(&mut isoprof, RUNS)?);
    }
    Ok(())
}

fn isoprof(top: &Path) -> Command {
    let mut isoprof = Command::new(env!("CARGO_BIN_EXE_isoprof"));
    isoprof.args(["weigh", "--format=json", "--no-cache", "--platform=linux/amd64"]);
    isoprof.arg(format!("--base=dir:{}/root", top.display()));
    isoprof
}

/// Both read the same uncompressed indexes, and plan into an empty root.
fn race(title: &str, top: &Path, suites: &[String], runs: usize) -> Result<()> {
    let mut packages = 0;
    let mut isoprof = isoprof(top);
    isoprof.arg("apt:nginx");
    for suite in suites {
        isoprof.arg(format!("--apt-repo={} {suite} main", top.display()));
        let index = BufReader::new(File::open(top.join("dists").join(suite).join(PACKAGES))?);
        packages += index.lines().map_while(Result::ok).filter(|line| line.starts_with("Package:")).count();
    }
    let apt = RealApt::new(top, suites);
    let mut apt_get = apt.command();
    apt_get.args(["-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=", "nginx"]);
    println!("| {title} | {packages} | {} | {} |", median(&mut isoprof, runs)?, median(&mut apt_get, runs)?);
    Ok(())
}

/// Two cells of the table: the median time, and the peak memory of that run.
fn median(command: &mut Command, runs: usize) -> Result<String> {
    let mut all = (0..runs).map(|_| run(command)).collect::<Result<Vec<_>>>()?;
    all.sort();
    let (time, mebibytes) = all[runs / 2];
    Ok(format!("{:.2} s | {mebibytes} MiB", time.as_secs_f64()))
}

fn run(command: &mut Command) -> Result<(Duration, libc::c_long)> {
    let began = Instant::now();
    let child = command.stdout(Stdio::null()).spawn()?.id() as libc::pid_t;
    // SAFETY: rusage holds only integers, for which zero is a value.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to locals, and nothing else waits for this child.
    let waited = unsafe { libc::wait4(child, &mut status, 0, &mut usage) };
    ensure!(waited == child && status == 0, "{command:?} failed");
    Ok((began.elapsed(), usage.ru_maxrss >> 10))
}

/// Writes a suite with the original's packages and nine copies of them under other names. Returns its name.
fn tenfold(top: &Path, suite: &str) -> Result<String> {
    let name = format!("{suite}-tenfold");
    let directory = top.join("dists").join(&name);
    fs::create_dir_all(directory.join("main/binary-amd64"))?;
    let mut index = BufWriter::new(File::create(directory.join(PACKAGES))?);
    let (mut hash, mut size) = (digest::Context::new(&digest::SHA256), 0);
    for copy in 0..10 {
        for line in BufReader::new(File::open(top.join("dists").join(suite).join(PACKAGES))?).lines() {
            let line = if copy == 0 { line? } else { renamed(line?, copy) } + "\n";
            hash.update(line.as_bytes());
            size += line.len();
            index.write_all(line.as_bytes())?;
        }
    }
    index.flush()?;
    let listing = format!("SHA256:\n {} {size} {PACKAGES}\n", hex::encode(hash.finish()));
    fs::write(directory.join("Release"), format!("Codename: {name}\nComponents: main\n{listing}"))?;
    Ok(name)
}

fn renamed(line: String, copy: u32) -> String {
    let is_naming = line.split_once(':').is_some_and(|(field, _)| NAMING_FIELDS.contains(&field));
    if !is_naming {
        return line;
    }
    [": ", ", ", "| "].iter().fold(line, |line, before| line.replace(before, &format!("{before}c{copy}-")))
}

/// Its records are about as long as Alpine's. It goes by way of a file, since a child's peak memory starts at ours.
fn write_apk_index(top: &Path, packages: usize) -> Result<()> {
    let mut records = BufWriter::new(File::create(top.join("APKINDEX"))?);
    let mut random = fastrand::Rng::with_seed(1);
    for at in 0..packages {
        let libraries = (0..at.min(4)).map(|_| format!("so:libp{}.so.1 ", random.usize(..at.min(2000))));
        let depends: String = libraries.collect();
        let commit: String = (0..40).map(|_| random.digit(16)).collect();
        let about =
            "T:One of many packages that are all much alike\nU:https://example.org/\nL:MIT\nm:A <a@example.org>";
        writeln!(records, "C:Q1{commit:.27}=\nP:p{at}\nV:1.{at}-r0\nA:x86_64\nS:1000\nI:4000\n{about}\no:p{at}")?;
        writeln!(records, "t:1735153354\nc:{commit}\nD:{depends}\np:so:libp{at}.so.1=1 cmd:p{at}=1.{at}-r0\n")?;
    }
    records.flush()?;
    fs::create_dir_all(top.join("x86_64"))?;
    let archive = File::create(top.join("x86_64/APKINDEX.tar.gz"))?;
    let mut tar = tar::Builder::new(GzEncoder::new(archive, flate2::Compression::default()));
    tar.append_path_with_name(top.join("APKINDEX"), "APKINDEX")?;
    tar.into_inner()?.finish()?;
    Ok(())
}
