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
    let is_known_image = |parcel: &&Parcel| parcel.kind == ParcelKind::Image && parcel.download_bytes.is_some();
    let images: Vec<_> = parcels.iter().filter(is_known_image).collect();
    if images.len() < 2 {
        return None;
    }
    let mut users = HashMap::<_, usize>::default();
    for layer in images.iter().flat_map(|image| distinct(&image.layers)) {
        *users.entry((&layer.digest, layer.download_bytes)).or_default() += 1;
    }
    let mut sharing = Sharing { shared_bytes: Bytes(0), total_download_bytes: Bytes(0) };
    for ((_, bytes), count) in users {
        sharing.total_download_bytes += bytes;
        if count > 1 {
            sharing.shared_bytes += bytes;
        }
    }
    Some(sharing)
}
