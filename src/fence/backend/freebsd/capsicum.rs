//! `capsicum`: capability mode, with the probes' file limited to read, write and seek.

use ::capsicum::{CapRights, FileRights, Right};
use anyhow::{Context as _, Result, ensure};
use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::{Mode, fstat};

use super::Step;
use crate::fence::backend::fence::{Backend, Context, Fence, SelfImposed};
use crate::fence::probe::workspace::{FILE_NAME, Workspace};
use crate::fence::wire::refusal::Refusal;

pub const BACKEND: Backend = Backend { name: "capsicum", launches: false, prepare };

fn prepare(_: &Context) -> Result<Box<dyn Fence>> {
    let remedy = "boot a kernel with options CAPABILITY_MODE and CAPABILITIES, as GENERIC has";
    ::capsicum::get_mode()
        .map_err(|error| Refusal::unavailable(format!("the kernel has no Capsicum: {error}"), remedy))?;
    SelfImposed::of(Step::Capsicum, &[("rights", "CAP_READ, CAP_WRITE, CAP_SEEK")])
}

pub fn enter(workspace: &mut Workspace) -> Result<Vec<String>> {
    let mut proof = Vec::new();
    // Where no file can be made, the probes that need one say so themselves.
    if let Ok(file) = workspace.file() {
        let mut rights = FileRights::new();
        rights.allow(Right::Read).allow(Right::Write).allow(Right::Seek);
        rights.limit(file).context("cannot limit the file's rights")?;
        ensure!(fstat(file).err() == Some(Errno::ENOTCAPABLE), "the file kept rights that were taken from it");
        proof.push("fstat on the limited descriptor fails with ENOTCAPABLE".to_owned());
    }
    ::capsicum::enter().context("cannot enter capability mode")?;
    ensure!(open(FILE_NAME, OFlag::O_RDONLY, Mode::empty()).err() == Some(Errno::ECAPMODE), "open is not refused");
    proof.push("open fails with ECAPMODE".to_owned());
    Ok(proof)
}
