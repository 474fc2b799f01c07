//! What a fence consists of, seen from its first pair.

use std::collections::BTreeSet;

use crate::fence::backend::cpu_set;
use crate::fence::backend::fence::{Context, Fence, Launch, Launcher};
use crate::fence::backend::os;
use crate::fence::client::connection::Fault;
use crate::fence::client::pair::{Side, WorkerPair};
use crate::fence::wire::message::{Observation, Quota};
use crate::fence::wire::refusal::Refusal;
use crate::record::{Difference, FenceShape, Gap, Protocol};

pub struct Inspection {
    pub shape: FenceShape,
    /// A quota that holds one busy worker back inside, and not on the host.
    pub throttle: Option<Quota>,
    /// The CPUs that a command has inside, where those are not the host's.
    pub cpus: Option<Vec<usize>>,
}

/// The processes of a pair that is waiting for work.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Idle {
    pub host: u32,
    pub launcher: u32,
    /// The fenced worker's id, as it knows it.
    pub worker: u32,
    /// See [`Fence::process_mark`].
    pub marks: Vec<String>,
}

impl Idle {
    /// What was weighed would be a client, such as ssh or `docker exec`, and not the fence.
    #[cfg(not(target_os = "macos"))]
    pub const OUT_OF_SIGHT: &str = "the worker does not descend from the wrapper, so the fence's processes are unknown";
}

impl Inspection {
    pub fn differs(&self, fact: &str) -> bool {
        self.shape.differences.iter().any(|difference| difference.what == fact)
    }

    /// The value of a fact inside, where that is not the host's.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn inside(&self, fact: &str) -> Option<&str> {
        self.shape.differences.iter().find(|difference| difference.what == fact)?.inside.as_deref()
    }
}

pub fn inspect(
    context: &Context,
    pair: &mut WorkerPair,
    fences: &[Box<dyn Fence>],
    launch: &Launch,
) -> Result<Inspection, Fault> {
    let mut shape = FenceShape::default();
    // Before anything else touches the workers' memory.
    if launch.launcher == Launcher::None {
        shape.gaps.push(Gap::absent("idle_memory_bytes", "it keeps no process, and kernel memory is not counted"));
    } else {
        let marks = fences.iter().filter_map(|fence| fence.process_mark()).collect();
        let [host, launcher] = Side::BOTH.map(|side| pair.worker(side).link.pid());
        os::weigh_idle_processes(
            &Idle { host, launcher, worker: pair.worker(Side::Fenced).ready.pid, marks },
            &mut shape,
        );
    }
    let (host, inside) = (pair.observe(Side::Host)?, pair.observe(Side::Fenced)?);
    if context.times_a_command() && launch.launcher == Launcher::Wrapper && gains_root(&host, &inside) {
        let remedy = "have the wrapper keep your user, as `docker exec --user` does, or run isoprof as root";
        return Err(Refusal::unavailable("the wrapper would run the command as root, which you are not", remedy).into());
    }
    if let Some(cpus) = launch.cpus.as_ref().filter(|_| launch.cpus != inside.cpus) {
        let reason = format!("isoprof's own workers may not use CPUs {}", cpu_set::ranges(cpus));
        return Err(Refusal::unavailable(reason, "run isoprof where it has all of the CPUs").into());
    }
    let worker = pair.worker(Side::Fenced);
    shape.proof.clone_from(&worker.ready.proof);
    shape.differences = differences(&host, &inside);
    let same_kernel = launch.launcher != Launcher::Wrapper || (inside.boot.is_some() && inside.boot == host.boot);
    let shares_cpu =
        same_kernel && (worker.ready.pinned || context.cpu.is_none() || launch.launcher == Launcher::Sandbox);
    // A sandbox numbers its CPUs for itself.
    let comparable = same_kernel && context.cpu.is_none() && launch.launcher != Launcher::Sandbox;
    let cpus = inside.cpus.clone().filter(|_| comparable && host.cpus.is_some() && host.cpus != inside.cpus);
    shape.shares_host_cpu = Some(shares_cpu && cpus.is_none());
    let mut note = |field, reason: &str| shape.gaps.push(Gap::note(field, reason));
    if !shares_cpu {
        note("shares_host_cpu", "the worker does not share the host's CPU, so the gap is not the fence's alone");
    }
    if let Some((host, inside)) = host.cpus.as_ref().zip(cpus.as_ref()) {
        let [host, inside] = [host, inside].map(|cpus| cpu_set::ranges(cpus));
        note("shares_host_cpu", &format!("the command has CPUs {inside} inside, and {host} on the host"));
    }
    if context.times_a_command() && host.facts.get("kernel") != inside.facts.get("kernel") {
        note("usage", "CPU time and peak memory are counted by another kernel, so they do not compare with the host's");
    }
    if worker.ready.relocated {
        note("results", "the scratch directory was out of reach, so the worker made one on its own file system");
    }
    if !worker.link.banner.is_empty() {
        note("*", &format!("before the worker started, its launcher printed: {}", worker.link.banner));
    }
    // A probe keeps one CPU busy, and a command may use them all.
    let binds = |quota: &Quota| quota.percent() < 100.0 || context.times_a_command();
    let throttle = inside.quota.filter(|quota| binds(quota) && inside.quota != host.quota);
    match (throttle, context.options.protocol) {
        (None, _) => {}
        (_, Protocol::Paired) => {
            note("results", "a CPU quota is in force, so the times are of sustained work, stalls included")
        }
        _ => note("results", "a CPU quota is in force, and this protocol's medians may hide its stalls"),
    }
    if launch.launcher == Launcher::Wrapper && shape.differences.is_empty() && shape.proof.is_empty() {
        shape.gaps.push(Gap::note(
            "differences",
            "nothing differs inside: this wrapper isolates nothing that isoprof can see",
        ));
    }
    fences.iter().for_each(|fence| fence.describe(context, &mut shape));
    Ok(Inspection { shape, throttle, cpus })
}

