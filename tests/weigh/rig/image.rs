//! Images, and a store of blobs that can be written as a layout or an archive, or served.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Tar, gzip};

pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const GZIP_LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
pub const TAG: &str = "org.opencontainers.image.ref.name";

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

#[derive(Clone)]
pub struct Image {
    pub config: Value,
    /// Each one's media type and blob.
    pub layers: Vec<(&'static str, Vec<u8>)>,
}

impl Image {
    pub fn of(layers: impl IntoIterator<Item = Tar>) -> Self {
        Self::of_streams(layers.into_iter().map(|tar| tar.plain()))
    }

    pub fn of_streams(streams: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let (diff_ids, layers): (Vec<_>, _) =
            streams.into_iter().map(|it| (digest(&it), (GZIP_LAYER, gzip(&it)))).unzip();
        let rootfs = json!({"type": "layers", "diff_ids": diff_ids});
        Self { config: json!({"os": "linux", "architecture": "amd64", "config": {}, "rootfs": rootfs}), layers }
    }

    /// Each layer with the instruction that made it.
    pub fn built<'a>(steps: impl IntoIterator<Item = (&'a str, Tar)>) -> Self {
        let (history, layers): (Vec<_>, Vec<_>) =
            steps.into_iter().map(|(step, tar)| (json!({"created_by": step}), tar)).unzip();
        let mut image = Self::of(layers);
        image.config["history"] = history.into();
        image
    }

    /// An image that `size`, its installed bytes, tells apart from others.
    pub fn weighing(size: usize) -> Self {
        Self::of([Tar::new().noise("data", size)])
    }

    pub fn on(mut self, platform: &str) -> Self {
        for (field, part) in ["os", "architecture", "variant"].into_iter().zip(platform.split('/')) {
            self.config[field] = part.into();
        }
        self
    }

    /// Sets a field of the process, such as `Cmd`.
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.config["config"][field] = value;
        self
    }

    pub fn download_bytes(&self) -> usize {
        self.layers.iter().map(|(_, blob)| blob.len()).sum()
    }
}

#[derive(Clone, Default)]
pub struct Store {
    pub blobs: BTreeMap<String, Vec<u8>>,
    /// The entries of the top index.
    pub entries: Vec<Value>,
}

impl Store {
    /// `image`, tagged `latest`.
    pub fn of(image: &Image) -> Self {
        Self::edited(image, |_| {})
    }

    pub fn edited(image: &Image, edit_manifest: impl FnOnce(&mut Value)) -> Self {
        let mut store = Self::default();
        let mut manifest = store.manifest(image);
        edit_manifest(&mut manifest);
        let entry = store.put(MANIFEST, manifest.to_string());
        store.tag("latest", entry);
        store
    }

    /// Returns the blob's descriptor.
    pub fn put(&mut self, media_type: &str, blob: impl Into<Vec<u8>>) -> Value {
        let blob = blob.into();
        let descriptor = json!({"mediaType": media_type, "digest": digest(&blob), "size": blob.len()});
        self.blobs.insert(digest(&blob), blob);
        descriptor
    }

    /// It has no `mediaType`, like umoci's.
    pub fn manifest(&mut self, image: &Image) -> Value {
        let layers: Vec<_> = image.layers.iter().map(|(media_type, blob)| self.put(media_type, blob.clone())).collect();
        let config = self.put("application/vnd.oci.image.config.v1+json", image.config.to_string());
        json!({"schemaVersion": 2, "config": config, "layers": layers})
    }

    pub fn add(&mut self, image: &Image) -> Value {
        let manifest = self.manifest(image);
        let mut entry = self.put(MANIFEST, manifest.to_string());
        let fields = ["os", "architecture", "variant"].into_iter();
        entry["platform"] = fields.filter_map(|field| Some((field, image.config.get(field)?.clone()))).collect();
        entry
    }

    pub fn index(&mut self, entries: &[Value]) -> Value {
        self.put(INDEX, json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": entries}).to_string())
    }

    pub fn tag(&mut self, tag: &str, mut entry: Value) {
        entry["annotations"][TAG] = tag.into();
        self.entries.push(entry);
    }

    fn files(&self) -> Vec<(String, Vec<u8>)> {
        let blobs = self.blobs.iter().map(|(digest, blob)| (blob_path(digest), blob.clone()));
        let index = json!({"schemaVersion": 2, "manifests": self.entries}).to_string();
        blobs
            .chain([
                ("index.json".into(), index.into()),
                ("oci-layout".into(), br#"{"imageLayoutVersion":"1.0.0"}"#.into()),
            ])
            .collect()
    }

    pub fn write(&self, directory: &Path) {
        fs::create_dir_all(directory.join("blobs/sha256")).unwrap();
        self.files().iter().for_each(|(path, contents)| fs::write(directory.join(path), contents).unwrap());
    }

    pub fn archive(&self) -> Vec<u8> {
        self.files().iter().fold(Tar::new(), |tar, (path, contents)| tar.file(path, contents)).plain()
    }
}

pub fn blob_path(digest: &str) -> String {
    format!("blobs/{}", digest.replace(':', "/"))
}
