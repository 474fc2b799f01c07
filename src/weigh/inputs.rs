//! The files that a run reads, so that its output does not land on one of them.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::image::source;
use super::options::Options;
use super::{install, parcel_ref};

/// Files and directories. `-` is standard input.
pub(crate) fn inputs(options: &Options) -> Vec<PathBuf> {
    let mut inputs = source::settings_files();
    for path in options.parcels.iter().chain(&options.bases).filter_map(|name| parcel_ref::local_path(name)) {
        inputs.extend(linked_blobs(&path));
        inputs.push(path);
    }
    inputs.extend(options.pkg_repos.iter().chain(&options.apk_repos).map(|location| repository_directory(location)));
    inputs.extend(options.apt_repos.iter().flat_map(|line| install::apt_paths(line)));
    inputs.extend(options.apt_keys.iter().chain(&options.apk_keys).cloned());
    inputs.extend(options.pkg_keys.clone());
    inputs.extend(options.ca_files.clone());
    inputs
}

/// In the layouts that Bazel writes, these lead to files outside.
fn linked_blobs(layout: &Path) -> Vec<PathBuf> {
    let blobs = WalkDir::new(layout.join("blobs")).max_depth(2).into_iter().flatten();
    blobs.filter(|blob| blob.path_is_symlink()).map(|blob| blob.into_path()).collect()
}

fn repository_directory(location: &str) -> PathBuf {
    // A variable such as `${ABI}` leads to somewhere below the directory in front of it.
    let fixed_part = match location.trim().split_once('$') {
        Some((before, _)) => before.rfind('/').map_or(".", |slash| &before[..=slash]),
        None => location.trim(),
    };
    let from_url = reqwest::Url::parse(fixed_part).ok().and_then(|url| url.to_file_path().ok());
    from_url.unwrap_or_else(|| fixed_part.into())
}
