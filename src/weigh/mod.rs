//! What a parcel weighs: an image, a root directory, or what pkg, apt or apk would fetch.
//!
//! ```no_run
//! let record = isoprof::weigh::measure(&isoprof::weigh::Options::new(["oci:fixtures/sample-image"]), &());
//! println!("{:?}", record.parcels[0].installed_bytes);
//! ```

mod analyze;
mod base;
mod fs;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzz;
mod image;
mod inputs;
mod install;
mod io;
mod opened;
mod options;
mod parcel_ref;
mod root_archive;
mod root_directory;
mod served_files;
mod slim;
mod unpack;
mod used;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};

use crate::record::{Field, Gap, Parcel, ParcelKind};
use crate::spec::{Installed, Unpacked};
use crate::sys::scratch::RunDir;
use crate::{Record, Watch};
use analyze::sharing;
use base::Bases;
use fs::summaries::Summaries;
pub use image::platform::{InvalidPlatform, Platform};
use image::source;
pub(crate) use inputs::inputs;
use install::{Manager, Planner};
pub(crate) use install::{apt_repo, pkg_abi};
use io::cache;
use io::http::Http;
use opened::Opened;
pub use options::Options;
use parcel_ref::ParcelRef;
pub(crate) use parcel_ref::without_secrets;
pub(crate) use served_files::ServedFiles;
pub(crate) use slim::SlimOrder;
pub(crate) use slim::destination::{Destination, Draft};
pub(crate) use used::selection::Observation;

/// Weighs each parcel in turn. One that cannot be read is still in the record, with the reason in its
/// `gaps`, and [`Record::failures`] lists those reasons.
///
/// This blocks, so async code calls it on a thread of its own.
pub fn measure(options: &Options, watch: &dyn Watch) -> Record {
    let mut record = Record::begin(crate::sys::host::describe());
    let watch = ParcelWatch { whole: watch, done: AtomicUsize::new(0), count: options.parcels.len() };
    let http = Http::new(options.timeout, options.ca_files.clone(), &watch);
    let summaries = Summaries::new(options.cache);
    let run = Run { options, watch: &watch, http: &http, summaries: &summaries, scratch: None };
    let planner = Planner::new(options, &http, &watch);
    let bases = weigh_bases(&run);
    for name in &options.parcels {
        let mut parcel = Parcel { name: parcel_ref::without_secrets(name), ..Parcel::default() };
        watch.progress(&parcel.name, 0.0);
        if let Err(error) = weigh(name, &run, &planner, &bases, &mut parcel) {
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
    if !record.partial {
        bases.fail_unused(&mut record.parcels);
    }
    report_idle_options(options, &record.parcels, &watch);
    fail_paths_kept_nowhere(&options.keep, &mut record.parcels);
    record.sharing = sharing::among(&record.parcels);
    record
}

/// Why a parcel was not unpacked.
#[doc(hidden)]
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The name is not that of a parcel which can be unpacked.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    #[error("interrupted")]
    Interrupted,
}

/// What a name stands for, by its spelling alone.
#[doc(hidden)]
pub fn kind_of(name: &str) -> Result<ParcelKind, Error> {
    match ParcelRef::parse(name) {
        Ok(parsed) => Ok(parsed.kind()),
        Err(error) => Err(Error::Usage(format!("{error:#}"))),
    }
}

/// Weighs one parcel and writes its root to `dir`, which must not exist. Nobody else may be able to enter the parent of
/// `dir`, which is also used as scratch space. A failure leaves nothing behind.
#[doc(hidden)]
pub fn unpack(name: &str, options: &Options, dir: &Path, watch: &dyn Watch) -> Result<(Parcel, Unpacked), Error> {
    unpack_for(name, options, dir, watch, |parcel, unpacked, _| (parcel, unpacked))
}

/// [`unpack`], for `work` that may read the parcel again.
pub(crate) fn unpack_for<T>(
    name: &str,
    options: &Options,
    dir: &Path,
    watch: &dyn Watch,
    work: impl FnOnce(Parcel, Unpacked, &ServedFiles) -> T,
) -> Result<T, Error> {
    let mut parcel = Parcel { name: parcel_ref::without_secrets(name), ..Parcel::default() };
    if kind_of(name)?.is_install() {
        return Err(Error::Usage("a plan of an install has no files to unpack; name an image or a root".to_owned()));
    }
    let options = &Options { wire_only: false, ..options.clone() };
    let scratch = dir.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Weighing is the first half of the work, and writing is the second.
    let watch = ParcelWatch { whole: watch, done: AtomicUsize::new(0), count: 2 };
    let http = Http::new(options.timeout, options.ca_files.clone(), &watch);
    let summaries = Summaries::new(options.cache);
    let run = Run { options, watch: &watch, http: &http, summaries: &summaries, scratch: Some(scratch) };
    let planner = Planner::new(options, &http, &watch);

    watch.progress(&parcel.name, 0.0);
    let outcome = weigh(name, &run, &planner, &Bases::default(), &mut parcel).and_then(|opened| {
        watch.done.fetch_add(1, Ordering::Relaxed);
        let unpacked = unpack::write(&opened, &unpack::Target { dir, scratch, name: &parcel.name, watch: &watch })?;
        Ok((opened, unpacked))
    });
    if options.cache {
        cache::tidy();
    }
    match outcome {
        Ok((opened, unpacked)) => {
            fail_paths_kept_nowhere(&options.keep, std::slice::from_mut(&mut parcel));
            Ok(work(parcel, unpacked, &ServedFiles::unpacked(&opened)))
        }
        Err(_) if watch.stop_requested() => Err(Error::Interrupted),
        Err(error) => Err(Error::Failed(format!("{error:#}"))),
    }
}

/// Weighs a `pkg:` parcel and installs it in a jail's root, which lasts until `run_dir` is swept.
pub(crate) fn install_for_a_jail(
    name: &str,
    options: &Options,
    run_dir: &RunDir,
    zfs: Option<&str>,
    watch: &dyn Watch,
) -> Result<(Parcel, Installed)> {
    let ParcelRef::Install(Manager::Pkg, names) = ParcelRef::parse(name)? else {
        anyhow::bail!("it names no packages")
    };
    let mut parcel = Parcel { name: without_secrets(name), kind: ParcelKind::Pkg, ..Parcel::default() };
    let http = Http::new(options.timeout, options.ca_files.clone(), watch);
    let installed = Planner::new(options, &http, watch).provision(&names, run_dir, zfs, &mut parcel)?;
    let plan = Opened::Plan { manager: Manager::Pkg, beneath: install::Beneath::default() };
    base::apply(&plan, &Bases::default(), options, watch, &mut parcel)?;
    Ok((parcel, installed))
}

/// What the parcels of one run share.
struct Run<'a> {
    options: &'a Options,
    /// Its progress runs from 0 to 1 for each parcel.
    watch: &'a dyn Watch,
    http: &'a Http<'a>,
    summaries: &'a Summaries,
    /// Where to keep what can be read only once, if the files will be unpacked.
    scratch: Option<&'a Path>,
}

