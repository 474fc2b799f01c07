//! What a fence consists of, seen from its first pair of workers.

use super::differences::Differences;
use super::stack::Prepared;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::Hidden;
use crate::fence::backend::idle::Idle;
use crate::fence::backend::launch::{Launch, Launcher};
use crate::fence::backend::os;
use crate::fence::backend::place::Place;
use crate::fence::client::{Fault, Side, Sides, WorkerPair};
use crate::fence::wire::{Fact, Observation, Quota, Refusal, cpu_ranges};
use crate::fence::worker::observe_the_host;
use crate::record::{FenceShape, Field, Gap, Protocol};

/// Decisions are made on the typed fields. The words in `shape` are only for the record.
pub struct Inspection {
    pub shape: FenceShape,
    /// From the other side, which is the host or the baseline.
    pub differences: Differences,
    from_the_host: Differences,
    #[cfg_attr(target_os = "macos", allow(dead_code, reason = "no fence there hides anything"))]
    pub hidden: Hidden,
    /// The work is a user's command, and not only probes.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux's mechanisms ask"))]
    pub has_command: bool,
    /// The fence holds the work to no other CPUs than the host's.
    pub has_hosts_cpus: bool,
    /// A quota that holds the work back inside, and not on the host.
    pub throttle: Option<Quota>,
    /// A quota that holds the baseline back, and not the fence.
    pub baselines_throttle: Option<Quota>,
    /// The CPUs that a command has inside, where those are not the host's.
    pub cpus: Option<Vec<usize>>,
}

#[cfg_attr(target_os = "macos", allow(dead_code, reason = "--explain looks for few facts there"))]
impl Inspection {
    /// The fence has this of its own. What only the baseline has differs too, and is none of the fence's cost.
    pub fn adds(&self, fact: &Fact) -> bool {
        self.differences.has(fact) && self.from_the_host.has(fact)
    }

    pub fn added_value(&self, fact: &Fact) -> Option<&str> {
        self.differences.value_inside(fact).filter(|_| self.adds(fact))
    }
}

pub(super) fn inspect(
    context: &Context,
    pair: &mut WorkerPair,
    parts: &[Prepared],
    baselines_parts: &[Prepared],
    launches: Sides<&Launch>,
) -> Result<Inspection, Fault> {
    let launch = launches.fenced;
    let has_baseline = *pair.place(Side::Host) != Place::Host;
    let mut shape = FenceShape::default();
    // Before anything else touches the workers' memory.
    if has_baseline {
        shape.gaps.push(Gap::absent(Field::IdleMemoryBytes, "it is not weighed beside a baseline, which shares pages"));
    } else {
        weigh_idle_memory(context, pair, parts, launch.launcher, &mut shape);
    }

    let seen = Sides::make(Side::Host, |side| pair.observe(side))?;
    let host = if has_baseline { observe_the_host() } else { seen.host.clone() };
    for side in Side::BOTH {
        let from_the_host = Differences { host: host.facts.clone(), inside: seen.get(side).facts.clone() };
        check_fitness(context, launches.get(side), &from_the_host, seen.get(side))?;
    }
    let differences = Differences::between_fences(seen.host.facts.clone(), seen.fenced.facts.clone(), &host.facts);
    let worker = pair.worker(Side::Fenced);
    shape.proof.clone_from(&worker.ready.proof);
    shape.differences = differences.for_the_record();

    let cpus = compare_cpus(context, pair, launches, &seen, &mut shape);
    if context.job.command.is_some() && differences.host.get(&Fact::Kernel) != differences.inside.get(&Fact::Kernel) {
        let reason = "CPU time and peak memory are counted by another kernel, so the two sides' do not compare";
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
    let [baselines_hidden, hidden] = [baselines_parts, parts].map(disclosed);
    let baselines_quota = baselines_hidden.quota.or(seen.host.quota);
    check_quota(baselines_hidden.quota_asked_for, baselines_quota)?;
    let quota = hidden.quota.or(seen.fenced.quota);
    check_quota(hidden.quota_asked_for, quota)?;
    let baselines_throttle = throttle(context, baselines_quota, quota).filter(|_| baselines_quota != host.quota);
    let throttle = throttle(context, quota, baselines_quota);
    if throttle.or(baselines_throttle).is_some() {
        let reason = match context.options.protocol {
            Protocol::Paired => "a CPU quota is in force, so the times are of sustained work, stalls included",
            _ => "a CPU quota is in force, and this protocol's medians may hide its stalls",
        };
        shape.gaps.push(Gap::note(Field::Results, reason));
    }
    let from_the_host = Differences { host: host.facts, inside: seen.fenced.facts };
    if launch.launcher.is_unknown() && from_the_host.for_the_record().is_empty() && shape.proof.is_empty() {
        let reason = "nothing differs inside: this wrapper isolates nothing that isoprof can see";
        shape.gaps.push(Gap::note(Field::Differences, reason));
    }

    for part in parts {
        part.fence.describe(context, &mut shape);
    }
    if let Some(runtime) = &mut shape.runtime {
        runtime.seccomp_filter = from_the_host.value_inside(&Fact::SeccompFilters).is_some_and(|count| count != "0");
    }
    let has_hosts_cpus = shape.shares_host_cpu == Some(true) || launch.launcher.has_own_kernel();
    let has_command = context.job.command.is_some();
    Ok(Inspection {
        shape,
        differences,
        from_the_host,
        hidden,
        has_command,
        has_hosts_cpus,
        throttle,
        baselines_throttle,
        cpus,
    })
}

fn disclosed(parts: &[Prepared]) -> Hidden {
    let mut hidden = Hidden::default();
    for part in parts {
        part.fence.disclose(&mut hidden);
    }
    hidden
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
    pair: &WorkerPair,
    launches: Sides<&Launch>,
    seen: &Sides<Observation>,
    shape: &mut FenceShape,
) -> Option<Vec<usize>> {
    let same_boot = seen.fenced.boot.is_some() && seen.fenced.boot == seen.host.boot;
    let on_either_side = |is_so: fn(Launcher) -> bool| is_so(launches.host.launcher) || is_so(launches.fenced.launcher);
    let same_machine = same_boot || !on_either_side(Launcher::is_unknown);
    let run_is_pinned = context.cpu.is_some();
    if run_is_pinned && on_either_side(Launcher::has_own_kernel) {
        shape.shares_host_cpu = Some(false);
        let reason =
            "a kernel of its own spreads the work over all CPUs, as it does in use, while other workers have one";
        shape.gaps.push(Gap::note(Field::SharesHostCpu, reason));
        return None;
    }
    let missed_the_pin = run_is_pinned && !Side::BOTH.into_iter().all(|side| pair.worker(side).ready.pinned);
    if !same_machine || missed_the_pin {
        shape.shares_host_cpu = Some(false);
        let reason = "the two workers do not share a CPU, so the gap is not the fence's alone";
        shape.gaps.push(Gap::note(Field::SharesHostCpu, reason));
        return None;
    }
    let sets_compare = !run_is_pinned && !on_either_side(Launcher::has_own_kernel);
    if sets_compare
        && let (Some(host), Some(inside)) = (&seen.host.cpus, &seen.fenced.cpus)
        && host != inside
    {
        shape.shares_host_cpu = Some(false);
        let place = pair.place(Side::Host);
        let reason = format!("the command has CPUs {} inside, and {} {place}", cpu_ranges(inside), cpu_ranges(host));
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
