//! One run, from its options to its record.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::explain::Explainer;
use super::load::kind::Load;
use super::options::Options;
use super::placement::Placement;
use super::protocol::plan::Protocol;
use super::trial::{Baseline, Trial};
use super::used::{self, Survey};
use super::{crowd, subject};
use crate::fence::hosting::choice::{Choice, Choices};
use crate::fence::hosting::instance::MEMORY_CAVEAT;
use crate::fence::hosting::site::Site;
use crate::fence::hosting::workload::Workload;
use crate::fence::{Error, Refusal};
use crate::record::{Field, Gap, Parcel, Percent, Record, Service, ServiceResult, Status};
use crate::sampling::clock::SystemClock;
use crate::sampling::schedule::{Limits, Schedule};
use crate::sys::host;
use crate::{Watch, weigh};

const DEFAULT_TIME: Duration = Duration::from_secs(60);
/// Without `--time`, a long list of fences gets this for each.
const TIME_PER_FENCE: Duration = Duration::from_secs(10);
/// How long a pair is loaded, unless that would give too few pairs or too many.
const USUAL_SAMPLE: Duration = Duration::from_millis(500);
const SHORTEST_SAMPLE: Duration = Duration::from_millis(50);
const FEWEST_PAIRS_WANTED: u32 = 16;
const MOST_PAIRS_WANTED: u32 = 60;

/// Serves each parcel, or the command, in the chosen fences. One that fails is a result in the record, not an error.
pub fn measure(options: &Options, watch: &dyn Watch) -> Result<Record, Error> {
    check(options)?;
    let mut record = Record::begin(host::describe_for_timing(None));
    for Served { weighed, mut service, refusal } in serve_each(options, false, watch)? {
        service.gaps.extend(refusal.map(|refusal| Gap::failed(Field::All, refusal.in_words())));
        record.parcels.extend(weighed);
        record.services.push(service);
    }
    record.partial = watch.stop_requested();
    Ok(record)
}

/// Checks the options as a run would, and starts nothing.
pub(crate) fn check(options: &Options) -> Result<(), Error> {
    options.check().map_err(Error::Usage)?;
    let choices = Choices::new(&options.fences, options.origin()).map_err(Error::Usage)?;
    if options.slim.is_some() && !choices.fences.iter().any(Choice::can_be_traced) {
        return Err(Error::Usage(format!("--slim: {}", used::lack_of_a_fence())));
    }
    Ok(())
}

pub(crate) struct Served {
    pub weighed: Option<Parcel>,
    pub service: Service,
    /// Why it was not served in any fence.
    pub refusal: Option<Refusal>,
}

/// After a failure in an earlier part of the run, no slim image is replaced.
pub(crate) fn serve_each(options: &Options, follows_a_failure: bool, watch: &dyn Watch) -> Result<Vec<Served>, Error> {
    let choices = Choices::new(&options.fences, options.origin()).map_err(Error::Usage)?;
    let mut names: Vec<_> = options.parcels.parcels.iter().map(|name| Some(name.as_str())).collect();
    if names.is_empty() {
        names.push(None);
    }
    let wanted = names.into_iter().take_while(|_| !watch.stop_requested());
    Ok(wanted.map(|name| serve(name, options, &choices, follows_a_failure, watch)).collect())
}

fn serve(
    name: Option<&str>,
    options: &Options,
    choices: &Choices,
    follows_a_failure: bool,
    watch: &dyn Watch,
) -> Served {
    let parcel = name.map(weigh::without_secrets);
    let mut service = Service { parcel, baseline: choices.baseline.name.clone(), ..Service::default() };
    let mut weighed = None;
    let outcome = Site::open(&options.fences, options.origin(), watch).and_then(|site| {
        let session = Session { options, choices, site: &site, follows_a_failure, watch };
        let outcome = match name {
            Some(name) => session.serve_a_parcel(name, &mut service, &mut weighed),
            None => session.time(&mut subject::of_the_host(options), &mut service),
        };
        if let Err(error) = site.close() {
            service.gaps.push(Gap::failed(Field::All, format!("{error:#}; run isoprof clean")));
        }
        outcome
    });
    Served { weighed, service, refusal: outcome.err().map(Refusal::from) }
}

/// One service's time at its site.
struct Session<'a> {
    options: &'a Options,
    choices: &'a Choices,
    site: &'a Site<'a>,
    follows_a_failure: bool,
    watch: &'a dyn Watch,
}

impl Session<'_> {
    fn serve_a_parcel(&self, name: &str, service: &mut Service, weighed: &mut Option<Parcel>) -> Result<()> {
        let Self { options, choices, site, follows_a_failure, watch } = *self;
        let draft = options.slim_of(name).map(|dir| options.destination(dir)?.begin(site.run_dir())).transpose()?;
        subject::with_a_parcel(name, options, site, watch, weighed, |mut workload, files, parcel| {
            if draft.is_some() {
                files.check_keep(&options.parcels.keep, watch).context("no slim image was written")?;
            }
            self.time(&mut workload, service)?;
            let (workload, draft) = (&workload, draft.as_ref());
            Survey { options, choices, site, workload, files, service, draft, follows_a_failure, watch }
                .fill_in(parcel);
            Ok(())
        })
    }

    fn time(&self, workload: &mut Workload, service: &mut Service) -> Result<()> {
        let Self { options, choices, site, watch, .. } = *self;
        site.settle(workload)?;
        Run { options, choices, site, workload, watch }.measure(service)
    }
}

