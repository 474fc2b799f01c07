//! How a manifest or an index points to a blob. Only the fields that isoprof reads are here.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

use crate::weigh::io::digest;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub media_type: String,
    /// Its algorithm is judged when the blob is wanted, so an entry that is passed over may have any.
    #[serde(deserialize_with = "well_formed_digest")]
    pub digest: String,
    pub size: u64,
    pub urls: Option<Vec<String>>,
    pub annotations: Option<BTreeMap<String, String>>,
    pub platform: Option<StatedPlatform>,
    pub artifact_type: Option<String>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct StatedPlatform {
    pub os: String,
    pub architecture: String,
    pub variant: Option<String>,
}

fn well_formed_digest<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    digest::check_form(&text).map_err(de::Error::custom)?;
    Ok(text)
}
