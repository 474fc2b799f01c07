//! A worker's part in raising one fence.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// What a worker saw from inside that shows a fence to be up.
pub type Proof = Vec<String>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    /// The fence's name in the table of fences.
    pub fence: String,
    pub plan: Plan,
}

/// What a fence's outer part tells its inner part. Only that fence knows its type, so a new fence changes nothing here.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan(Box<RawValue>);

impl Plan {
    pub fn of(value: &impl Serialize) -> Result<Self> {
        let json = serde_json::value::to_raw_value(value).context("cannot tell the worker of its fence")?;
        Ok(Self(json))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.0.get()).context("the worker cannot read the plan of its fence")
    }
}
