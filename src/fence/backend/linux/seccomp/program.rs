//! From a policy to one BPF program.
//!
//! seccompiler gives a filter one action, and a profile has several. So each action is compiled alone, and where
//! that part would report no match, it jumps to the next.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use nix::errno::Errno;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule, TargetArch};

use super::profile::Policy;
use crate::fence::wire::Refusal;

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

/// The system calls that get one action, each with the rules under which it does. An empty list always matches.
struct Part {
    action: SeccompAction,
    calls: BTreeMap<i64, Vec<SeccompRule>>,
}

pub fn compile(policy: &Policy) -> Result<Vec<Instruction>> {
    let Ok(arch) = TargetArch::try_from(std::env::consts::ARCH) else {
        let remedy = "measure a runtime's filter with podman";
        return Err(Refusal::unavailable("isoprof cannot build a filter for this processor", remedy).into());
    };
    let mut program = Vec::new();
    for Part { action, calls } in parts(policy)? {
        let filter = SeccompFilter::new(calls, NO_MATCH, action, arch)?;
        let compiled = BpfProgram::try_from(filter)?;
        for (index, step) in compiled.iter().enumerate() {
            if step.code == RETURN && step.k == u32::from(NO_MATCH) {
                let to_next_part = compiled.len() - index - 1;
                program.push((JUMP, 0, 0, to_next_part as u32));
            } else {
                program.push((step.code, step.jt, step.jf, step.k));
            }
        }
        ensure!(program.len() < MOST_INSTRUCTIONS, "it is over the kernel's limit of {MOST_INSTRUCTIONS} instructions");
    }
    program.push((RETURN, 0, 0, policy.default.clone().into()));
    Ok(program)
}

/// One for each action, the witness's first.
fn parts(policy: &Policy) -> Result<Vec<Part>> {
    let witness =
        Part { action: SeccompAction::Errno(WITNESS_ERROR as u32), calls: [(WITNESS_CALL, Vec::new())].into() };
    let mut parts = vec![witness];
    for rule in &policy.rules {
        let index = parts.iter().position(|part| part.action == rule.action).unwrap_or(parts.len());
        if index == parts.len() {
            parts.push(Part { action: rule.action.clone(), calls: BTreeMap::new() });
        }
        let rules = parts[index].calls.entry(rule.call).or_default();
        if !rule.conditions.is_empty() {
            rules.push(SeccompRule::new(rule.conditions.clone())?);
        }
    }
    Ok(parts)
}
