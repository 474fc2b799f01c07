//! What parcels weigh.

use serde::{Deserialize, Serialize};

use super::base::{Base, Weight};
use super::gap::{Gap, GapCode};
use super::languages::{Distribution, LanguagePackages};
use super::live::LiveInstall;
use super::repository::{PlannedAs, Repository};
use super::sizes::SizeTree;
use super::units::{Bytes, Millis};
use super::used::Used;
use super::waste::{Advice, Duplicates, Hidden};

/// Something that gets shipped. One that could not be read has a `failed` gap on `*`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Parcel {
    /// The name as it was given.
    pub name: String,
    /// What it is.
    pub kind: ParcelKind,
    /// The digest of an image's manifest, a root's tar or a repository's index. For several, the digest of their digests.
    pub digest: Option<String>,
    /// An image's complete name at the registry that was read, which may be a mirror or the target of an alias.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pulled_from: Option<String>,
    /// `OS/ARCH[/VARIANT]`.
    pub platform: Option<String>,
    /// An image's layer blobs as stored, or the sum of `pkgsize`.
    pub download_bytes: Option<Bytes>,
    /// Regular files in the final tree with hard links once, or the sum of `flatsize`.
    pub installed_bytes: Option<Bytes>,
    /// What it stands on.
    pub base: Option<Base>,
    /// What it adds to a machine that has its base. An install's equals the figures above.
    pub above_base: Option<Weight>,
    /// It and its base together. An image's or a root's equals the figures above.
    pub with_base: Option<Weight>,
    /// The time that this machine took to decompress and read its archives, one after another,
    /// leaving out waits for the network. Nothing is written, so a real unpack takes longer.
    pub unpack_ms: Option<Millis>,
    /// An image's layers, lowest first.
    pub layers: Vec<Layer>,
    /// Its packages.
    pub packages: Option<Packages>,
    /// Its executables.
    pub executables: Option<Executables>,
    /// A lower bound on what its entrypoint needs.
    pub needed: Option<Needed>,
    /// What its service was seen to use. Only `serve` tells this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<Used>,
    /// Regular files that no package owns.
    pub unowned: Option<Unowned>,
    /// Files that are setuid or setgid, or that have capabilities.
    pub privileged: Option<Vec<PrivilegedFile>>,
    /// The system that its `os-release` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distribution: Option<Distribution>,
    /// Its packages of Python, npm, Java, Ruby, Go and Rust. Like the next four, it is there when its files were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language_packages: Option<LanguagePackages>,
    /// The files of an image that later layers replace or delete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<Hidden>,
    /// Files that it holds more than once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicates: Option<Duplicates>,
    /// What it could leave out, largest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<Vec<Advice>>,
    /// Where its installed bytes are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sizes: Option<SizeTree>,
    /// The first repository behind an install.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<Repository>,
    /// Every repository behind an install.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repositories: Vec<Repository>,
    /// The rules by which an install was planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_as: Option<PlannedAs>,
    /// What a real `pkg install` did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<LiveInstall>,
    /// Why a figure is `null`, and caveats.
    pub gaps: Vec<Gap>,
}

impl Parcel {
    /// False for a parcel that could not be read at all.
    pub(crate) fn is_weighed(&self) -> bool {
        let has_size = self.download_bytes.is_some() || self.installed_bytes.is_some();
        has_size || self.packages.is_some() || self.executables.is_some()
    }

    /// Its top-level figures.
    pub(crate) fn weight(&self) -> Weight {
        let packages = self.packages.as_ref().map(|packages| packages.count);
        Weight { download_bytes: self.download_bytes, installed_bytes: self.installed_bytes, packages }
    }

    /// What later layers replace or delete. Without layers that is nothing.
    pub(crate) fn hidden_bytes(&self) -> Option<Bytes> {
        if self.layers.is_empty() && self.kind == ParcelKind::Image {
            return self.hidden.as_ref().map(|hidden| hidden.bytes);
        }
        self.installed_bytes?;
        self.layers.iter().map(|layer| layer.hidden_bytes).sum()
    }

    pub(crate) fn package_items(&self) -> &[Package] {
        self.packages.as_ref().map_or(&[], |packages| &packages.items)
    }

    /// How its download differs from what a registry would send.
    pub(crate) fn lack_of_compression(&self) -> Option<GapCode> {
        let mut codes = self.gaps.iter().filter_map(|gap| gap.code);
        codes.find(|code| matches!(code, GapCode::Uncompressed | GapCode::PartlyUncompressed))
    }
}

