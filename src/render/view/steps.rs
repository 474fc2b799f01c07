//! The steps of a build, as a report names them.

use crate::record::Layer;
use crate::render::text::{clip, join};

pub(super) const LONGEST_STEP: usize = 60;
pub(super) const LONGEST_PATH: usize = 80;

/// Without the shell that Docker's builder wraps around every step.
pub(super) fn plain(instruction: &str) -> String {
    let text = instruction.replacen("/bin/sh -c #(nop)", "", 1).replacen("RUN /bin/sh -c ", "RUN ", 1);
    text.replace(" # buildkit", "")
}

/// The layer at `place`, counted from 1, with its instruction.
pub(super) fn named(place: usize, layers: &[Layer]) -> String {
    let layer = place.checked_sub(1).and_then(|index| layers.get(index));
    let instruction = layer.and_then(|layer| layer.instruction.as_deref());
    join([Some(format!("layer {place}")), instruction.map(|text| clip(&plain(text), LONGEST_STEP))], ": ")
}
