//! A parcel that has been weighed, with what it takes to read its files again.

use super::image::OpenImage;
use super::root_archive::OpenArchive;
use super::root_directory::OpenDirectory;

pub(super) enum Opened<'a> {
    Image(Box<OpenImage<'a>>),
    Directory(OpenDirectory),
    Archive(OpenArchive),
    /// A plan, or a parcel of which only the download was measured.
    WithoutFiles,
}
