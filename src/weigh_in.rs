//! Both halves in one record.

use crate::fence::hosting::choice::without_paths;
use crate::record::{FenceRun, Field, Gap, Parcel, Record, Status};
use crate::{Watch, fence, service, weigh};

/// Weighs the parcels and then measures the fences, since weighing would disturb the timing.
///
/// The program must call [`fence::serve_if_worker`] first. Whatever fails is in [`Record::failures`].
pub fn measure(parcels: &weigh::Options, fences: &fence::Options, watch: &dyn Watch) -> Record {
    let mut record = weigh::measure(parcels, watch);
    if !watch.stop_requested() {
        match fence::measure(fences, watch) {
            Ok(fenced) => {
                record.host = fenced.host;
                record.fence = fenced.fence;
            }
            Err(error) => {
                let gaps = vec![Gap::failed(Field::All, error.to_string())];
                record.fence = Some(FenceRun { gaps, ..FenceRun::default() });
            }
        }
    }
    record.partial = watch.stop_requested();
    record
}

/// As [`measure`], and then serves each parcel. The network paths and the command apply to the services alone.
///
/// A parcel that this machine cannot run, such as one of another system, has a gap and is no failure.
pub fn measure_and_serve(options: &service::Options, watch: &dyn Watch) -> Result<Record, fence::Error> {
    service::check(options)?;
    if options.parcels.parcels.iter().any(|name| name.trim() == "-") {
        return Err(fence::Error::Usage("--serve reads each parcel twice, so none can be standard input".to_owned()));
    }
    let mut record = measure(&options.parcels, &for_probes(&options.fences), watch);
    let has_failed = !record.failures().is_empty();
    let all_served = service::serve_each(options, has_failed, watch)?;
    for ((served, name), parcel) in all_served.into_iter().zip(&options.parcels.parcels).zip(&mut record.parcels) {
        let mut service = served.service;
        if let Some(weighed_again) = served.weighed {
            take_use(weighed_again, parcel);
        }
        if let Some(refusal) = served.refusal {
            let may_be_passed_over = refusal.status == Status::Unavailable && options.slim_of(name).is_none();
            let gap = if may_be_passed_over { Gap::absent } else { Gap::failed };
            service.gaps.push(gap(Field::All, refusal.in_words()));
        }
        record.services.push(service);
    }
    record.partial = watch.stop_requested();
    Ok(record)
}

/// Moves what was observed of a parcel to its entry in the record.
fn take_use(served: Parcel, parcel: &mut Parcel) {
    if served.digest != parcel.digest {
        parcel.gaps.push(Gap::note(Field::Used, "the parcel changed between being weighed and being served"));
    } else if let Some(packages) = &mut parcel.packages {
        packages.items.iter_mut().zip(served.package_items()).for_each(|(package, seen)| package.used = seen.used);
    }
    parcel.used = served.used;
    let concerns_use = |gap: &Gap| gap.concerns(Field::Used) || gap.concerns(Field::UsedPackages);
    parcel.gaps.extend(served.gaps.into_iter().filter(concerns_use));
}

pub(crate) fn for_probes(options: &fence::Options) -> fence::Options {
    fence::Options { command: Vec::new(), ..without_paths(options) }
}
