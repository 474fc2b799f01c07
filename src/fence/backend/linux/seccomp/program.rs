//! From a policy to one BPF program.
//!
//! seccompiler gives a filter one action, and a profile has several. So each action is compiled alone, and where
//! that part would report no match, it jumps to the next.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use nix::errno::Errno;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule, TargetArch};

use super::profile::Policy;
use crate::fence::wire::refusal::Refusal;

/// The fields of a `sock_filter`.
pub type Instruction = (u16, u8, u8, u32);

/// Not a system call on any architecture. Whatever the profile says, the filter answers it with an error of its own.
pub const WITNESS_CALL: i64 = 4000;
pub const WITNESS_ERROR: Errno = Errno::EOWNERDEAD;

/// No profile yields this action.
const NO_MATCH: SeccompAction = SeccompAction::Trace(1);
const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;
const JUMP: u16 = (libc::BPF_JMP | libc::BPF_JA) as u16;
const MOST_INSTRUCTIONS: usize = libc::BPF_MAXINSNS as usize;

pub fn compile(policy: &Policy) -> Result<Vec<Instruction>> {
    let arch = TargetArch::try_from(std::env::consts::ARCH).map_err(|_| {
        Refusal::unavailable(
            "isoprof cannot build a filter for this processor",
            "measure a runtime's filter with podman",
        )
    })?;
    let mut parts = vec![(SeccompAction::Errno(WITNESS_ERROR as u32), BTreeMap::from([(WITNESS_CALL, Vec::new())]))];
    for rule in &policy.rules {
        let part = parts.iter().position(|(action, _)| *action == rule.action).unwrap_or_else(|| {
            parts.push((rule.action.clone(), BTreeMap::new()));
            parts.len() - 1
        });
        // A call with an empty list of rules always matches.
        let rules = parts[part].1.entry(rule.call).or_default();
        if !rule.conditions.is_empty() {
            rules.push(SeccompRule::new(rule.conditions.clone())?);
        }
    }
    let mut program = Vec::new();
    for (action, calls) in parts {
        let part = BpfProgram::try_from(SeccompFilter::new(calls, NO_MATCH, action, arch)?)?;
        program.extend(part.iter().enumerate().map(|(at, step)| match (step.code, step.k) {
            (RETURN, value) if value == u32::from(NO_MATCH) => (JUMP, 0, 0, (part.len() - at - 1) as u32),
            (code, k) => (code, step.jt, step.jf, k),
        }));
        ensure!(program.len() < MOST_INSTRUCTIONS, "it is over the kernel's limit of {MOST_INSTRUCTIONS} instructions");
    }
    program.push((RETURN, 0, 0, policy.default.clone().into()));
    Ok(program)
}
