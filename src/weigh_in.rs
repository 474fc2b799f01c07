//! Both halves in one record.

use crate::record::{FenceRun, Field, Gap, Record};
use crate::{Watch, fence, weigh};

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
