//! An image above its base: the layers that follow the base's.

use anyhow::Result;
use foldhash::HashSet;

use super::given::Given;
use crate::Watch;
use crate::record::{Base, Bytes, Field, Gap, Package, Parcel, Weight};
use crate::weigh::analyze::packages::{self, Inventory};
use crate::weigh::analyze::sharing;
use crate::weigh::image::source::Lineage;
use crate::weigh::image::{self, OpenImage};
use crate::weigh::parcel_ref::without_secrets;

pub(super) fn apply(open: &OpenImage, given: Option<&Given>, watch: &dyn Watch, parcel: &mut Parcel) -> Result<()> {
    let chosen = match given {
        Some(base) => Ok((base.parcel.name.clone(), base.layer_count())),
        None => infer(&open.image.lineage),
    };
    let (name, layers) = match chosen {
        Ok(chosen) => chosen,
        Err(reason) => {
            parcel.gaps.extend([Field::Base, Field::AboveBase].map(|field| Gap::absent(field, &reason)));
            return Ok(());
        }
    };
    let base_download = sharing::download(&parcel.layers[..layers]);
    let mut own = Weight { download_bytes: Some(base_download), ..Weight::default() };
    let download_bytes = Some(Bytes(sharing::download(&parcel.layers).0.saturating_sub(base_download.0)));
    let mut above = Weight { download_bytes, ..Weight::default() };

    // What is left of the upper layers' files in the final tree.
    let upper_layers = parcel.layers[layers..].iter();
    let visible = upper_layers.map(|layer| Some(Bytes(layer.file_bytes?.0.saturating_sub(layer.hidden_bytes?.0))));
    above.installed_bytes = parcel.installed_bytes.and(visible.sum());
    // The figures of a Windows image come from a tree of another kind, and it has no packages.
    if let Some(summaries) = open.summaries.as_ref().filter(|_| parcel.privileged.is_some()) {
        let tree = image::stack(&summaries[..layers], watch)?;
        own.installed_bytes = Some(tree.distinct_files().iter().map(|&(_, file)| tree.file(file).size).sum());
        if let Ok(Inventory::Listed(installed)) = packages::inventory(&tree, watch) {
            let in_base: HashSet<_> = installed.iter().map(|it| (&it.name, &it.version, &it.arch)).collect();
            let is_new = |it: &&Package| !in_base.contains(&(&it.name, &it.version, &it.arch));
            own.packages = Some(installed.len() as u64);
            above.packages = parcel.packages.as_ref().map(|all| all.items.iter().filter(is_new).count() as u64);
        }
        tree.check_effort()?;
    }
    if above.installed_bytes.is_none() || own.installed_bytes.is_none() {
        parcel.gaps.push(Gap::absent(Field::AboveBase, "the files of its base were not counted"));
    } else if above.packages.is_none() {
        parcel.gaps.push(Gap::absent(Field::AboveBase, "its packages, or those of its base, are not known"));
    }
    parcel.base = Some(Base { name, inferred: given.is_none(), layers: Some(layers as u64), weight: own });
    parcel.above_base = Some(above);
    Ok(())
}

/// The name of the lowest build beneath the image, and its number of layers. The error says why there is none.
fn infer(lineage: &Lineage) -> Result<(String, usize), String> {
    let stated = lineage.stated_base.as_ref().map(|name| format!("{:.200}", without_secrets(name)));
    match (&lineage.earlier_builds[..], stated) {
        // An annotation names the image just beneath, which is the lowest only if there is no other.
        ([only], Some(name)) => Ok((name, only.layers)),
        ([lowest, ..], _) if lowest.is_system => Ok(("the system with which its history begins".into(), lowest.layers)),
        (_, Some(name)) => {
            Err(format!("it says that it was built from {name}, but not where that ends; --base names a base"))
        }
        (_, None) => Err("no history shows where a base system ends; --base names one".into()),
    }
}