/// Weighs the bases that the user named. They are no parcels of the record.
fn weigh_bases(run: &Run) -> Bases {
    let has_installs = run.options.parcels.iter().any(|name| kind_of(name).is_ok_and(ParcelKind::is_install));
    // A plan needs its base's package database.
    let wire_only = run.options.wire_only && !has_installs;
    let options = &Options { wire_only, live: false, pkg_files: false, keep: Vec::new(), ..run.options.clone() };
    let run = Run { options, scratch: None, ..*run };
    let planner = Planner::new(options, run.http, run.watch);
    let mut bases = Bases::default();
    for name in &options.bases {
        let mut base = Parcel { name: parcel_ref::without_secrets(name), ..Parcel::default() };
        run.watch.progress(&base.name, 0.0);
        let outcome = open(name, &run, &planner, &Bases::default(), &mut base);
        bases.add(base, outcome, has_installs, run.watch);
    }
    bases
}

fn weigh<'a>(name: &str, run: &Run<'a>, planner: &Planner, bases: &Bases, parcel: &mut Parcel) -> Result<Opened<'a>> {
    let opened = open(name, run, planner, bases, parcel)?;
    base::apply(&opened, bases, run.options, run.watch, parcel)?;
    Ok(opened)
}

/// Fills in the parcel's own figures.
fn open<'a>(name: &str, run: &Run<'a>, planner: &Planner, bases: &Bases, parcel: &mut Parcel) -> Result<Opened<'a>> {
    let Run { options, watch, http, summaries, scratch } = *run;
    let parsed = ParcelRef::parse(name)?;
    parcel.kind = parsed.kind();
    ensure!(!watch.stop_requested(), "interrupted");
    let request = source::Request {
        platform: options.platform.as_ref(),
        wire_only: options.wire_only,
        use_cache: options.cache,
        scratch,
        http,
        watch,
    };
    match parsed {
        ParcelRef::Image(location) => {
            let outcome = image::weigh(&location, &request, summaries, &options.keep, parcel);
            let is_in_registry = matches!(location, source::Location::Registry(_));
            if outcome.is_err() && is_in_registry && Path::new(name).is_dir() {
                watch.notice(&format!("{name} was taken for an image; dir:{name} weighs the directory"));
            }
            Ok(Opened::Image(Box::new(outcome?)))
        }
        ParcelRef::Directory(root) => {
            let listed = root_directory::weigh(&root, options.wire_only, &options.keep, watch, parcel)?;
            Ok(listed.map_or(Opened::Unread, Opened::Directory))
        }
        ParcelRef::Rootfs(path) => {
            let read = root_archive::weigh(&path, &request, &options.keep, parcel)?;
            Ok(read.map_or(Opened::Unread, Opened::Archive))
        }
        ParcelRef::Install(manager, names) => {
            let databases = bases.for_install(manager).map(|base| &base.databases);
            Ok(Opened::Plan { manager, beneath: planner.weigh(manager, &names, databases, parcel)? })
        }
    }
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
                let is_windows =
                    parcel.platform.as_ref().is_some_and(|it| it.parse().is_ok_and(|it: Platform| it.is_windows()));
                let reason = if is_windows {
                    format!("--keep cannot follow {path} in a Windows image")
                } else {
                    format!("it does not hold {path}, which --keep names")
                };
                parcel.gaps.push(Gap::failed(Field::Needed, reason));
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
