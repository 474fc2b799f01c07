//! `--live` on a host that is not FreeBSD.

use anyhow::{Result, bail};

use super::plan::Plan;
use super::repository::Repository;
use crate::record::{Gap, LiveInstall};
use crate::weigh::install::session::Session;

pub(super) fn install(_: &Plan, _: &Repository, _: Session) -> Result<(LiveInstall, Vec<Gap>)> {
    bail!("--live runs pkg in a jail, so it needs FreeBSD and root; the figures from the catalogue need neither")
}
