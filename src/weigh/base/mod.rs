//! Finds what each parcel stands on, and weighs the parcel above that base and with it.

mod given;
mod host;
mod image;
mod install;

use anyhow::Result;

use super::opened::Opened;
use super::options::Options;
use crate::Watch;
use crate::record::{Field, Gap, Parcel};
pub(super) use given::Bases;

/// Fills in `base`, `above_base` and `with_base`, or the reasons why not.
pub(super) fn apply(
    opened: &Opened,
    bases: &Bases,
    options: &Options,
    watch: &dyn Watch,
    parcel: &mut Parcel,
) -> Result<()> {
    if let Opened::Plan { manager, beneath } = opened {
        parcel.above_base = Some(parcel.weight());
        return install::apply(bases.for_install(*manager), beneath, options, watch, parcel);
    }
    parcel.with_base = Some(parcel.weight());
    if let Opened::Image(open) = opened {
        return image::apply(open, bases.for_image(&open.image), watch, parcel);
    }
    let reason = "a root is one whole, in which no base can be told apart";
    parcel.gaps.extend([Field::Base, Field::AboveBase].map(|field| Gap::absent(field, reason)));
    Ok(())
}
