//! The record of one run.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::fence::{ColdStart, Comparison, Explanation, FenceRun, FenceShape, Status};
use super::gap::failed_gaps;
use super::host::{Host, Offer};
use super::parcel::{Parcel, Sharing};
use super::service::Service;

/// The version of the record's format.
pub(crate) const SCHEMA: u32 = 1;

/// Everything that one run measured, and the conditions under which it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Record {
    /// The version of this format.
    pub schema: u32,
    /// The version of isoprof that made it.
    #[serde(default)]
    pub isoprof: Option<String>,
    /// When the run began, in RFC 3339.
    #[serde(default)]
    pub started: Option<String>,
    /// The words of the command that made it, with secrets masked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command_line: Vec<String>,
    /// What `--title` heads its report with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The name that tells it from others in a report of several: `--label`, or else its file's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The run was interrupted, and these are its results so far.
    #[serde(default)]
    pub partial: bool,
    /// The machine.
    pub host: Host,
    /// The fences that `isoprof host` tried.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offers: Vec<Offer>,
    /// What fences cost. Absent when none was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fence: Option<FenceRun>,
    /// What parcels weigh.
    #[serde(default)]
    pub parcels: Vec<Parcel>,
    /// What fences cost each service. Absent when nothing was served.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    /// What the images share. Absent with fewer than two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
    /// The link speed at which downloads are modelled, in bits a second. Absent for the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bandwidth_bps: Option<NonZeroU64>,
}

impl Record {
    /// An empty record of a run that begins now.
    pub(crate) fn begin(host: Host) -> Self {
        Self {
            schema: SCHEMA,
            isoprof: Some(env!("CARGO_PKG_VERSION").to_owned()),
            started: Some(humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string()),
            command_line: Vec::new(),
            title: None,
            label: None,
            partial: false,
            host,
            offers: Vec::new(),
            fence: None,
            parcels: Vec::new(),
            services: Vec::new(),
            sharing: None,
            bandwidth_bps: None,
        }
    }

    /// One message for each thing that was asked for and could not be measured or read.
    pub fn failures(&self) -> Vec<String> {
        let mut messages = self.fence.as_ref().map(FenceRun::failures).unwrap_or_default();
        for parcel in &self.parcels {
            messages.extend(failed_gaps(&parcel.name, &parcel.gaps));
        }
        messages.extend(self.services.iter().flat_map(Service::failures));
        messages.dedup();
        messages
    }

    /// It was not interrupted, and nothing in it failed.
    pub(crate) fn is_whole(&self) -> bool {
        !self.partial && self.failures().is_empty()
    }

    /// The fence that stood in the host's place.
    pub(crate) fn baseline(&self) -> Option<&str> {
        self.fence.as_ref()?.baseline.as_deref()
    }

    pub(crate) fn results(&self) -> &[Comparison] {
        self.fence.as_ref().map_or(&[], |run| &run.results)
    }

    pub(crate) fn cold_starts(&self) -> &[ColdStart] {
        self.fence.as_ref().map_or(&[], |run| &run.cold_start)
    }

    pub(crate) fn shapes(&self) -> &[FenceShape] {
        self.fence.as_ref().map_or(&[], |run| &run.fences)
    }

    pub(crate) fn shape_of(&self, fence: &str) -> Option<&FenceShape> {
        self.shapes().iter().find(|shape| shape.fence == fence)
    }

    /// Those of its services, and then those of its probes.
    pub(crate) fn explanations(&self) -> impl Iterator<Item = &Explanation> {
        let of_services = self.services.iter().flat_map(|service| &service.explanations);
        of_services.chain(self.fence.iter().flat_map(|run| &run.explanations))
    }

    /// It holds nothing but the machine, as that of `isoprof host` does.
    pub(crate) fn is_of_machine(&self) -> bool {
        !self.is_timed() && self.parcels.is_empty()
    }

    /// A service was measured in some fence.
    pub(crate) fn has_served(&self) -> bool {
        self.services.iter().flat_map(|service| &service.results).any(|result| result.status == Status::Measured)
    }

    /// It has timings of fences, by probes or by services.
    pub(crate) fn is_timed(&self) -> bool {
        self.fence.is_some() || !self.services.is_empty()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_json_schema_is_current() {
        let generated = serde_json::to_string_pretty(&schemars::schema_for!(super::Record)).unwrap() + "\n";
        if std::env::var_os("ISOPROF_WRITE_SCHEMA").is_some() {
            std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/record.schema.json"), generated).unwrap();
            return;
        }
        let is_current = generated == include_str!("../../docs/record.schema.json");
        assert!(is_current, "the record's types changed; run ISOPROF_WRITE_SCHEMA=1 cargo test --lib json_schema");
    }
}
