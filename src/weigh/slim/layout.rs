//! The OCI layout of a slim image: how one is written, and how one is known again.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::layer;
use super::stage::Members;
use crate::Watch;
use crate::weigh::image::platform::Platform;
use crate::weigh::io::confined::Confined;
use crate::weigh::io::digest::{Digest, SHA256};
use crate::weigh::io::limits;

pub(super) const INDEX: &str = "index.json";
pub(super) const VERSION: &str = "oci-layout";
pub(super) const BLOBS: &str = "blobs/sha256";
const MAKER: &str = "isoprof serve --slim";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// `original` is the parcel's configuration, if it has one.
pub(super) fn write(dir: &Path, members: &Members, original: Option<&[u8]>, watch: &dyn Watch) -> Result<()> {
    fs::create_dir_all(dir.join(BLOBS))?;
    let unnamed = dir.join("layer");
    let file = File::create_new(&unnamed)?;
    let digests = layer::write(&file, members, watch)?;
    file.sync_all()?;
    fs::rename(unnamed, dir.join(digests.stored.blob_path()))?;

    let layer = descriptor("application/vnd.oci.image.layer.v1.tar+gzip", &digests.stored, file.metadata()?.len());
    let configuration = configuration(original, &digests.unpacked).context("cannot read its configuration")?;
    let configuration = add_blob(dir, "application/vnd.oci.image.config.v1+json", &configuration)?;
    let manifest =
        json!({ "schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": configuration, "layers": [layer] });
    let manifest = add_blob(dir, MANIFEST_TYPE, &manifest)?;
    add_file(&dir.join(VERSION), &json!({ "imageLayoutVersion": "1.0.0" }))?;
    add_file(&dir.join(INDEX), &index(&manifest))
}

/// The blobs of the layout in `dir`, if [`write`] made it and no other tool has changed its index.
pub(super) fn blobs_of_our_own(dir: &Path) -> Option<[String; 3]> {
    let disk = Confined::open(dir).ok()?;
    let read = |path: &str| -> Option<Value> {
        serde_json::from_slice(&limits::DOCUMENT.read_all(disk.open_file(path.as_bytes()).ok()?).ok()?).ok()
    };
    let blob = |descriptor: &Value| Some(descriptor["digest"].as_str()?.parse::<Digest>().ok()?.blob_path());
    let found = read(INDEX)?;
    let entry = &found["manifests"][0];
    let manifest = blob(entry).filter(|_| found == index(entry))?;
    let parts = read(&manifest)?;
    Some([blob(&parts["config"])?, blob(&parts["layers"][0])?, manifest])
}

/// The mark is on the index, which no tool copies along with an image. It names the manifest, since umoci keeps the
/// mark when it changes the image.
fn index(manifest: &Value) -> Value {
    let entry = json!({
        "mediaType": MANIFEST_TYPE,
        "digest": manifest["digest"],
        "size": manifest["size"],
        "annotations": { "org.opencontainers.image.ref.name": "latest" },
    });
    json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.index.v1+json",
        "manifests": [entry],
        "annotations": { "isoprof.written-by": MAKER, "isoprof.manifest": manifest["digest"] },
    })
}

/// All of the original but what tells of its layers.
fn configuration(original: Option<&[u8]>, diff_id: &Digest) -> Result<Value> {
    let mut fields: Map<String, Value> = match original {
        Some(bytes) => serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0)?,
        None => Map::new(),
    };
    let host = Platform::host();
    fields.entry("os").or_insert(host.os().into());
    fields.entry("architecture").or_insert(host.architecture().into());
    fields.entry("config").or_insert(json!({}));
    let mut step = json!({ "created_by": MAKER });
    if let Some(created) = fields.get("created") {
        step["created"] = created.clone();
    }
    fields.insert("history".to_owned(), json!([step]));
    fields.insert("rootfs".to_owned(), json!({ "type": "layers", "diff_ids": [diff_id.to_string()] }));
    Ok(fields.into())
}

fn descriptor(media_type: &str, digest: &Digest, size: u64) -> Value {
    json!({ "mediaType": media_type, "digest": digest.to_string(), "size": size })
}

fn add_blob(dir: &Path, media_type: &str, document: &Value) -> Result<Value> {
    let text = document.to_string();
    let digest = Digest::of(SHA256, text.as_bytes());
    add_file(&dir.join(digest.blob_path()), document)?;
    Ok(descriptor(media_type, &digest, text.len() as u64))
}

fn add_file(path: &Path, document: &Value) -> Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(document.to_string().as_bytes())?;
    Ok(file.sync_all()?)
}
