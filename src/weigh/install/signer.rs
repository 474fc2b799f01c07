//! Who vouches for an index, by the rules that all package managers share here.

use std::fmt::Display;

use anyhow::{Result, bail};

#[derive(Clone)]
pub(super) enum Signer {
    /// The trusted key with this fingerprint.
    Trusted(String),
    /// Nobody that we know, for this reason.
    Unknown(String),
}

impl Signer {
    /// Fails if nobody known has signed, though `requirement` gives a reason why somebody must.
    pub fn meeting(self, requirement: Option<impl Display>) -> Result<Self> {
        if let (Self::Unknown(doubt), Some(requirement)) = (&self, requirement) {
            bail!("{doubt}, but {requirement}");
        }
        Ok(self)
    }
}

/// What came of the signatures on one index. One good signature by a trusted key is enough.
#[derive(Default)]
pub(super) struct Tally {
    /// The fingerprint of a trusted key whose signature holds.
    pub trusted: Option<String>,
    /// The fingerprint of a key whose signature does not.
    pub bad: Option<String>,
    /// Why another signature proves nothing.
    pub doubt: Option<String>,
}

impl Tally {
    /// `subject` is what was signed, as in `the catalogue`.
    pub fn signer(self, subject: &str) -> Result<Signer> {
        match (self.trusted, self.bad) {
            (Some(fingerprint), _) => Ok(Signer::Trusted(fingerprint)),
            (None, Some(fingerprint)) => {
                bail!("its signature by the key {fingerprint} is bad: {subject} is damaged or has been altered")
            }
            (None, None) => Ok(Signer::Unknown(self.doubt.unwrap_or_else(|| format!("{subject} is not signed")))),
        }
    }
}
