//! What a fence costs: the same work, timed on the host and inside.
//!
//! Workers are the calling program run again, so its `main` must begin with [`serve_if_worker`].
//!
//! ```no_run
#![doc = include_str!("../../examples/fence.rs")]
//! ```

pub(crate) mod backend;
mod client;
mod explain;
pub(crate) mod measure;
pub(crate) mod options;
mod probe;
mod wire;
mod worker;

use std::time::Instant;

use anyhow::Context as _;

pub(crate) use leftovers::clean;
pub use options::{Error, JailOptions, Options};
#[cfg(fuzzing)]
pub use os::fuzz_seccomp;
pub use worker::serve_if_worker;

use crate::record::{FenceRun, Gap, Offer, Percent, Protocol};
use crate::sampling::schedule::Schedule;
use crate::sys::host;
use crate::sys::scratch::RunDir;
use crate::{Record, Watch};
use backend::fence::Context;
use backend::{leftovers, os};
use measure::selection::Selection;
use measure::sequential;
use measure::trial::Trial;

/// Measures the chosen fences. A fence or probe that fails is a result in the record, not an error.
pub fn measure(options: &Options, watch: &dyn Watch) -> Result<Record, Error> {
    let began = Instant::now();
    let selection = Selection::new(options)?;
    // Pinned, a command would have one CPU for all of its threads.
    let cpu = os::current_cpu().filter(|_| selection.probes != [probe::COMMAND]);
    let mut record = Record::begin(host::describe_for_timing(cpu));
    if let Some(program) = options.command.first() {
        let program = program.display();
        watch.notice(&format!("{program} will run many times, on the host and in each fence, with no input"));
    }
    let schedule = (options.protocol == Protocol::Paired).then(|| Schedule::new(options, &selection, began));
    let deadline = schedule.and_then(Schedule::deadline);
    let (mut run, leftovers) =
        with_context(options, watch, cpu, deadline, |context| run(context, &selection, schedule))?;
    run.gaps.extend(leftovers.err().map(|error| Gap::failed("*", format!("{error:#}; run isoprof clean"))));
    run.elapsed_ms = began.elapsed().into();
    record.fence = Some(run);
    record.partial = watch.stop_requested();
    Ok(record)
}

/// Checks the options as [`measure`] would, and starts nothing.
pub(crate) fn check(options: &Options) -> Result<(), Error> {
    Selection::new(options).map(drop)
}

/// A published protocol has no schedule.
fn run(context: &Context, selection: &Selection, schedule: Option<Schedule>) -> FenceRun {
    let options = context.options;
    let mut run = FenceRun {
        protocol: options.protocol,
        margin_pct: Percent(options.margin_pct),
        pinned_cpu: context.cpu,
        command: options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        ..FenceRun::default()
    };
    run.gaps.extend(match (context.cpu, context.times_a_command()) {
        (None, true) => Some(Gap::absent("pinned_cpu", "a command keeps all of its caller's CPUs")),
        (None, false) => Some(Gap::absent("pinned_cpu", "this system cannot pin a process to a CPU")),
        (Some(_), true) => Some(Gap::note("command", "the command had one CPU, since it was timed beside probes")),
        (Some(_), false) => None,
    });
    // Either is easily taken for the runtime's own option.
    let shaping = [
        ("--cpu-quota", "cgroup", options.cpu_quota_pct.is_some()),
        ("--seccomp-profile", "seccomp", options.seccomp_profile.is_some()),
    ];
    for (option, fence, given) in shaping {
        if given && selection.stacks.iter().any(|stack| stack.has_launcher() && !stack.holds(fence)) {
            let reason = format!("{option} shapes the {fence} fence, and no runtime or wrapper was given it");
            run.gaps.push(Gap::note("results", reason));
        }
    }
    let mut trials: Vec<_> = selection.stacks.iter().map(|stack| Trial::new(stack, &selection.probes)).collect();
    if let Some(schedule) = schedule {
        if options.explain {
            schedule.share(2).run(context, &mut trials);
            run.explanations = explain::explain(context, &trials, schedule);
            if run.explanations.is_empty() {
                run.gaps.push(Gap::note("explanations", "no fence was surely slower, so none was taken apart"));
            }
        } else {
            schedule.run(context, &mut trials);
        }
    } else {
        if options.time.is_some() {
            run.gaps.push(Gap::note("elapsed_ms", "--time was not applied: a published protocol is never shortened"));
        }
        sequential::run(context, &mut trials);
    }
    for trial in trials {
        trial.report(context, &mut run);
    }
    run
}

/// Describes this machine, and finds which fences it offers by raising each one once.
pub(crate) fn survey(watch: &dyn Watch) -> Result<Record, Error> {
    let options = Options { fences: vec!["all".to_owned()], ..Options::default() };
    let selection = Selection::new(&options)?;
    let cpu = os::current_cpu();
    let mut record = Record::begin(host::describe_for_timing(cpu));
    let (offers, leftovers) = with_context(&options, watch, cpu, None, |context| {
        let stacks = selection.stacks.iter().filter(|stack| !stack.is_control()).enumerate();
        let offers = stacks.take_while(|_| !watch.stop_requested()).map(|(index, stack)| {
            watch.progress(&stack.name, index as f64 / selection.stacks.len() as f64);
            let refusal = Trial::new(stack, &[]).raise_once(context).err();
            let (reason, remedy) = refusal.map(|refusal| (refusal.reason, refusal.remedy)).unzip();
            Offer { fence: stack.name.clone(), available: reason.is_none(), reason, remedy: remedy.flatten() }
        });
        offers.collect()
    })?;
    leftovers.map_err(Error::setup)?;
    record.offers = offers;
    record.partial = watch.stop_requested();
    Ok(record)
}

/// Runs `work` with scratch space, then removes all that it made. The second value tells how that went.
fn with_context<T>(
    options: &Options,
    watch: &dyn Watch,
    cpu: Option<usize>,
    deadline: Option<Instant>,
    work: impl FnOnce(&Context) -> T,
) -> Result<(T, anyhow::Result<()>), Error> {
    if !worker::program_can_serve() {
        return Err(Error::Setup("main must call isoprof::fence::serve_if_worker before it measures".to_owned()));
    }
    let program = std::env::current_exe().context("cannot find this program's own file").map_err(Error::setup)?;
    let run_dir = RunDir::create().map_err(Error::setup)?;
    let outcome =
        work(&Context { options, watch, run_dir: &run_dir, program: &program, cpu, deadline, taking_apart: None });
    Ok((outcome, leftovers::remove(run_dir).map(drop)))
}
