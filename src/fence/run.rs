//! Outside: one run, from its options to its record.

use std::time::Instant;

use super::backend::context::Context;
use super::backend::{command_input, survivors};
use super::explain::explain;
use super::measure::selection::{Selection, shaping_options};
use super::measure::stack::Stack;
use super::measure::trial::Trial;
use super::measure::{sequential, turns};
use super::options::{Error, Options};
use super::resources::Resources;
use crate::Watch;
use crate::record::{FenceRun, Field, Gap, Offer, Percent, Protocol, Record};
use crate::sampling::clock::SystemClock;
use crate::sampling::schedule::Schedule;
use crate::sys::{affinity, host};

/// Measures the chosen fences. A fence or probe that fails is a result in the record, not an error.
pub fn measure(options: &Options, watch: &dyn Watch) -> Result<Record, Error> {
    let began = Instant::now();
    let selection = Selection::new(options)?;
    // A published protocol is never shortened, so it has no schedule.
    let is_paired = options.protocol == Protocol::Paired;
    let schedule = is_paired.then(|| Schedule::new(&SystemClock, turns::limits(options, &selection)));
    let cpu = if selection.job.needs_pinning { affinity::current_cpu() } else { None };
    let mut record = Record::begin(host::describe_for_timing(cpu));
    announce_command(options, &selection, watch);

    let resources = Resources::acquire().map_err(Error::setup)?;
    let deadline = schedule.and_then(Schedule::deadline);
    let context = Context { deadline, ..resources.context(options, &selection.job, watch, cpu) };
    if let Err(error) = make_ready_for_command(&context) {
        resources.release(watch).map_err(Error::setup)?;
        return Err(Error::setup(error));
    }
    let mut run = time_fences(&context, &selection, schedule);
    if let Err(error) = resources.release(watch) {
        run.gaps.push(Gap::failed(Field::All, format!("{error:#}; run isoprof clean")));
    }

    run.elapsed_ms = began.elapsed().into();
    record.fence = Some(run);
    record.partial = watch.stop_requested();
    Ok(record)
}

fn announce_command(options: &Options, selection: &Selection, watch: &dyn Watch) {
    let Some(program) = options.command.first() else { return };
    let reference = if selection.baseline.is_some() { "in the baseline" } else { "on the host" };
    let input = if options.input.is_some() { "" } else { ", with no input" };
    watch.notice(&format!("{} will run many times, {reference} and in each fence{input}", program.display()));
}

fn make_ready_for_command(context: &Context) -> anyhow::Result<()> {
    if context.job.command.is_some() {
        survivors::note_command(context.run_dir)?;
    }
    command_input::copy_if_needed(context)
}

/// Checks the options as a run would, and starts nothing.
pub(crate) fn check(options: &Options) -> Result<(), Error> {
    Selection::new(options).map(drop)
}

fn time_fences(context: &Context, selection: &Selection, schedule: Option<Schedule>) -> FenceRun {
    let options = context.options;
    let mut run = FenceRun {
        protocol: options.protocol,
        margin_pct: Percent(options.margin_pct),
        pinned_cpu: context.cpu,
        command: options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        prepare: options.prepare.as_ref().map(|script| script.to_string_lossy().into_owned()),
        input: options.input.as_ref().map(|path| path.to_string_lossy().into_owned()),
        baseline: selection.baseline.as_ref().map(|stack| stack.name.clone()),
        pairs: options.pairs,
        ..FenceRun::default()
    };
    run.gaps.extend(caveat_on_pinning(context));
    run.gaps.extend(caveats_on_options(options, &selection.stacks));

    let mut trials: Vec<_> = selection.stacks.iter().map(|stack| Trial::new(stack, &selection.probes)).collect();
    match schedule {
        Some(schedule) if options.explain => time_and_explain(context, selection, schedule, &mut trials, &mut run),
        Some(schedule) => turns::run(context, schedule, &mut trials),
        None => {
            if options.time.is_some() {
                let reason = "--time was not applied: a published protocol is never shortened";
                run.gaps.push(Gap::note(Field::ElapsedMs, reason));
            }
            sequential::run(context, &mut trials);
        }
    }
    for trial in &trials {
        trial.report(context, &mut run);
    }
    run
}

fn time_and_explain(
    context: &Context,
    selection: &Selection,
    schedule: Schedule,
    trials: &mut [Trial],
    run: &mut FenceRun,
) {
    turns::run(context, schedule.share(2), trials);
    run.explanations = explain(context, trials, selection.baseline.as_ref(), schedule);
    let reason = if run.explanations.is_empty() && context.options.time.is_some() {
        turns::run(context, schedule, trials);
        "no fence was surely slower halfway through, so none was taken apart, and the fences had all of the time"
    } else if run.explanations.is_empty() {
        "no fence was surely slower, so none was taken apart"
    } else if selection.baseline.is_some() {
        "each layer was timed alone against the host, and not against the baseline"
    } else {
        return;
    };
    run.gaps.push(Gap::note(Field::Explanations, reason));
}

fn caveat_on_pinning(context: &Context) -> Option<Gap> {
    match (context.cpu, context.job.uses_many_cpus) {
        (None, true) => Some(Gap::absent(Field::PinnedCpu, "a command keeps all of its caller's CPUs")),
        (None, false) => Some(Gap::absent(Field::PinnedCpu, "this system cannot pin a process to a CPU")),
        (Some(_), true) => Some(Gap::note(Field::Command, "the command had one CPU, since it was timed beside probes")),
        (Some(_), false) => None,
    }
}

/// Notes each option that is easily taken for a runtime's own, when bubblewrap or a wrapper is measured without it.
fn caveats_on_options(options: &Options, stacks: &[Stack]) -> Vec<Gap> {
    let mut caveats = Vec::new();
    for shaping in shaping_options(options).into_iter().rev() {
        let Some(option) = shaping.like_a_runtimes else { continue };
        let is_missed =
            |stack: &Stack| stack.has_launcher() && !stack.has_container_runtime() && !stack.holds(shaping.fence);
        if stacks.iter().any(is_missed) {
            let fence = shaping.fence.name();
            let reason =
                format!("{option} shapes the {fence} fence and container runtimes, but not bubblewrap or a wrapper");
            caveats.push(Gap::note(Field::Results, reason));
        }
    }
    caveats
}

/// Describes this machine, and finds which fences it offers by raising each one once.
pub(crate) fn survey(watch: &dyn Watch) -> Result<Record, Error> {
    let options = Options { fences: vec!["all".to_owned()], ..Options::default() };
    let selection = Selection::new(&options)?;
    let cpu = affinity::current_cpu();
    let mut record = Record::begin(host::describe_for_timing(cpu));

    let resources = Resources::acquire().map_err(Error::setup)?;
    let context = resources.context(&options, &selection.job, watch, cpu);
    let stacks: Vec<_> = selection.stacks.iter().filter(|stack| !stack.is_control()).collect();
    for (index, stack) in stacks.iter().enumerate() {
        if watch.stop_requested() {
            break;
        }
        watch.progress(&stack.name, index as f64 / stacks.len() as f64);
        record.offers.push(offer(&context, stack));
    }
    resources.release(watch).map_err(Error::setup)?;

    record.partial = watch.stop_requested();
    Ok(record)
}

fn offer(context: &Context, stack: &Stack) -> Offer {
    let fence = stack.name.clone();
    match Trial::new(stack, &[]).raise_once(context) {
        Ok(()) => Offer { fence, available: true, reason: None, remedy: None },
        Err(refusal) => Offer { fence, available: false, reason: Some(refusal.reason), remedy: refusal.remedy },
    }
}
