//! What a fence consists of, seen from its first pair of workers.

use super::differences::Differences;
use super::stack::Prepared;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::Hidden;
use crate::fence::backend::idle::Idle;
use crate::fence::backend::launch::{Launch, Launcher};
use crate::fence::backend::os;
use crate::fence::client::{Fault, Side, Sides, WorkerPair};
use crate::fence::wire::{Fact, Observation, Quota, Refusal, cpu_ranges};
use crate::record::{FenceShape, Field, Gap, Protocol};

/// Decisions are made on the typed fields. The words in `shape` are only for the record.
pub struct Inspection {
    pub shape: FenceShape,
    pub differences: Differences,
    #[cfg_attr(target_os = "macos", allow(dead_code, reason = "no fence there hides anything"))]
    pub hidden: Hidden,
    /// The work is a user's command, and not only probes.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux's mechanisms ask"))]
    pub has_command: bool,
    /// The fence holds the work to no other CPUs than the host's.
    pub has_hosts_cpus: bool,
    /// A quota that holds the work back inside, and not on the host.
    pub throttle: Option<Quota>,
    /// The CPUs that a command has inside, where those are not the host's.
    pub cpus: Option<Vec<usize>>,
}

pub(super) fn inspect(
    context: &Context,
    pair: &mut WorkerPair,
    parts: &[Prepared],
    launch: &Launch,
) -> Result<Inspection, Fault> {
    let mut shape = FenceShape::default();
    // Before anything else touches the workers' memory.
    weigh_idle_memory(context, pair, parts, launch.launcher, &mut shape);

    let seen = Sides::make(Side::Host, |side| pair.observe(side))?;
    let differences = Differences { host: seen.host.facts.clone(), inside: seen.fenced.facts.clone() };
    check_fitness(context, launch, &differences, &seen.fenced)?;
    let worker = pair.worker(Side::Fenced);
    shape.proof.clone_from(&worker.ready.proof);
    shape.differences = differences.for_the_record();

    let cpus = compare_cpus(context, launch.launcher, worker.ready.pinned, &seen, &mut shape);
    if context.job.command.is_some() && differences.host.get(&Fact::Kernel) != differences.inside.get(&Fact::Kernel) {
        let reason = "CPU time and peak memory are counted by another kernel, so they do not compare with the host's";
        shape.gaps.push(Gap::note(Field::Usage, reason));
    }
    if worker.ready.relocated {
        let reason = "the scratch directory was out of reach, so the worker made one on its own file system";
        shape.gaps.push(Gap::note(Field::Results, reason));
    }
    let banner = &worker.connection.banner;
    if !banner.is_empty() {
        shape.gaps.push(Gap::note(Field::All, format!("before the worker started, its launcher printed: {banner}")));
    }
    let mut hidden = Hidden::default();
    for part in parts {
        part.fence.disclose(&mut hidden);
    }
    let quota = hidden.quota.or(seen.fenced.quota);
    check_quota(hidden.quota_asked_for, quota)?;
    let throttle = throttle(context, quota, seen.host.quota);
    if throttle.is_some() {
        let reason = match context.options.protocol {
            Protocol::Paired => "a CPU quota is in force, so the times are of sustained work, stalls included",
            _ => "a CPU quota is in force, and this protocol's medians may hide its stalls",
        };
        shape.gaps.push(Gap::note(Field::Results, reason));
    }
    if launch.launcher.is_unknown() && shape.differences.is_empty() && shape.proof.is_empty() {
        let reason = "nothing differs inside: this wrapper isolates nothing that isoprof can see";
        shape.gaps.push(Gap::note(Field::Differences, reason));
    }

    for part in parts {
        part.fence.describe(context, &mut shape);
    }
    if let Some(runtime) = &mut shape.runtime {
        runtime.seccomp_filter = differences.value_inside(&Fact::SeccompFilters).is_some_and(|count| count != "0");
    }
    let has_hosts_cpus = shape.shares_host_cpu == Some(true) || launch.launcher.has_own_kernel();
    let has_command = context.job.command.is_some();
    Ok(Inspection { shape, differences, hidden, has_command, has_hosts_cpus, throttle, cpus })
}

