//! Why a figure is absent, or what qualifies it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The reason for a `null`, or a caveat on a figure that is present.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Gap {
    /// The record field concerned, or `*` for every figure beside this list.
    pub field: String,
    /// Whether something went wrong.
    pub kind: GapKind,
    /// The cause, in words.
    pub reason: String,
}

/// What a gap means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapKind {
    /// It was asked for and could not be measured or read. The run exits 1.
    Failed,
    /// The figure does not apply, or was not asked for.
    Absent,
    /// The figure is present, with this caveat.
    Note,
}

/// Words in the note on `download_bytes` when that is not what a registry would send.
const UNCOMPRESSED: &str = "saved uncompressed";
const BUT_NOT_ALL: &str = " and the rest compressed";

/// Which of a download's layers are compressed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Compressed {
    Wholly,
    Partly,
    NotAtAll,
}

impl Gap {
    /// The caveat that goes with every figure of what is needed.
    pub(crate) fn lower_bound() -> Self {
        Self::note("needed", "a lower bound: it cannot see dlopen, data files or what a script calls")
    }

    pub(crate) fn uncompressed(count: usize, layers: usize) -> Self {
        let rest = if count < layers { BUT_NOT_ALL } else { "" };
        Self::note(
            "download_bytes",
            format!("{count} of {layers} layers are {UNCOMPRESSED}{rest}; a registry would send less"),
        )
    }

    /// What a parcel's gaps say of its download.
    pub(super) fn compression(gaps: &[Self]) -> Compressed {
        match gaps.iter().find(|gap| gap.field == "download_bytes" && gap.reason.contains(UNCOMPRESSED)) {
            None => Compressed::Wholly,
            Some(gap) if gap.reason.contains(BUT_NOT_ALL) => Compressed::Partly,
            Some(_) => Compressed::NotAtAll,
        }
    }

    pub(crate) fn failed(field: &str, reason: impl Into<String>) -> Self {
        Self::new(field, GapKind::Failed, reason.into())
    }

    pub(crate) fn absent(field: &str, reason: impl Into<String>) -> Self {
        Self::new(field, GapKind::Absent, reason.into())
    }

    pub(crate) fn note(field: &str, reason: impl Into<String>) -> Self {
        Self::new(field, GapKind::Note, reason.into())
    }

    fn new(field: &str, kind: GapKind, reason: String) -> Self {
        Self { field: field.to_owned(), kind, reason }
    }
}
