//! What a fence consists of, seen from its first pair.

use std::collections::BTreeSet;

use super::kind::{Context, Fence, Launch, Launcher};
use super::link::Fault;
use super::message::{Observation, Quota};
use super::os;
use super::pair::{Pair, Side};
use crate::record::{Difference, FenceShape, Gap};

pub(super) struct Inspection {
    pub shape: FenceShape,
    /// A quota that holds one busy worker back inside, and not on the host.
    pub throttle: Option<Quota>,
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

pub(super) fn inspect(
    context: &Context,
    pair: &mut Pair,
    fences: &[Box<dyn Fence>],
    launch: &Launch,
) -> Result<Inspection, Fault> {
    let mut shape = FenceShape::default();
    // Before anything else touches the workers' memory.
    if launch.launcher == Launcher::None {
        shape.gaps.push(Gap::absent("idle_memory_bytes", "it keeps no process, and kernel memory is not counted"));
    } else {
        let marks: Vec<_> = fences.iter().filter_map(|fence| fence.process_mark()).collect();
        let [host, launcher] = Side::BOTH.map(|side| pair.worker(side).link.pid());
        os::weigh_idle_processes(host, launcher, &marks, &mut shape);
    }
    let (host, inside) = (pair.observe(Side::Host)?, pair.observe(Side::Fenced)?);
    let worker = pair.worker(Side::Fenced);
    shape.proof.clone_from(&worker.ready.proof);
    shape.differences = differences(&host, &inside);
    let shares_cpu = match launch.launcher {
        Launcher::None | Launcher::Runtime => worker.ready.pinned,
        Launcher::Sandbox => context.cpu.is_some(),
        Launcher::Wrapper => worker.ready.pinned && inside.boot.is_some() && inside.boot == host.boot,
    };
    shape.shares_host_cpu = Some(shares_cpu);
    let mut note = |field, reason: &str| shape.gaps.push(Gap::note(field, reason));
    if !shares_cpu && context.cpu.is_some() {
        note("shares_host_cpu", "the worker does not share the host's CPU, so the gap is not the fence's alone");
    }
    if worker.ready.relocated {
        note("results", "the scratch directory was out of reach, so io and open used the worker's own file system");
    }
    if !worker.link.banner.is_empty() {
        note("*", &format!("before the worker started, its launcher printed: {}", worker.link.banner));
    }
    let throttle = inside.quota.filter(|quota| quota.percent() < 100.0 && inside.quota != host.quota);
    if throttle.is_some() {
        note("results", "a CPU quota is in force, so the times are of sustained work, stalls included");
    }
    if launch.launcher == Launcher::Wrapper && shape.differences.is_empty() && shape.proof.is_empty() {
        shape.gaps.push(Gap::note(
            "differences",
            "nothing differs inside: this wrapper isolates nothing that isoprof can see",
        ));
    }
    fences.iter().for_each(|fence| fence.describe(context, &mut shape));
    Ok(Inspection { shape, throttle })
}

fn differences(host: &Observation, inside: &Observation) -> Vec<Difference> {
    let names: BTreeSet<_> = host.facts.keys().chain(inside.facts.keys()).collect();
    // Where /sys is hidden, the mitigations are unseen, not changed. Capability mode hides more than those.
    let unseen = |name: &str| {
        name.starts_with("mitigation ") && !inside.facts.keys().any(|name| name.starts_with("mitigation "))
            || inside.facts.contains_key("capability mode") && !inside.facts.contains_key(name)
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
