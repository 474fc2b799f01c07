//! What a parcel's service uses, and the slim image of that. None of it is timed, and it follows all that is.

mod caveats;
mod proof;
mod visit;

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::options::Options;
use super::subject;
use crate::Watch;
use crate::fence::Refusal;
use crate::fence::hosting::choice::{Choice, Choices, THINNEST};
use crate::fence::hosting::site::Site;
use crate::fence::hosting::workload::Workload;
use crate::record::{Field, Gap, GapKind, Parcel, Service, SlimImage, Status};
use crate::sys::wait::GaveUp;
use crate::weigh::{self, Draft, Observation, ServedFiles, SlimOrder};
use proof::Likeness;
use visit::{Visit, visit};

/// A traced service may take this many times as long to start, and at least the time that follows.
const TRACED_SLOWDOWN: f64 = 50.0;
const SHORTEST_TRACED_START: Duration = Duration::from_secs(30);
/// The same for the slim image, against the traced start.
const SLIM_SLOWDOWN: u32 = 4;
const SHORTEST_SLIM_START: Duration = Duration::from_secs(10);

/// One parcel, whose service has been timed.
pub struct Survey<'a> {
    pub options: &'a Options,
    pub choices: &'a Choices,
    pub site: &'a Site<'a>,
    pub workload: &'a Workload,
    pub files: &'a ServedFiles<'a>,
    pub service: &'a Service,
    /// Where the slim image goes, if one is wanted.
    pub draft: Option<&'a Draft>,
    /// An earlier part of the run has failed.
    pub follows_a_failure: bool,
    pub watch: &'a dyn Watch,
}

/// The traced run.
struct Observed<'a> {
    fence: &'a Choice,
    visit: Visit,
    observation: Observation,
}

/// Why a run with no fence that can be traced has no figure.
pub fn lack_of_a_fence() -> String {
    format!("a runtime starts the service out of a tracer's reach; add --fence {}", THINNEST.name())
}

impl Survey<'_> {
    /// Fills in `parcel.used`, or says why not. That is a failure only if an image was asked for.
    pub fn fill_in(&self, parcel: &mut Parcel) {
        let outcome = self.observe(parcel).and_then(|observed| match self.draft {
            Some(draft) => self.slim(&observed, draft, parcel),
            None => Ok(()),
        });
        let Err(reason) = outcome.map_err(|error| self.in_words(error)) else { return };
        parcel.gaps.push(match self.draft {
            Some(_) => Gap::failed(Field::Used, format!("no slim image was written: {reason}")),
            None => Gap::absent(Field::Used, reason),
        });
    }

    fn in_words(&self, error: anyhow::Error) -> String {
        if self.watch.stop_requested() { GaveUp::Interrupted.to_string() } else { Refusal::from(error).in_words() }
    }

    fn observe(&self, parcel: &mut Parcel) -> Result<Observed<'_>> {
        ensure!(!self.watch.stop_requested(), GaveUp::Interrupted);
        let (fence, usual_start) = self.fence()?;
        self.watch.progress("observing what the service uses", 1.0);
        let limit = usual_start.mul_f64(TRACED_SLOWDOWN).max(SHORTEST_TRACED_START);
        let venue = self.site.venue(fence, self.workload, None)?;
        let (visit, touches) = venue.trace(|venue| visit(venue, self.options, self.workload, limit, self.watch))?;
        let mounts = self.workload.parcel().into_iter().flat_map(|root| &root.mounts);
        let observation = Observation { touches, mount_points: mounts.map(|mount| mount.to.clone()).collect() };
        self.files.note_use(&observation, parcel, self.watch)?;
        Ok(Observed { fence, visit, observation })
    }

    /// One in which the service has run already, so that it meets no weaker fence than the user chose. With it comes
    /// the time of a start there.
    fn fence(&self) -> Result<(&Choice, Duration)> {
        ensure!(self.choices.fences.iter().any(Choice::can_be_traced), lack_of_a_fence());
        let mut measured = self.choices.fences.iter().zip(&self.service.results);
        let found = measured.find(|(choice, result)| choice.can_be_traced() && result.status == Status::Measured);
        let (choice, result) = found.context("the service failed before it could be observed")?;
        let start = result.first_response_ms.map_or(0.0, |time| time.0);
        Ok((choice, Duration::from_secs_f64(start / 1000.0)))
    }

    fn slim(&self, observed: &Observed, draft: &Draft, parcel: &mut Parcel) -> Result<()> {
        let Self { options, site, watch, .. } = *self;
        let keep = &options.parcels.keep;
        let (dir, scratch) = (&draft.layout(), &site.run_dir().served());
        let remaining =
            self.files.write_slim(&SlimOrder { observation: &observed.observation, keep, dir, scratch }, watch)?;

        let name = format!("oci:{}", dir.display());
        let uncached = weigh::Options { cache: false, ..weigh::Options::new([&name]) };
        let (weighed, unpacked) = weigh::unpack(&name, &uncached, &site.slim_root_dir(), watch)?;
        let mut workload = subject::of_a_root(unpacked, options)?;
        site.settle(&mut workload)?;
        watch.progress("proving the slim image", 1.0);
        let likeness = self.prove(observed, &workload).context("it failed its proof")?;

        let has_failed = self.follows_a_failure
            || !self.service.failures().is_empty()
            || parcel.gaps.iter().any(|gap| gap.kind == GapKind::Failed);
        ensure!(!(has_failed && draft.would_replace_an_image()?), "the run has failed, so the earlier one stays");
        let caveats = [remaining.caveats(&weighed), caveats::of_the_run(options, likeness)].concat();
        let is_proven = likeness.statuses > 0;
        let ((digest, download_bytes), installed_bytes) =
            weighed.digest.zip(weighed.download_bytes).zip(weighed.installed_bytes).context("it cannot be weighed")?;
        let slim = SlimImage {
            path: draft.destination().display().to_string(),
            digest,
            download_bytes,
            installed_bytes,
            packages: weighed.packages.map(|packages| packages.count),
            kept: keep.iter().map(|path| path.trim().to_owned()).collect(),
            same_bodies: is_proven && likeness.bodies == likeness.statuses,
            compared_statuses: Some(likeness.statuses),
            compared_bodies: Some(likeness.bodies),
        };
        ensure!(!watch.stop_requested(), GaveUp::Interrupted);
        draft.publish().with_context(|| slim.path.clone())?;

        parcel.gaps.extend(caveats);
        if let Some(used) = &mut parcel.used {
            used.proven = is_proven;
            used.slim = Some(slim);
        }
        Ok(())
    }

    fn prove(&self, observed: &Observed, slim: &Workload) -> Result<Likeness> {
        let limit = (observed.visit.start * SLIM_SLOWDOWN).max(SHORTEST_SLIM_START);
        let serve = |workload| {
            let venue = self.site.venue(observed.fence, workload, None)?;
            visit(&venue, self.options, workload, limit, self.watch)
        };
        let load = self.options.dialogue(slim.port).load;
        proof::compare(&observed.visit, &serve(slim)?, &load, || serve(self.workload))
    }
}
