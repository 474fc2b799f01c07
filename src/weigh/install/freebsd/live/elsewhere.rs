//! `--live` on a host that is not FreeBSD.

use anyhow::{Result, bail};

use super::plan::Plan;
use super::repository::Repository;
use crate::record::{Gap, LiveInstall};
use crate::spec::Installed;
use crate::sys::scratch::RunDir;
use crate::weigh::install::session::Session;

pub(super) fn install(_: &Plan, _: &Repository, _: Session) -> Result<(LiveInstall, Vec<Gap>)> {
    bail!("--live runs pkg in a jail, so it needs FreeBSD and root; the figures from the catalogue need neither")
}

pub(super) fn provision(_: &Plan, _: &Repository, _: Session, _: &RunDir, _: Option<&str>) -> Result<Installed> {
    bail!("packages are installed in a jail, which needs FreeBSD and root")
}
