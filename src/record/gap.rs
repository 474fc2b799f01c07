//! Why a figure is absent, or what qualifies it.

use serde::{Deserialize, Serialize};

use super::field::Field;

/// The reason for a `null`, or a caveat on a figure that is present.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Gap {
    /// The record field concerned, or `*` for every figure beside this list.
    pub field: String,
    /// Whether something went wrong.
    pub kind: GapKind,
    /// The cause, in words.
    pub reason: String,
    /// Names the caveats that programs act on, since the words of a reason may change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<GapCode>,
}

/// What a gap means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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

/// A caveat that programs act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapCode {
    /// What is needed was found without running anything, so it is a lower bound.
    LowerBound,
    /// The base beneath an install is saved uncompressed, so the download with it would be less from a server.
    BaseUncompressed,
    /// Every layer is saved uncompressed, so a registry would send less.
    Uncompressed,
    /// Some layers are saved uncompressed.
    PartlyUncompressed,
    /// Packages conflict, and the package manager may settle that otherwise than the plan does.
    PlanMayDiffer,
    /// A code that a later version of isoprof wrote.
    #[serde(other)]
    Other,
}

impl Gap {
    /// The caveat that goes with every figure of what is needed.
    pub(crate) fn lower_bound() -> Self {
        let note = Self::note(
            Field::Needed,
            "a lower bound: it cannot see dlopen, data files, imported modules or a script's branches",
        );
        Self { code: Some(GapCode::LowerBound), ..note }
    }

    pub(crate) fn uncompressed(count: usize, layers: usize) -> Self {
        let (code, rest) = if count < layers {
            (GapCode::PartlyUncompressed, " and the rest compressed")
        } else {
            (GapCode::Uncompressed, "")
        };
        let reason = format!("{count} of {layers} layers are saved uncompressed{rest}; a registry would send less");
        Self { code: Some(code), ..Self::note(Field::DownloadBytes, reason) }
    }

    pub(crate) fn uncompressed_base() -> Self {
        let reason = "its base is saved uncompressed; a server would send less";
        Self { code: Some(GapCode::BaseUncompressed), ..Self::note(Field::WithBase, reason) }
    }

    pub(crate) fn uncompressed_root() -> Self {
        let reason = "the archive is not compressed; a server would send less";
        Self { code: Some(GapCode::Uncompressed), ..Self::note(Field::DownloadBytes, reason) }
    }

    pub(crate) fn plan_may_differ(reason: String) -> Self {
        Self { code: Some(GapCode::PlanMayDiffer), ..Self::note(Field::Packages, reason) }
    }

    pub(crate) fn failed(field: Field, reason: impl Into<String>) -> Self {
        Self::new(field, GapKind::Failed, reason.into())
    }

    pub(crate) fn absent(field: Field, reason: impl Into<String>) -> Self {
        Self::new(field, GapKind::Absent, reason.into())
    }

    pub(crate) fn note(field: Field, reason: impl Into<String>) -> Self {
        Self::new(field, GapKind::Note, reason.into())
    }

    fn new(field: Field, kind: GapKind, reason: String) -> Self {
        Self { field: field.name().to_owned(), kind, reason, code: None }
    }

    pub(crate) fn concerns(&self, field: Field) -> bool {
        self.field == field.name()
    }

    /// The gap that says why `field` has no figure.
    pub(crate) fn on(field: Field, gaps: &[Self]) -> Option<&Self> {
        gaps.iter().find(|gap| gap.concerns(field) && gap.kind != GapKind::Note)
    }
}

/// A message for each gap that makes the run exit 1.
pub(super) fn failed_gaps<'a>(subject: &'a str, gaps: &'a [Gap]) -> impl Iterator<Item = String> + 'a {
    let failed = gaps.iter().filter(|gap| gap.kind == GapKind::Failed);
    failed.map(move |gap| format!("{subject}: {}", gap.reason))
}
