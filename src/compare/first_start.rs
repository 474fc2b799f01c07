//! The two halves in one unit: the time to a first start, and what one fix sends.

use crate::record::{Bytes, ColdStart, Millis, Parcel, Record};

const DEFAULT_BITS_PER_SECOND: u64 = 100_000_000;

/// The modelled first start of each parcel in a record that has both halves.
pub(crate) struct FirstStarts<'a> {
    pub bits_per_second: u64,
    /// The slowest fence to start. Every parcel gets the same one, so that neither side is favoured.
    pub fence: &'a ColdStart,
    pub starts: Vec<FirstStart<'a>>,
}

pub(crate) struct FirstStart<'a> {
    pub parcel: &'a Parcel,
    pub download: Millis,
    pub unpack: Option<Millis>,
    pub total: Millis,
}

impl<'a> FirstStarts<'a> {
    pub fn of(record: &'a Record) -> Option<Self> {
        let fences = record.cold_starts().iter().filter(|start| !start.is_control());
        let fence = fences.max_by(|a, b| a.median_ms.0.total_cmp(&b.median_ms.0))?;
        let bits_per_second = record.bandwidth_bps.map_or(DEFAULT_BITS_PER_SECOND, u64::from);

        let mut starts = Vec::new();
        for parcel in &record.parcels {
            let Some(size) = parcel.download_bytes else { continue };
            let download = Millis(size.0 as f64 * 8e3 / bits_per_second as f64);
            let live_install = parcel.live.as_ref().map(|live| live.install_ms);
            let unpack = parcel.unpack_ms.or(live_install);
            let total = Millis(download.0 + unpack.unwrap_or_default().0 + fence.median_ms.0);
            starts.push(FirstStart { parcel, download, unpack, total });
        }
        (!starts.is_empty()).then_some(Self { bits_per_second, fence, starts })
    }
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
