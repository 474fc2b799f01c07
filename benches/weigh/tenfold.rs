//! An image ten times the size: the original's layers, and nine copies of them in directories of their own.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::rig::{Image, Store, Tar, blob_path};

pub fn make(original: &Path, layout: &Path) -> Result<()> {
    let blob = |descriptor: &Value| {
        let digest = descriptor["digest"].as_str().context("no digest")?;
        anyhow::Ok(fs::read(original.join(blob_path(digest)))?)
    };
    let index: Value = serde_json::from_slice(&fs::read(original.join("index.json"))?)?;
    let manifest: Value = serde_json::from_slice(&blob(&index["manifests"][0])?)?;
    let blobs = manifest["layers"].as_array().context("no layers")?.iter().map(blob).collect::<Result<Vec<_>>>()?;
    let prefixes = (0..10).map(|copy| if copy == 0 { String::new() } else { format!("copy{copy}/") });
    let layers = prefixes.flat_map(|prefix| blobs.iter().map(move |blob| moved(blob, &prefix).expect("a sound layer")));
    let mut image = Image::of(layers);
    image.config["config"] = serde_json::from_slice::<Value>(&blob(&manifest["config"])?)?["config"].take();
    Store::of(&image).write(layout);
    Ok(())
}

fn moved(blob: &[u8], prefix: &str) -> Result<Tar> {
    // With the padding that umoci leaves out.
    let mut archive = tar::Archive::new(flate2::read::MultiGzDecoder::new(blob).chain(&[0; 1536][..]));
    archive.entries()?.try_fold(Tar::new(), |tar, entry| {
        let (mut entry, mut data) = (entry?, Vec::new());
        entry.read_to_end(&mut data)?;
        let kind = entry.header().entry_type();
        let link = entry.link_name()?.unwrap_or_default();
        let link = format!("{}{}", if kind.is_hard_link() { prefix } else { "" }, link.display());
        Ok(tar.entry(kind, &format!("{prefix}{}", entry.path()?.display()), &link, entry.header().mode()?, &data))
    })
}
