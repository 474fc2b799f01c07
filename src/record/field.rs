//! The fields of a record that a gap can concern.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    /// Every figure beside the list of gaps.
    All,
    ColdStart,
    DownloadBytes,
    Executables,
    InstalledBytes,
    Layers,
    Live,
    Needed,
    Packages,
    Unowned,
}

impl Field {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::All => "*",
            Self::ColdStart => "cold_start",
            Self::DownloadBytes => "download_bytes",
            Self::Executables => "executables",
            Self::InstalledBytes => "installed_bytes",
            Self::Layers => "layers",
            Self::Live => "live",
            Self::Needed => "needed",
            Self::Packages => "packages",
            Self::Unowned => "unowned",
        }
    }
}

impl AsRef<str> for Field {
    fn as_ref(&self) -> &str {
        self.name()
    }
}
