//! Linux's fences, each checked by what a worker or a command finds inside it.

mod dockerd;
mod kernel;
mod runtimes;
mod seccomp;

use std::process::Command;

use crate::scene::Run;
use crate::support::need;

/// Whether this machine could raise the fence. A test skips if not, unless the fence is required.
fn raised(run: &Run, fence: &str) -> bool {
    let results = run.record["fence"]["results"].as_array().unwrap();
    let refusal = results.iter().find(|result| result["fence"] == fence && result["status"] == "unavailable");
    refusal.inspect(|result| eprintln!("{}", result["reason"]));
    need(fence, refusal.is_none())
}

fn cgroups_named(prefix: &str) -> String {
    let found = Command::new("find").args(["/sys/fs/cgroup", "-type", "d", "-name", &format!("{prefix}*")]).output();
    // No test makes its directory there, so one that has it belongs to somebody's real run.
    let is_live = |line: &&str| {
        let name = line.rsplit('/').next().and_then(|name| name.get(.."isoprof-abcdefghij".len()));
        name.is_some_and(|name| std::env::temp_dir().join(name).exists())
    };
    String::from_utf8(found.unwrap().stdout).unwrap().lines().filter(|line| !is_live(line)).collect()
}
