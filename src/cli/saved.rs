//! The files of records that `report` and `diff` open.

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use anyhow::Context;

use crate::record::{self, ReadError, Record};

/// The records in a file, or on standard input for `-`.
pub(super) fn load(path: &Path) -> anyhow::Result<Vec<Record>> {
    let records = if path == Path::new("-") { record::read(std::io::stdin()) } else { read_file(path) };
    records.with_context(|| format!("cannot read {}", path.display()))
}

fn read_file(path: &Path) -> Result<Vec<Record>, ReadError> {
    let file = File::open(path)?;
    if file.metadata()?.len() > record::LARGEST_FILE {
        return Err(ReadError::TooLarge);
    }
    record::read(file)
}

/// Names each record after its file: by the stem where that tells them apart, otherwise by the whole path.
pub(super) fn label(loaded: Vec<(&Path, Record)>) -> Vec<Record> {
    let stems: HashSet<_> = loaded.iter().map(|(path, _)| path.file_stem()).collect();
    let paths: HashSet<_> = loaded.iter().map(|(path, _)| path).collect();
    let stems_differ = stems.len() == paths.len();

    let mut taken = HashSet::new();
    let mut records = Vec::new();
    for (path, mut record) in loaded {
        let file_name = match path.file_stem() {
            Some(stem) if stems_differ => stem,
            _ => path.as_os_str(),
        };
        let mut label = record.label.unwrap_or_else(|| file_name.to_string_lossy().into_owned());
        while !taken.insert(label.clone()) {
            label = format!("{label} ({})", records.len() + 1);
        }
        record.label = Some(label);
        records.push(record);
    }
    records
}