/// The sorts of parcel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ParcelKind {
    /// A container image, which holds its own base system.
    #[default]
    Image,
    /// FreeBSD packages with their dependencies, without the base system.
    Pkg,
    /// A root directory.
    Dir,
    /// A tar of a root directory.
    Rootfs,
    /// Debian's packages with their dependencies, without the base system.
    Apt,
    /// Alpine's packages with their dependencies, without the base system.
    Apk,
}

impl ParcelKind {
    /// A package manager would fetch it, onto a base system that it does not count.
    pub(crate) fn is_install(self) -> bool {
        self.base_system().is_some()
    }

    /// The system on which an install relies.
    pub(crate) fn base_system(self) -> Option<&'static str> {
        match self {
            Self::Pkg => Some("FreeBSD"),
            Self::Apt => Some("Debian"),
            Self::Apk => Some("Alpine"),
            Self::Image | Self::Dir | Self::Rootfs => None,
        }
    }
}

/// One layer of an image.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Layer {
    /// The blob's digest.
    pub digest: String,
    /// The blob as stored.
    pub download_bytes: Bytes,
    /// The regular files that it holds.
    pub file_bytes: Option<Bytes>,
    /// The part of those that later layers replace or delete.
    pub hidden_bytes: Option<Bytes>,
    /// The build instruction that made it.
    pub instruction: Option<String>,
}

/// A parcel's packages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Packages {
    /// How many there are.
    pub count: u64,
    /// Each one, by name. In a record that has been slimmed there may be fewer than `count`.
    pub items: Vec<Package>,
}

impl Packages {
    /// Every package, unless the list was cut from the record in whole or in part.
    pub(crate) fn whole_list(&self) -> Option<&[Package]> {
        let is_whole = self.items.len() as u64 == self.count && self.items.iter().all(|item| !item.name.is_empty());
        is_whole.then_some(&self.items)
    }
}

/// One package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Package {
    /// Its name.
    pub name: String,
    /// Its version, as its manager writes it.
    pub version: String,
    /// `dpkg`, `apk`, `rpm`, `pacman`, `pkg`, `chisel` or `nix`.
    pub manager: String,
    /// Its architecture, which tells apart two packages of one name.
    pub arch: Option<String>,
    /// Its files in the final tree, or its `flatsize`.
    pub installed_bytes: Option<Bytes>,
    /// Its own archive. Only a repository tells this.
    pub download_bytes: Option<Bytes>,
    /// What one fix in it ships again: its layer and all above, or for `pkg:` its own archive.
    pub reship_bytes: Option<Bytes>,
    /// The entrypoint needs one of its files.
    pub needed: Option<bool>,
    /// Its service was seen to use one of its files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used: Option<bool>,
    /// The parcel names it, whereas the others came as dependencies. Only an install tells this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested: Option<bool>,
}

/// Programs directly in the six `bin` and `sbin` directories.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Executables {
    /// Paths that are regular files with an execute bit. Each hard link is a path.
    pub count: u64,
    /// Symlinks in those directories.
    pub symlinks: u64,
}

/// What the entrypoint needs. It cannot see `dlopen`, data files or what a script calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Needed {
    /// Regular files reached.
    pub files: u64,
    /// Their size.
    pub bytes: Bytes,
    /// Packages that own them.
    pub packages: Option<u64>,
    /// The programs and `--keep` paths from which the search began.
    pub roots: Vec<String>,
    /// The files reached.
    pub paths: Vec<String>,
    /// Programs and libraries that are named but are not in the parcel.
    pub missing: Vec<String>,
}

/// Regular files that no package owns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Unowned {
    /// How many there are.
    pub files: u64,
    /// Their size.
    pub bytes: Bytes,
    /// The largest of them.
    pub largest: Vec<SizedFile>,
}

/// A file and its size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SizedFile {
    /// Its absolute path in the parcel.
    pub path: String,
    /// Its size.
    pub bytes: Bytes,
}

/// A regular file that runs as its owner or group, or with capabilities.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PrivilegedFile {
    /// Its absolute path in the parcel.
    pub path: String,
    /// It runs as its owner.
    pub setuid: bool,
    /// It runs as its group.
    pub setgid: bool,
    /// Its Linux file capabilities, such as `cap_net_raw`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
}

/// What several images take together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Sharing {
    /// Layer blobs that more than one image uses, each counted once.
    pub shared_bytes: Bytes,
    /// All their distinct layer blobs: the true download.
    pub total_download_bytes: Bytes,
}
