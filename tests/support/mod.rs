//! What every test binary needs: the program, the project's files, and skips that CI can forbid.

// Each test binary uses its own part of this module.
#![allow(dead_code)]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The program under test. Cross-built tests are told where it went.
pub fn binary() -> PathBuf {
    std::env::var_os("ISOPROF_TEST_BINARY").map_or_else(|| env!("CARGO_BIN_EXE_isoprof").into(), PathBuf::from)
}

/// A file of the project, such as `fixtures/sample`.
pub fn project_file(path: &str) -> PathBuf {
    std::env::var_os("ISOPROF_TEST_PROJECT").map_or_else(|| env!("CARGO_MANIFEST_DIR").into(), PathBuf::from).join(path)
}

/// The program, with `home` in place of the user's cache, logins, mirrors, proxies and Docker socket.
pub fn isoprof(home: &Path) -> Command {
    isolated(&binary(), home)
}

/// Any program, in the surroundings that [`isoprof`] gives.
pub fn isolated(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", home);
    command.env("XDG_RUNTIME_DIR", home).env("DOCKER_HOST", format!("unix://{}/no-docker.sock", home.display()));
    command.env("CONTAINERS_REGISTRIES_CONF", "/dev/null");
    command
}

/// The JSON that a run wrote to standard output.
pub fn json(output: &Output) -> serde_json::Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("not JSON ({error}): {output:?}"))
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// Returns `present`. A test that is told `false` skips, unless `ISOPROF_REQUIRE` demands `what`.
pub fn need(what: &str, present: bool) -> bool {
    if !present {
        assert!(!is_required(what), "{what} is required but missing");
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // The harness would hide what `eprintln!` says in a test that passes.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: this machine lacks {what}");
    }
    present
}

/// `ISOPROF_REQUIRE` lists names. `all` stands for every name, and `-NAME` exempts one.
fn is_required(what: &str) -> bool {
    let list = std::env::var("ISOPROF_REQUIRE").unwrap_or_default();
    let names: Vec<&str> = list.split(',').collect();
    let is_exempt = names.contains(&format!("-{what}").as_str());
    names.contains(&what) || (names.contains(&"all") && !is_exempt)
}

/// [`need`], for programs on `PATH`.
pub fn need_programs(programs: &[&str]) -> bool {
    programs.iter().all(|program| need(program, which::which(program).is_ok()))
}

/// A `--time` that is `seconds` on real hardware, and enough under an emulator.
pub fn time(seconds: u32) -> String {
    format!("--time={}s", seconds * slowdown())
}

pub fn slowdown() -> u32 {
    std::env::var("ISOPROF_TEST_SLOWDOWN").map_or(1, |factor| factor.parse().unwrap())
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

/// Other people's files with known results, read in place.
pub fn corpus() -> Option<PathBuf> {
    let corpus = std::env::var_os("ISOPROF_CORPUS").map(PathBuf::from);
    need("corpus", corpus.is_some());
    corpus
}
