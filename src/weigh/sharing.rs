//! What layers cost when each blob is fetched once, however often it is listed.

use foldhash::{HashMap, HashSet};

use crate::record::{Bytes, Layer, Parcel, ParcelKind, Sharing};

fn distinct(layers: &[Layer]) -> impl Iterator<Item = &Layer> {
    let mut seen = HashSet::default();
    layers.iter().filter(move |layer| seen.insert(&layer.digest))
}

pub(super) fn download(layers: &[Layer]) -> Bytes {
    distinct(layers).map(|layer| layer.download_bytes).sum()
}

/// `None` unless the layers of at least two images are known.
pub(super) fn among(parcels: &[Parcel]) -> Option<Sharing> {
    let images = parcels.iter().filter(|parcel| parcel.kind == ParcelKind::Image && parcel.download_bytes.is_some());
    images.clone().nth(1)?;
    let mut users = HashMap::<_, usize>::default();
    for layer in images.flat_map(|image| distinct(&image.layers)) {
        *users.entry((&layer.digest, layer.download_bytes)).or_default() += 1;
    }
    let used_by = |least| users.iter().filter(|&(_, &count)| count >= least).map(|(&(_, bytes), _)| bytes).sum();
    Some(Sharing { shared_bytes: used_by(2), total_download_bytes: used_by(1) })
}
