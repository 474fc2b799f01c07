//! Both halves in one record.

use crate::fence::hosting::choice::without_paths;
use crate::record::{FenceRun, Field, Gap, Record, Status};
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
    for served in service::serve_each(options, watch)? {
        let mut service = served.service;
        if let Some(refusal) = served.refusal {
            let gap = if refusal.status == Status::Unavailable { Gap::absent } else { Gap::failed };
            service.gaps.push(gap(Field::All, refusal.in_words()));
        }
        record.services.push(service);
    }
    record.partial = watch.stop_requested();
    Ok(record)
}

pub(crate) fn for_probes(options: &fence::Options) -> fence::Options {
    fence::Options { command: Vec::new(), ..without_paths(options) }
}
