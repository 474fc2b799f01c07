//! What a parcel weighs: an image, a root directory, or what `pkg install` would fetch.
//!
//! ```no_run
//! let record = isoprof::weigh::measure(&isoprof::weigh::Options::new(["oci:fixtures/sample-image"]), &());
//! println!("{:?}", record.parcels[0].installed_bytes);
//! ```

mod analyze;
mod cache;
mod confined;
mod decompress;
mod digest;
mod directory;
mod executables;
#[cfg(fuzzing)]
pub(crate) mod fuzz;
mod http;
mod image;
mod interruptible;
mod layer;
mod limits;
mod needed;
mod options;
mod ownership;
mod packages;
mod path;
mod pkg_repo;
mod platform;
mod pull;
mod root_directory;
mod settings_files;
mod sharing;
mod source;
mod spelling;
mod summaries;
mod tree;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};

use crate::record::{Gap, Parcel, ParcelKind};
use crate::{Record, Watch};
use http::Http;
pub use options::Options;
pub(crate) use pkg_repo::pkg_abi;
pub use platform::{InvalidPlatform, Platform};
use spelling::Spelling;
use summaries::Summaries;

/// Weighs each parcel in turn. One that cannot be read is still in the record, with the reason in its
/// `gaps`, and [`Record::failures`] lists those reasons.
///
/// This blocks, so async code calls it on a thread of its own.
pub fn measure(options: &Options, watch: &dyn Watch) -> Record {
    let mut record = Record::begin(crate::host::describe());
    let watch = ParcelWatch { whole: watch, done: AtomicUsize::new(0), count: options.parcels.len() };
    let http = Http::new(options.timeout, options.ca_files.clone(), &watch);
    let run = Run { options, watch: &watch, http, summaries: Summaries::new(options.cache) };
    for name in &options.parcels {
        let mut parcel = Parcel { name: spelling::without_secrets(name), ..Parcel::default() };
        watch.progress(&parcel.name, 0.0);
        if let Err(error) = weigh(name, &run, &mut parcel) {
            record.partial |= watch.stop_requested();
            parcel
                .gaps
                .push(Gap::failed("*", if record.partial { "interrupted".into() } else { format!("{error:#}") }));
        }
        record.parcels.push(parcel);
        watch.done.fetch_add(1, Ordering::Relaxed);
    }
    if options.cache {
        cache::tidy();
    }
    report_idle_options(options, &mut record.parcels, &watch);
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

fn weigh(name: &str, run: &Run, parcel: &mut Parcel) -> Result<()> {
    let spelling = Spelling::parse(name)?;
    parcel.kind = match spelling {
        Spelling::Image(_) => ParcelKind::Image,
        Spelling::Directory(_) => ParcelKind::Dir,
        Spelling::Pkg(_) => ParcelKind::Pkg,
    };
    ensure!(!run.watch.stop_requested(), "interrupted");
    match spelling {
        Spelling::Image(location) => weigh_image(&location, run, parcel).inspect_err(|_| {
            if matches!(location, source::Location::Registry(_)) && Path::new(name).is_dir() {
                run.watch.notice(&format!("{name} was taken for an image; dir:{name} weighs the directory"));
            }
        }),
        Spelling::Directory(root) => {
            root_directory::weigh(&root, run.options.wire_only, &run.options.keep, run.watch, parcel)
        }
        Spelling::Pkg(names) => pkg_repo::weigh(&names, run, parcel),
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
fn report_idle_options(options: &Options, parcels: &mut [Parcel], watch: &dyn Watch) {
    let packaged = parcels.iter().filter(|parcel| parcel.kind == ParcelKind::Pkg).count();
    if packaged == 0 && (options.live || options.pkg_files) {
        watch.notice("--live and --pkg-files apply only to pkg: parcels, and there is none");
    }
    if !options.keep.is_empty() && (packaged == parcels.len() || options.wire_only) {
        watch.notice("--keep applies only to images and directories whose files are read");
    }
    let roots = parcels.iter().flat_map(|parcel| &parcel.needed).flat_map(|needed| &needed.roots);
    let lost = options.keep.iter().filter(|path| !roots.clone().any(|root| root == path.trim()));
    let gaps: Vec<_> =
        lost.map(|path| Gap::failed("needed", format!("it does not hold {path}, which --keep names"))).collect();
    let searched =
        parcels.iter_mut().filter(|parcel| parcel.kind != ParcelKind::Pkg && parcel.installed_bytes.is_some());
    searched.for_each(|parcel| parcel.gaps.extend(gaps.iter().cloned()));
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
        self.whole.progress(step, (self.done.load(Ordering::Relaxed) as f64 + fraction) / self.count as f64);
    }

    fn notice(&self, message: &str) {
        self.whole.notice(message);
    }
}