/// Root in a user namespace of its own has no more privilege than whoever made it.
fn gains_root(host: &Observation, inside: &Observation) -> bool {
    let is_root = |side: &Observation| side.facts.get("user").is_some_and(|user| user == "0");
    is_root(inside) && !is_root(host) && host.facts.get("user namespace") == inside.facts.get("user namespace")
}

fn differences(host: &Observation, inside: &Observation) -> Vec<Difference> {
    let names: BTreeSet<_> = host.facts.keys().chain(inside.facts.keys()).collect();
    // A limit that is not found inside may only be out of sight.
    let is_limit = |name: &str| ["cpu quota", "memory limit", "allowed cpus"].contains(&name);
    // Where /sys is hidden, the mitigations are unseen, not changed. Capability mode hides more than those.
    let unseen = |name: &str| {
        name.starts_with("mitigation ") && !inside.facts.keys().any(|name| name.starts_with("mitigation "))
            || (is_limit(name) || inside.facts.contains_key("capability mode")) && !inside.facts.contains_key(name)
    };
    let differing = names.into_iter().filter(|name| host.facts.get(*name) != inside.facts.get(*name) && !unseen(name));
    differing
        .map(|name| Difference {
            what: name.clone(),
            host: host.facts.get(name).cloned(),
            inside: inside.facts.get(name).cloned(),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_that_is_out_of_sight_inside_is_no_difference() {
        let limited =
            Observation { facts: [("memory limit".into(), "4096 bytes".into())].into(), ..Observation::default() };
        assert_eq!(differences(&limited, &Observation::default()), []);
        assert_eq!(differences(&Observation::default(), &limited).len(), 1);
    }

    #[test]
    fn only_real_root_is_more_than_a_plain_caller() {
        let seen = |user: &str, namespace: &str| Observation {
            facts: [("user", user), ("user namespace", namespace)].map(|(k, v)| (k.to_owned(), v.to_owned())).into(),
            ..Observation::default()
        };
        assert!(gains_root(&seen("1000", "first"), &seen("0", "first")));
        assert!(!gains_root(&seen("1000", "first"), &seen("0", "its own")));
        assert!(!gains_root(&seen("0", "first"), &seen("0", "first")));
    }
}
