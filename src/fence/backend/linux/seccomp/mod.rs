//! `seccomp`: a small filter of isoprof's own, or a Docker or Podman profile.

mod profile;
mod program;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Backend, Fence, Plans};
use crate::fence::backend::launch::Launch;
use crate::record::FenceShape;
use profile::Policy;
use program::Instruction;

pub const BACKEND: Backend =
    Backend { prepare: |context| Ok(Box::new(load(context)?)), enter: |plan, _| inside::install(plan.read()?) };
/// For `--explain`, which measures the mitigations apart.
pub const WITHOUT_MITIGATIONS: Backend = Backend { prepare: prepare_without_mitigations, ..BACKEND };

const BUILT_IN: &[u8] = include_bytes!("built-in.json");

struct Seccomp {
    policy: Policy,
    filter: Filter,
}

#[derive(Serialize, Deserialize)]
struct Filter {
    program: Vec<Instruction>,
    allow_speculation: bool,
}

fn prepare_without_mitigations(context: &Context) -> Result<Box<dyn Fence>> {
    let mut seccomp = load(context)?;
    seccomp.filter.allow_speculation = true;
    Ok(Box::new(seccomp))
}

fn load(context: &Context) -> Result<Seccomp> {
    let Some(path) = &context.options.seccomp_profile else { return compile(BUILT_IN) };
    let compiled = context.read_input(path).and_then(|profile| compile(&profile));
    compiled.with_context(|| format!("cannot use the profile {}", path.display()))
}

/// The user's `--seccomp-profile`, in the forms that runtimes take.
pub struct RuntimeProfile {
    /// For Docker and Podman, which choose the entries themselves.
    pub text: String,
    pub for_a_bundle: serde_json::Value,
}

impl RuntimeProfile {
    pub fn asked_for(context: &Context) -> Result<Option<Self>> {
        let Some(path) = &context.options.seccomp_profile else { return Ok(None) };
        let profile = context.read_input(path).and_then(|bytes| Self::of(&bytes));
        profile.map(Some).with_context(|| format!("cannot use the profile {}", path.display()))
    }

    fn of(bytes: &[u8]) -> Result<Self> {
        let kernel = procfs::KernelVersion::current()?;
        // A fault in the profile must not be taken for a runtime that this machine cannot run.
        Policy::parse(bytes, kernel)?;
        let text = encoding_rs::UTF_8.decode(bytes).0.into_owned();
        Ok(Self { text, for_a_bundle: profile::for_a_bundle(bytes, kernel)? })
    }
}

fn compile(profile: &[u8]) -> Result<Seccomp> {
    let policy = Policy::parse(profile, procfs::KernelVersion::current()?)?;
    let filter = Filter { program: program::compile(&policy)?, allow_speculation: policy.allow_speculation };
    Ok(Seccomp { policy, filter })
}

/// Compiles `profile`, and drops the result.
#[cfg(feature = "fuzzing")]
pub fn fuzz(profile: &[u8]) {
    if let Ok(policy) = Policy::parse(profile, procfs::KernelVersion::new(6, 1, 0)) {
        let _ = program::compile(&policy);
    }
}

impl Fence for Seccomp {
    fn raise(&mut self, _: &Context, _: &mut Launch) -> Result<Plans> {
        Plans::fenced(&self.filter)
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        match &context.options.seccomp_profile {
            Some(path) => shape.set("seccomp filter", path.display().to_string()),
            None => shape.set("seccomp filter", "built in: allows all but a few administrative calls"),
        }
        let rules = &self.policy.rules;
        let reading = rules.iter().filter(|rule| !rule.conditions.is_empty()).count();
        shape.set("seccomp rules", format!("{}, of which {reading} read an argument", rules.len()));
        let mitigations = if self.filter.allow_speculation { "left as they are" } else { "as the kernel chooses" };
        shape.set("speculation mitigations", mitigations);
        shape.left_out.extend(self.policy.left_out.iter().cloned());
    }
}

mod inside {
    use anyhow::{Result, ensure};
    use nix::errno::Errno;

    use super::Filter;
    use super::program::{WITNESS_CALL, WITNESS_ERROR};
    use crate::fence::wire::{Proof, Refusal};

    pub(super) fn install(filter: Filter) -> Result<Proof> {
        let flags = if filter.allow_speculation { libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW } else { 0 };
        let mut program: Vec<_> =
            filter.program.iter().map(|&(code, jt, jf, k)| libc::sock_filter { code, jt, jf, k }).collect();
        let header = libc::sock_fprog { len: program.len().try_into()?, filter: program.as_mut_ptr() };
        nix::sys::prctl::set_no_new_privs()?;
        // SAFETY: the header points at `len` instructions, which the kernel copies. seccompiler cannot pass flags.
        let installed = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &header) };
        if let Err(errno) = Errno::result(installed) {
            let remedy = "use a kernel built with CONFIG_SECCOMP_FILTER, outside any sandbox that forbids filters";
            return Err(Refusal::unavailable(format!("the kernel refuses the filter: {}", errno.desc()), remedy).into());
        }
        // SAFETY: no system call has this number.
        let answer = Errno::result(unsafe { libc::syscall(WITNESS_CALL as libc::c_long) });
        ensure!(answer == Err(WITNESS_ERROR), "the filter did not refuse its witness call");
        Ok(vec![format!("a witness call fails with {WITNESS_ERROR:?}, which only this filter returns")])
    }
}
