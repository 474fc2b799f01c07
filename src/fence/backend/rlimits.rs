//! Inside: the limits of a process, which runtimes change and to which many programs size their work.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::fence::wire::{Fact, Facts};

const LIMITS: [(Fact, Resource); 5] = [
    (Fact::OpenFilesLimit, Resource::RLIMIT_NOFILE),
    (Fact::ProcessLimit, Resource::RLIMIT_NPROC),
    (Fact::StackLimit, Resource::RLIMIT_STACK),
    (Fact::AddressSpaceLimit, ADDRESS_SPACE),
    (Fact::LockedMemoryLimit, Resource::RLIMIT_MEMLOCK),
];
const ADDRESS_SPACE: Resource = cfg_select! {
    target_os = "freebsd" => { Resource::RLIMIT_VMEM }
    _ => { Resource::RLIMIT_AS }
};

pub fn observe(facts: &mut Facts) {
    let text = |limit| if limit == RLIM_INFINITY { "unlimited".to_owned() } else { format!("{limit}") };
    for (fact, resource) in LIMITS {
        let Ok((soft, hard)) = getrlimit(resource) else { continue };
        let ceiling = if soft == hard { String::new() } else { format!(", may rise to {}", text(hard)) };
        facts.set(fact, text(soft) + &ceiling);
    }
}
