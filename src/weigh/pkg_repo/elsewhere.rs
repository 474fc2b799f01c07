//! On a host that is not FreeBSD.

use anyhow::{Result, bail};

use super::abi::Abi;
use super::{DEFAULT_BRANCH, Prediction};
use crate::Watch;
use crate::record::LiveInstall;

pub(super) fn abi() -> Result<Abi> {
    Ok(Abi::freebsd(15, "amd64"))
}

pub(super) fn branch() -> String {
    DEFAULT_BRANCH.to_owned()
}

pub(super) fn install(_: &Prediction, _: &dyn Watch) -> Result<LiveInstall> {
    bail!("--live runs pkg in a jail, so it needs FreeBSD and root; the figures from the catalogue need neither")
}
