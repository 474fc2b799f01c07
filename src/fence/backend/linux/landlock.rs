//! `landlock`: file access limited to the worker's own directory and the system's programs.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, SelfImposed};
use crate::fence::backend::job::Files;

pub const BACKEND: Backend = Backend { prepare, enter: |plan, _| inside::enter(plan.read()?) };

/// Where the rule is that allows the work. The kernel walks up from a file until a rule grants the access, so the
/// rule's distance is its cost.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Rule {
    OnOwnDirectory,
    OnRoot,
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    let (rule, setting) = match context.job.files {
        Files::Own => (Rule::OnOwnDirectory, "on the file's own directory; a rule further up costs more"),
        Files::Host => {
            (Rule::OnRoot, "on /, allowing all but making block devices, so each check walks the whole path")
        }
    };
    SelfImposed::of(&rule, &[("landlock rule", setting)])
}

mod inside {
    use std::fs::File;
    use std::io::ErrorKind;

    use anyhow::{Result, ensure};
    use landlock::{
        ABI, Access, AccessFs, LandlockStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules,
    };
    use nix::errno::Errno;
    use nix::sys::stat::{Mode, SFlag, mknod};

    use super::Rule;
    use crate::fence::wire::{Proof, Refusal};

    /// What `spawn` runs, and where the worker reads its own state.
    const READABLE: [&str; 9] = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/nix", "/gnu", "/proc", "/sys"];
    /// An older kernel enforces the rights that it knows, and the proof names its version.
    const RIGHTS: ABI = ABI::V5;

    pub(super) fn enter(rule: Rule) -> Result<Proof> {
        let version = abi_version(restrict(rule)?)?;
        let (attempt, refused) = match rule {
            Rule::OnOwnDirectory => {
                ("opening /", File::open("/").is_err_and(|error| error.kind() == ErrorKind::PermissionDenied))
            }
            // Without Landlock, mknod succeeds or fails with EPERM.
            Rule::OnRoot => {
                ("making a block device", mknod("device", SFlag::S_IFBLK, Mode::empty(), 0) == Err(Errno::EACCES))
            }
        };
        ensure!(refused, "Landlock did not refuse {attempt}");
        Ok(vec![format!("{attempt} fails with EACCES under Landlock ABI {version}")])
    }

    fn restrict(rule: Rule) -> Result<LandlockStatus> {
        let all = AccessFs::from_all(RIGHTS);
        let mut ruleset = Ruleset::default().handle_access(all)?.create()?;
        match rule {
            Rule::OnOwnDirectory => {
                // The later refusal only proves something if this works now.
                File::open("/")?;
                ruleset = ruleset.add_rules(path_beneath_rules(READABLE, AccessFs::from_read(RIGHTS)))?;
                ruleset = ruleset.add_rules(path_beneath_rules(["."], all))?;
            }
            Rule::OnRoot => ruleset = ruleset.add_rules(path_beneath_rules(["/"], all & !AccessFs::MakeBlock))?,
        }
        Ok(ruleset.restrict_self()?.landlock)
    }

    fn abi_version(status: LandlockStatus) -> Result<i32, Refusal> {
        match status {
            LandlockStatus::Available { effective_abi, kernel_abi } => Ok(kernel_abi.unwrap_or(effective_abi as i32)),
            LandlockStatus::NotEnabled => {
                let remedy = "add landlock to the kernel's lsm= boot parameter";
                Err(Refusal::unavailable("Landlock is built into this kernel but switched off", remedy))
            }
            LandlockStatus::NotImplemented => {
                let remedy =
                    "use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK, and no filter that hides it";
                Err(Refusal::unavailable("this kernel offers no Landlock", remedy))
            }
        }
    }
}
