//! The two ways of counting a parcel. Only figures that are counted the same way are set against each other.

use std::collections::BTreeSet;

use super::convention::why_planned_differently;
use super::program::common_program;
use super::quantity::Quantity;
use crate::record::{Field, Gap, GapCode, Parcel};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// What the first service on a machine costs.
    WithBase,
    /// What one more costs.
    AboveBase,
}

impl Basis {
    pub const BOTH: [Self; 2] = [Self::WithBase, Self::AboveBase];

    /// That of the parcel's top-level figures.
    pub fn native_to(parcel: &Parcel) -> Self {
        if parcel.kind.is_install() { Self::AboveBase } else { Self::WithBase }
    }

    /// A parcel's figure, or the reason that it has none.
    pub fn figure(self, quantity: Quantity, parcel: &Parcel) -> Result<u64, &str> {
        if self == Self::native_to(parcel) {
            return quantity.of(parcel);
        }
        let (weight, field) = match self {
            Self::WithBase => (parcel.with_base, Field::WithBase),
            Self::AboveBase => (parcel.above_base, Field::AboveBase),
        };
        let weight = weight.unwrap_or_default();
        let figure = match quantity {
            Quantity::Download => weight.download_bytes.map(|bytes| bytes.0),
            Quantity::Installed => weight.installed_bytes.map(|bytes| bytes.0),
            Quantity::Packages => weight.packages,
            _ => return Err("they are not split between a base and what is above it"),
        };
        let reason = || Gap::on(field, &parcel.gaps).map_or("the record names no base", |gap| &gap.reason);
        figure.ok_or_else(reason)
    }

    /// Whether the figures that these parcels have may be divided by one another.
    pub fn allows_ratio(self, quantity: Quantity, parcels: &[&Parcel]) -> bool {
        self.is_measured_alike(quantity, parcels) && !self.mixes_programs(parcels)
    }

    /// Several of these parcels have a size, and they are not known to ship one program.
    pub fn mixes_programs(self, parcels: &[&Parcel]) -> bool {
        let sizes = [Quantity::Download, Quantity::Installed];
        let has_size = |parcel: &&Parcel| sizes.iter().any(|&size| self.figure(size, parcel).is_ok());
        let sized = Vec::from_iter(parcels.iter().copied().filter(has_size));
        sized.len() > 1 && common_program(&sized).is_none()
    }

    pub fn is_measured_alike(self, quantity: Quantity, parcels: &[&Parcel]) -> bool {
        match quantity {
            _ if why_planned_differently(parcels).is_some() => false,
            Quantity::Download => self.is_compressed_alike(parcels),
            Quantity::Installed => true,
            // Each system splits its software in its own way.
            _ => false,
        }
    }

    pub fn is_compressed_alike(self, parcels: &[&Parcel]) -> bool {
        let downloaded = parcels.iter().filter(|parcel| self.figure(Quantity::Download, parcel).is_ok());
        let compression = |parcel: &&Parcel| {
            let has_plain_base = parcel.gaps.iter().any(|gap| gap.code == Some(GapCode::BaseUncompressed));
            match self == Self::WithBase && has_plain_base {
                true => Some(GapCode::PartlyUncompressed),
                false => parcel.lack_of_compression(),
            }
        };
        BTreeSet::from_iter(downloaded.map(compression)).len() <= 1
    }
}
