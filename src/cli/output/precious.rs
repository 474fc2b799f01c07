//! The files that `-o` must not replace: the run's own inputs, and results that are better than the new ones.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::compare::Quantity;
use crate::record::{self, Record, Status};
use crate::render::FORMATS;

/// Enough of each end of a file to tell whether isoprof wrote it.
const GLANCE_BYTES: u64 = 4096;

/// The input that writing to `output` would destroy. An input is a file, a directory, or `-` for standard input.
pub(super) fn endangered_input<'a>(output: &Path, inputs: &'a [PathBuf]) -> Option<&'a Path> {
    let file = fs::metadata(output).ok().filter(holds_data)?;
    let real_path = fs::canonicalize(output).ok()?;
    let directories: Vec<Metadata> = real_path.ancestors().skip(1).filter_map(|path| path.metadata().ok()).collect();
    let is_endangered = |input: &&PathBuf| {
        let Ok(input) = metadata_of(input) else { return false };
        let holds_output = directories.iter().any(|directory| is_same(directory, &input));
        // `weigh dir:/ -o report.md` must work a second time.
        is_same(&file, &input) || (holds_output && !is_replaceable(output))
    };
    inputs.iter().find(is_endangered).map(PathBuf::as_path)
}

/// Whether the file at `path` holds more than the `incomplete` records that are about to replace it. `None` if that
/// cannot be told, since only JSON and HTML say whether their run was whole.
pub(super) fn is_better_than(path: &Path, incomplete: &[Record]) -> Option<bool> {
    if !fs::metadata(path).is_ok_and(|file| file.len() > 0) {
        return Some(false);
    }
    let saved = record::read(File::open(path).ok()?).ok()?;
    Some(saved.iter().all(Record::is_whole) || count_figures(&saved) > count_figures(incomplete))
}

fn count_figures(records: &[Record]) -> usize {
    let parcels = records.iter().flat_map(|record| &record.parcels);
    let weights = parcels.flat_map(|parcel| Quantity::OF_PARCELS.map(|quantity| quantity.of(parcel))).flatten();
    let timings = records.iter().flat_map(Record::results).filter_map(|result| result.overhead_pct);
    let served = records.iter().flat_map(|record| &record.services).flat_map(|service| &service.results);
    weights.count() + timings.count() + served.filter(|result| result.status == Status::Measured).count()
}

/// It is empty, or an earlier output of isoprof's.
fn is_replaceable(path: &Path) -> bool {
    let Ok(ends) = both_ends(path) else { return false };
    ends.is_empty() || FORMATS.iter().any(|format| (format.is_own)(&ends))
}

fn both_ends(path: &Path) -> io::Result<String> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let glance = length.min(GLANCE_BYTES);
    let mut ends = vec![0; 2 * glance as usize];
    let (start, end) = ends.split_at_mut(glance as usize);
    file.read_exact_at(start, 0)?;
    file.read_exact_at(end, length - glance)?;
    Ok(String::from_utf8_lossy(&ends).into_owned())
}

fn metadata_of(input: &Path) -> io::Result<Metadata> {
    if input == Path::new("-") {
        return File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata();
    }
    fs::metadata(input)
}

fn holds_data(file: &Metadata) -> bool {
    file.is_file() || file.file_type().is_block_device()
}

fn is_same(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}
