//! `capsicum`: capability mode, with the probes' file limited to read, write and seek.

use anyhow::Result;

use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, SelfImposed};
use crate::fence::wire::Refusal;

pub const BACKEND: Backend = Backend { prepare, enter: |_, workspace| inside::enter(workspace) };

fn prepare(_: &Context) -> Result<Box<dyn Fence>> {
    if let Err(error) = ::capsicum::get_mode() {
        let remedy = "boot a kernel with options CAPABILITY_MODE and CAPABILITIES, as GENERIC has";
        return Err(Refusal::unavailable(format!("the kernel has no Capsicum: {error}"), remedy).into());
    }
    SelfImposed::of(&(), &[("rights", "CAP_READ, CAP_WRITE, CAP_SEEK")])
}

mod inside {
    use ::capsicum::{CapRights, FileRights, Right};
    use anyhow::{Context as _, Result, ensure};
    use nix::errno::Errno;
    use nix::fcntl::{OFlag, open};
    use nix::sys::stat::{Mode, fstat};

    use crate::fence::probe::workspace::{FILE_NAME, Workspace};
    use crate::fence::wire::Proof;

    pub fn enter(workspace: &mut Workspace) -> Result<Proof> {
        let mut proof = Proof::new();
        // Where no file can be made, the probes that need one say so themselves.
        if let Ok(file) = workspace.file() {
            let mut rights = FileRights::new();
            rights.allow(Right::Read).allow(Right::Write).allow(Right::Seek);
            rights.limit(file).context("cannot limit the file's rights")?;
            ensure!(fstat(file).err() == Some(Errno::ENOTCAPABLE), "the file kept rights that were taken from it");
            proof.push("fstat on the limited descriptor fails with ENOTCAPABLE".to_owned());
        }
        ::capsicum::enter().context("cannot enter capability mode")?;
        let opened = open(FILE_NAME, OFlag::O_RDONLY, Mode::empty());
        ensure!(opened.err() == Some(Errno::ECAPMODE), "open is not refused");
        proof.push("open fails with ECAPMODE".to_owned());
        Ok(proof)
    }
}
