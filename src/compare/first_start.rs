//! The two halves in one unit: the time to a first start, and what one fix sends.

use super::basis::Basis;
use super::name::short_names;
use super::quantity::Quantity;
use crate::record::{Bytes, ColdStart, Host, Millis, Parcel, Record};

const DEFAULT_BITS_PER_SECOND: u64 = 100_000_000;

/// The modelled first start of each parcel in a record that has both halves.
pub(crate) struct FirstStarts<'a> {
    pub bits_per_second: u64,
    /// Those with the base come first.
    pub starts: Vec<FirstStart<'a>>,
}

pub(crate) struct FirstStart<'a> {
    /// The parcel's short name.
    pub name: String,
    pub basis: Basis,
    pub download: Millis,
    pub unpack: Option<Millis>,
    /// The slowest fence in which the parcel could run.
    pub fence: Option<&'a ColdStart>,
    pub total: Millis,
}

impl<'a> FirstStarts<'a> {
    pub fn of(record: &'a Record) -> Option<Self> {
        let fences = record.cold_starts().iter().filter(|start| !start.is_control());
        fences.clone().next()?;
        let holders = fences.filter(|start| record.shape_of(&start.fence).is_some_and(|shape| shape.holds_a_root()));
        let slowest = holders.max_by(|a, b| a.median_ms.0.total_cmp(&b.median_ms.0));
        let bits_per_second = record.bandwidth_bps.map_or(DEFAULT_BITS_PER_SECOND, u64::from);

        let names = short_names(&record.parcels);
        let mut starts = Vec::new();
        for basis in Basis::BOTH {
            for (parcel, name) in record.parcels.iter().zip(&names) {
                let Ok(size) = basis.figure(Quantity::Download, parcel) else { continue };
                let download = Millis(size as f64 * 8e3 / bits_per_second as f64);
                let live_install = parcel.live.as_ref().map(|live| live.install_ms);
                let unpack = parcel.unpack_ms.or(live_install).filter(|_| basis == Basis::native_to(parcel));
                let fence = slowest.filter(|_| runs_on(parcel, &record.host));
                let raising = fence.map(|fence| fence.median_ms).unwrap_or_default();
                let total = Millis(download.0 + unpack.unwrap_or_default().0 + raising.0);
                starts.push(FirstStart { name: name.clone(), basis, download, unpack, fence, total });
            }
        }
        (!starts.is_empty()).then_some(Self { bits_per_second, starts })
    }
}

/// Whether the parcel is known to be built for the machine's system and processor.
fn runs_on(parcel: &Parcel, host: &Host) -> bool {
    let host_architecture = match host.arch.as_str() {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        "powerpc64" => "ppc64le",
        "loongarch64" => "loong64",
        same_in_images => same_in_images,
    };
    let platform = parcel.platform.iter().flat_map(|platform| platform.split('/'));
    platform.take(2).eq([host.os.as_str(), host_architecture])
}

/// What a fix in one package sends again, across a parcel's packages.
#[derive(Clone, Copy)]
pub(crate) struct FixSizes {
    pub least: Bytes,
    pub median: Bytes,
    pub most: Bytes,
}

impl FixSizes {
    pub fn of(parcel: &Parcel) -> Option<Self> {
        let mut sizes: Vec<Bytes> = parcel.package_items().iter().filter_map(|package| package.reship_bytes).collect();
        sizes.sort();
        Some(Self { least: *sizes.first()?, median: sizes[sizes.len() / 2], most: *sizes.last()? })
    }
}
