//! Which of a parcel's files and packages a trace of its service leads to.

pub(super) mod figures;
pub(super) mod selection;
