//! The bases that the user named, and which of them fits a parcel.

use std::cell::Cell;

use anyhow::Result;

use crate::Watch;
use crate::record::{Field, Gap, Parcel, ParcelKind};
use crate::weigh::fs::tree::Files;
use crate::weigh::image::source::Image;
use crate::weigh::install::{BaseDatabases, Manager, PKGBASE};
use crate::weigh::io::digest::Digest;
use crate::weigh::opened::Opened;

/// Every FreeBSD root has one of these, whether or not it has packages.
const SIGNS_OF_FREEBSD: [&str; 2] = ["/libexec/ld-elf.so.1", "/bin/freebsd-version"];

#[derive(Default)]
pub(crate) struct Bases {
    read: Vec<Given>,
    /// Why each of the others could not be read.
    failures: Vec<String>,
}

pub(crate) struct Given {
    pub parcel: Parcel,
    pub databases: BaseDatabases,
    /// Empty unless it is an image.
    layers: Vec<LayerId>,
    is_freebsd: bool,
    has_fitted: Cell<bool>,
}

struct LayerId {
    blob: Digest,
    tar: Option<Digest>,
}

impl Bases {
    /// `outcome` is that of weighing `parcel`. Its databases matter only if the run has an install.
    pub(crate) fn add(&mut self, parcel: Parcel, outcome: Result<Opened>, has_installs: bool, watch: &dyn Watch) {
        let name = parcel.name.clone();
        match outcome.and_then(|opened| Given::of(parcel, &opened, has_installs, watch)) {
            Ok(given) => self.read.push(given),
            Err(error) => self.failures.push(format!("the base {name} cannot be read: {error:#}")),
        }
    }

    /// The longest of those whose layers begin the image's.
    pub(super) fn for_image(&self, image: &Image) -> Option<&Given> {
        let layers = layer_ids(image);
        let begins_it = |base: &&Given| {
            let is_not_longer = (1..=layers.len()).contains(&base.layers.len());
            is_not_longer && base.layers.iter().zip(&layers).all(|(own, other)| own.is_same(other))
        };
        let fitting = self.read.iter().filter(begins_it).inspect(|base| base.has_fitted.set(true));
        fitting.rev().max_by_key(|base| base.layers.len())
    }

    /// The first on which `manager` could install.
    pub(crate) fn for_install(&self, manager: Manager) -> Option<&Given> {
        let fits = |base: &&Given| match manager {
            Manager::Pkg => base.is_freebsd,
            Manager::Apt => base.databases.dpkg.is_some(),
            Manager::Apk => base.databases.apk.is_some(),
        };
        self.read.iter().find(fits).inspect(|base| base.has_fitted.set(true))
    }

    /// A base that could not be read, or that no parcel took, fails each parcel that it might have been meant for.
    pub(crate) fn fail_unused(&self, parcels: &mut [Parcel]) {
        let mut reasons = self.failures.clone();
        // It may have fitted a parcel that could not be read.
        if parcels.iter().all(Parcel::is_weighed) {
            let unused = self.read.iter().filter(|base| !base.has_fitted.get());
            reasons.extend(unused.map(|base| {
                format!(
                    "the base {} is beneath no parcel; an image's base has its first layers, apt's or apk's has that \
                     manager's database, and pkg's is FreeBSD",
                    base.parcel.name
                )
            }));
        }
        let has_given_base = |parcel: &Parcel| parcel.base.as_ref().is_some_and(|base| !base.inferred);
        let all_have_one = parcels.iter().all(has_given_base);
        for parcel in parcels.iter_mut().filter(|parcel| all_have_one || !has_given_base(parcel)) {
            parcel.gaps.extend(reasons.iter().map(|reason| Gap::failed(Field::Base, reason)));
        }
    }
}

impl Given {
    fn of(parcel: Parcel, opened: &Opened, has_installs: bool, watch: &dyn Watch) -> Result<Self> {
        let mut databases = BaseDatabases::default();
        let mut is_freebsd = false;
        if parcel.kind == ParcelKind::Pkg {
            let packages = parcel.package_items().iter();
            databases.pkg = packages.map(|package| (package.name.clone(), package.version.clone())).collect();
            is_freebsd = databases.pkg.iter().any(|(name, _)| name.starts_with(PKGBASE));
        } else if has_installs && let Some(tree) = opened.tree(watch)? {
            databases = BaseDatabases::read(&tree, watch)?;
            is_freebsd = !databases.pkg.is_empty();
            is_freebsd |= parcel.platform.as_ref().is_some_and(|platform| platform.starts_with("freebsd/"));
            for sign in SIGNS_OF_FREEBSD {
                is_freebsd |= tree.has_contents(sign)?;
            }
        }
        let layers = if let Opened::Image(open) = opened { layer_ids(&open.image) } else { Vec::new() };
        Ok(Self { parcel, databases, layers, is_freebsd, has_fitted: Cell::new(false) })
    }

    pub(super) fn layer_count(&self) -> usize {
        self.layers.len()
    }
}

impl LayerId {
    /// `--wire-only` may read no configuration, and then only the blobs can be compared.
    fn is_same(&self, other: &Self) -> bool {
        self.blob == other.blob || (self.tar.is_some() && self.tar == other.tar)
    }
}

fn layer_ids(image: &Image) -> Vec<LayerId> {
    let tars = image.lineage.diff_ids.iter().cloned().map(Some).chain(std::iter::repeat(None));
    image.layers.iter().zip(tars).map(|(layer, tar)| LayerId { blob: layer.digest.clone(), tar }).collect()
}