/// A runtime that can make no cgroup may pass over a quota in silence.
fn check_quota(asked_for: Option<Quota>, found: Option<Quota>) -> Result<(), Refusal> {
    let Some(asked_for) = asked_for else { return Ok(()) };
    if found.is_some_and(|found| found.percent() <= asked_for.percent()) {
        return Ok(());
    }
    let remedy = "a runtime needs a cgroup with the cpu controller: root has one, and so has a login session under \
                  systemd 252 or later with cgroup v2";
    Err(Refusal::unavailable("the runtime did not apply the CPU quota", remedy))
}

fn weigh_idle_memory(
    context: &Context,
    pair: &WorkerPair,
    parts: &[Prepared],
    launcher: Launcher,
    shape: &mut FenceShape,
) {
    if !launcher.keeps_processes() {
        shape.gaps.push(Gap::absent(Field::IdleMemoryBytes, "it keeps no process, and kernel memory is not counted"));
        return;
    }
    let fenced = pair.worker(Side::Fenced);
    let idle = Idle {
        host: pair.worker(Side::Host).connection.pid(),
        launcher: fenced.connection.pid(),
        worker: fenced.ready.pid,
        marks: parts.iter().filter_map(|part| part.fence.process_mark()).collect(),
    };
    os::weigh_idle_processes(&idle, context.watch, shape);
}

/// Refuses a fence in which the work would be unsafe, or not what was asked for.
fn check_fitness(
    context: &Context,
    launch: &Launch,
    differences: &Differences,
    inside: &Observation,
) -> Result<(), Refusal> {
    if context.job.command.is_some() && launch.launcher.is_unknown() && differences.gains_root() {
        let remedy = "have the wrapper keep your user, as `docker exec --user` does, or run isoprof as root";
        return Err(Refusal::unavailable("the wrapper would run the command as root, which you are not", remedy));
    }
    if let Some(wanted) = &launch.cpus
        && inside.cpus.as_ref() != Some(wanted)
    {
        let reason = format!("isoprof's own workers may not use CPUs {}", cpu_ranges(wanted));
        return Err(Refusal::unavailable(reason, "run isoprof where it has all of the CPUs"));
    }
    Ok(())
}

/// Records whether both sides have the same CPUs. Returns those inside, where they are known to be another set.
fn compare_cpus(
    context: &Context,
    launcher: Launcher,
    worker_is_pinned: bool,
    seen: &Sides<Observation>,
    shape: &mut FenceShape,
) -> Option<Vec<usize>> {
    let same_boot = seen.fenced.boot.is_some() && seen.fenced.boot == seen.host.boot;
    let same_machine = same_boot || !launcher.is_unknown();
    let run_is_pinned = context.cpu.is_some();
    if run_is_pinned && launcher.has_own_kernel() {
        shape.shares_host_cpu = Some(false);
        let reason = "its kernel spreads the work over all CPUs, as it does in use, while the host's worker has one";
        shape.gaps.push(Gap::note(Field::SharesHostCpu, reason));
        return None;
    }
    let missed_the_pin = run_is_pinned && !worker_is_pinned;
    if !same_machine || missed_the_pin {
        shape.shares_host_cpu = Some(false);
        let reason = "the worker does not share the host's CPU, so the gap is not the fence's alone";
        shape.gaps.push(Gap::note(Field::SharesHostCpu, reason));
        return None;
    }
    let sets_compare = !run_is_pinned && !launcher.has_own_kernel();
    if sets_compare
        && let (Some(host), Some(inside)) = (&seen.host.cpus, &seen.fenced.cpus)
        && host != inside
    {
        shape.shares_host_cpu = Some(false);
        let reason =
            format!("the command has CPUs {} inside, and {} on the host", cpu_ranges(inside), cpu_ranges(host));
        shape.gaps.push(Gap::note(Field::SharesHostCpu, reason));
        return Some(inside.clone());
    }
    shape.shares_host_cpu = Some(true);
    None
}

fn throttle(context: &Context, inside: Option<Quota>, on_the_host: Option<Quota>) -> Option<Quota> {
    let quota = inside?;
    let binds = quota.percent() < 100.0 || context.job.uses_many_cpus;
    let is_the_hosts_too = on_the_host == Some(quota);
    (binds && !is_the_hosts_too).then_some(quota)
}
