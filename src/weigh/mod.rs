//! What a parcel weighs: an image, a root directory, or what pkg, apt or apk would fetch.
//!
//! ```no_run
//! let record = isoprof::weigh::measure(&isoprof::weigh::Options::new(["oci:fixtures/sample-image"]), &());
//! println!("{:?}", record.parcels[0].installed_bytes);
//! ```

mod analyze;
mod base_directory;
mod fs;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzz;
mod image;
mod inputs;
mod install;
mod io;
mod options;
mod parcel_ref;
mod root_directory;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};

use crate::record::{Field, Gap, Parcel, ParcelKind};
use crate::{Record, Watch};
use analyze::sharing;
use fs::summaries::Summaries;
pub use image::platform::{InvalidPlatform, Platform};
use image::source;
pub(crate) use inputs::inputs;
use install::{Manager, Planner};
pub(crate) use install::{apt_repo, pkg_abi};
use io::cache;
use io::http::Http;
pub use options::Options;
use parcel_ref::ParcelRef;

/// Weighs each parcel in turn. One that cannot be read is still in the record, with the reason in its
/// `gaps`, and [`Record::failures`] lists those reasons.
///
/// This blocks, so async code calls it on a thread of its own.
pub fn measure(options: &Options, watch: &dyn Watch) -> Record {
    let mut record = Record::begin(crate::sys::host::describe());
    let watch = ParcelWatch { whole: watch, done: AtomicUsize::new(0), count: options.parcels.len() };
    let http = Http::new(options.timeout, options.ca_files.clone(), &watch);
    let run = Run { options, watch: &watch, http, summaries: Summaries::new(options.cache) };
    let planner = Planner::new(options, &run.http, &watch);
    for name in &options.parcels {
        let mut parcel = Parcel { name: parcel_ref::without_secrets(name), ..Parcel::default() };
        watch.progress(&parcel.name, 0.0);
        if let Err(error) = weigh(name, &run, &planner, &mut parcel) {
            record.partial |= watch.stop_requested();
            let reason = if record.partial { "interrupted".into() } else { format!("{error:#}") };
            parcel.gaps.push(Gap::failed(Field::All, reason));
        }
        record.parcels.push(parcel);
        watch.done.fetch_add(1, Ordering::Relaxed);
    }
    if options.cache {
        cache::tidy();
    }
    report_idle_options(options, &record.parcels, &watch);
    fail_paths_kept_nowhere(&options.keep, &mut record.parcels);
    record.sharing = sharing::among(&record.parcels);
    record
}

/// What the parcels of one run share.
struct Run<'a> {
    options: &'a Options,
    /// Its progress runs from 0 to 1 for each parcel.
    watch: &'a dyn Watch,
    http: Http<'a>,
    summaries: Summaries,
}

fn weigh(name: &str, run: &Run, planner: &Planner, parcel: &mut Parcel) -> Result<()> {
    let parsed = ParcelRef::parse(name)?;
    parcel.kind = match parsed {
        ParcelRef::Image(_) => ParcelKind::Image,
        ParcelRef::Directory(_) => ParcelKind::Dir,
        ParcelRef::Install(Manager::Pkg, _) => ParcelKind::Pkg,
        ParcelRef::Install(Manager::Apt, _) => ParcelKind::Apt,
        ParcelRef::Install(Manager::Apk, _) => ParcelKind::Apk,
    };
    ensure!(!run.watch.stop_requested(), "interrupted");
    match parsed {
        ParcelRef::Image(location) => {
            let outcome = weigh_image(&location, run, parcel);
            let is_in_registry = matches!(location, source::Location::Registry(_));
            if outcome.is_err() && is_in_registry && Path::new(name).is_dir() {
                run.watch.notice(&format!("{name} was taken for an image; dir:{name} weighs the directory"));
            }
            outcome
        }
        ParcelRef::Directory(root) => {
            root_directory::weigh(&root, run.options.wire_only, &run.options.keep, run.watch, parcel)
        }
        ParcelRef::Install(manager, names) => {
            let base = base_directory::databases(&run.options.bases, manager, run.watch)?;
            planner.weigh(manager, &names, base.as_ref(), parcel).map(|_: install::Beneath| ())
        }
    }
}

fn weigh_image(location: &source::Location, run: &Run, parcel: &mut Parcel) -> Result<()> {
    let Run { options, watch, http, summaries } = run;
    let request = source::Request {
        platform: options.platform.as_ref(),
        wire_only: options.wire_only,
        use_cache: options.cache,
        http,
        watch: *watch,
    };
    image::weigh(location, &request, summaries, &options.keep, parcel)
}

/// An option may suit only some parcels of a run. One that suits none is probably a mistake.
fn report_idle_options(options: &Options, parcels: &[Parcel], watch: &dyn Watch) {
    let has_pkg = parcels.iter().any(|parcel| parcel.kind == ParcelKind::Pkg);
    if !has_pkg && (options.live || options.pkg_files) {
        watch.notice("--live and --pkg-files apply only to pkg: parcels, and there is none");
    }
    let lacks = |kind| parcels.iter().all(|parcel| parcel.kind != kind);
    if lacks(ParcelKind::Apt) && !(options.apt_repos.is_empty() && options.apt_keys.is_empty() && options.recommends) {
        watch.notice("--apt-repo, --apt-keys and --no-recommends apply only to apt: parcels, and there is none");
    }
    if lacks(ParcelKind::Apk) && !(options.apk_repos.is_empty() && options.apk_keys.is_empty()) {
        watch.notice("--apk-repo and --apk-keys apply only to apk: parcels, and there is none");
    }
    let only_installs = parcels.iter().all(|parcel| parcel.kind.is_install());
    if !options.keep.is_empty() && (only_installs || options.wire_only) {
        watch.notice("--keep applies only to images and directories whose files are read");
    }
}

/// A path to keep may be in only some parcels of a run. One that is in none fails each parcel that was searched.
fn fail_paths_kept_nowhere(keep: &[String], parcels: &mut [Parcel]) {
    for path in keep {
        let mut all_needed = parcels.iter().filter_map(|parcel| parcel.needed.as_ref());
        if all_needed.any(|needed| needed.roots.iter().any(|root| root == path.trim())) {
            continue;
        }
        for parcel in parcels.iter_mut() {
            if !parcel.kind.is_install() && parcel.installed_bytes.is_some() {
                parcel.gaps.push(Gap::failed(Field::Needed, format!("it does not hold {path}, which --keep names")));
            }
        }
    }
}

/// Turns one parcel's progress into the run's.
struct ParcelWatch<'a> {
    whole: &'a dyn Watch,
    done: AtomicUsize,
    count: usize,
}

impl Watch for ParcelWatch<'_> {
    fn stop_requested(&self) -> bool {
        self.whole.stop_requested()
    }

    fn progress(&self, step: &str, fraction: f64) {
        let done = self.done.load(Ordering::Relaxed) as f64 + fraction;
        self.whole.progress(step, done / self.count as f64);
    }

    fn notice(&self, message: &str) {
        self.whole.notice(message);
    }
}