/// One service that is ready to be started.
struct Run<'a> {
    options: &'a Options,
    choices: &'a Choices,
    site: &'a Site<'a>,
    workload: &'a Workload,
    watch: &'a dyn Watch,
}

impl Run<'_> {
    fn measure(&self, service: &mut Service) -> Result<()> {
        let Self { options, choices, site, workload, watch } = *self;
        let placement = Placement::of_this_thread()?;
        service.command = workload.argv.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let prepare = |choice| site.venue(choice, workload, Some(placement.generator()));
        let reference = prepare(&choices.baseline).map_err(|error| error.context("the baseline cannot be raised"))?;
        let others: Vec<_> = choices.fences[1..].iter().map(|choice| prepare(choice).map_err(Refusal::from)).collect();

        let began = Instant::now();
        let available = 1 + others.iter().flatten().count() as u32;
        let limits = self.limits(available);
        let protocol = self.protocol(&placement, limits.time.map(|time| time / available));
        self.describe(&protocol, service);
        let baseline = Baseline::new(&choices.baseline.name, &reference);
        let venues =
            [Ok(&reference)].into_iter().chain(others.iter().map(|venue| venue.as_ref().map_err(Refusal::clone)));
        let trial = |(venue, choice): (_, &Choice)| Trial::new(&protocol, &baseline, venue, choice.shape());
        let mut trials: Vec<_> = venues.zip(&choices.fences).map(trial).collect();

        let margin_pct = options.fences.margin_pct;
        let schedule = Schedule::new(&SystemClock, limits);
        schedule.share(if options.fences.explain { 2 } else { 1 }).run(watch, &mut trials);
        if options.fences.explain {
            let explainer = Explainer { site, workload, protocol: &protocol, baseline: &choices.baseline, margin_pct };
            service.explanations = explainer.explain(&trials, schedule);
            if service.explanations.is_empty() {
                let reason = "no fence had a surely higher latency, so none was taken apart";
                service.gaps.push(Gap::note(Field::Explanations, reason));
            }
        }
        for trial in trials {
            let mut result = trial.result(margin_pct);
            self.add_crowd(&trial, &protocol, &mut result);
            service.results.push(result);
            service.fences.push(trial.shape);
        }
        service.elapsed_ms = Some(began.elapsed().into());
        Ok(())
    }

    fn limits(&self, fences: u32) -> Limits {
        let options = &self.options.fences;
        let usual = DEFAULT_TIME.max(TIME_PER_FENCE * fences) * if options.explain { 2 } else { 1 };
        let time = options.time.or(options.pairs.is_none().then_some(usual));
        Limits { time, samples: options.pairs, shared_time: usual, precise_within_pct: None }
    }

    fn protocol<'a>(&'a self, placement: &'a Placement, time_per_fence: Option<Duration>) -> Protocol<'a> {
        let options = self.options;
        let fitted = |time: Duration| USUAL_SAMPLE.clamp(time / MOST_PAIRS_WANTED, time / FEWEST_PAIRS_WANTED);
        Protocol {
            dialogue: options.dialogue(self.workload.port),
            generates: options.generates(),
            client: options.load_command.as_deref(),
            connections: options.connections,
            rate: options.rate,
            time: time_per_fence.map_or(USUAL_SAMPLE, fitted).max(SHORTEST_SAMPLE),
            quota_period: options.fences.cpu_quota_pct.map(|_| crate::fence::QUOTA_PERIOD),
            placement,
            watch: self.watch,
        }
    }

    fn describe(&self, protocol: &Protocol, service: &mut Service) {
        if protocol.generates {
            service.load = Some(protocol.dialogue.load.to_string());
            service.keepalive = Some(protocol.dialogue.keepalive && protocol.dialogue.load != Load::Connect);
            service.connections = Some(protocol.connections);
        }
        service.load_command.clone_from(&self.options.load_command);
        service.service_cpus = protocol.placement.service().to_vec();
        service.generator_cpu = Some(protocol.placement.generator());
        service.margin_pct = Some(Percent(self.options.fences.margin_pct));
        service.gaps.extend(MEMORY_CAVEAT.map(|caveat| Gap::note(Field::MemoryBytes, caveat)));
    }

    fn add_crowd(&self, trial: &Trial, protocol: &Protocol, result: &mut ServiceResult) {
        let (Some(count), Some(venue), Status::Measured) = (self.options.instances, trial.venue, result.status) else {
            return;
        };
        match crowd::measure(venue, &protocol.dialogue, count, self.watch) {
            Ok(crowd) => result.instances = Some(crowd),
            Err(error) => result.gaps.push(Gap::failed(Field::Instances, Refusal::from(error).in_words())),
        }
    }
}
