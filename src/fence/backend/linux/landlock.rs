//! `landlock`: file access limited to the worker's own directory and the system's programs.

use std::fs::File;
use std::io::ErrorKind;

use anyhow::{Result, ensure};
use landlock::{ABI, Access, AccessFs, LandlockStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
use nix::errno::Errno;
use nix::sys::stat::{Mode, SFlag, mknod};

use super::Step;
use crate::fence::backend::fence::{Backend, SelfImposed};
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::refusal::Refusal;

pub const BACKEND: Backend = Backend {
    name: "landlock",
    launches: false,
    prepare: |context| {
        // The kernel walks up from the file until a rule grants the access, so the rule's distance is its cost.
        let rule = if context.times_a_command() {
            "on /, allowing all but making block devices, so each check walks the whole path"
        } else {
            "on the file's own directory; a rule further up costs more"
        };
        SelfImposed::of(Step::Landlock, &[("landlock rule", rule)])
    },
};

/// What `spawn` runs, and where the worker reads its own state.
const READABLE: [&str; 9] = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/nix", "/gnu", "/proc", "/sys"];
/// An older kernel enforces the rights that it knows, and the proof names its version.
const RIGHTS: ABI = ABI::V5;

pub fn enter(workspace: &Workspace) -> Result<Vec<String>> {
    let all = AccessFs::from_all(RIGHTS);
    let ruleset = Ruleset::default().handle_access(all)?.create()?;
    let ruleset = if workspace.command.is_some() {
        ruleset.add_rules(path_beneath_rules(["/"], all & !AccessFs::MakeBlock))?
    } else {
        File::open("/")?;
        let ruleset = ruleset.add_rules(path_beneath_rules(READABLE, AccessFs::from_read(RIGHTS)))?;
        ruleset.add_rules(path_beneath_rules(["."], all))?
    };
    let version = match ruleset.restrict_self()?.landlock {
        LandlockStatus::Available { effective_abi, kernel_abi } => kernel_abi.unwrap_or(effective_abi as i32),
        LandlockStatus::NotEnabled => {
            let remedy = "add landlock to the kernel's lsm= boot parameter";
            return Err(Refusal::unavailable("Landlock is built into this kernel but switched off", remedy).into());
        }
        LandlockStatus::NotImplemented => {
            let remedy = "use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK, and no filter that hides it";
            return Err(Refusal::unavailable("this kernel offers no Landlock", remedy).into());
        }
    };
    // Without Landlock, mknod succeeds or fails with EPERM.
    let (attempt, refused) = if workspace.command.is_some() {
        ("making a block device", mknod("device", SFlag::S_IFBLK, Mode::empty(), 0) == Err(Errno::EACCES))
    } else {
        ("opening /", File::open("/").is_err_and(|error| error.kind() == ErrorKind::PermissionDenied))
    };
    ensure!(refused, "Landlock did not refuse {attempt}");
    Ok(vec![format!("{attempt} fails with EACCES under Landlock ABI {version}")])
}
