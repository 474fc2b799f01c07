//! `seccomp`: a small filter of isoprof's own, or a Docker or Podman profile.

mod profile;
mod program;

use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use nix::errno::Errno;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::fence::backend::fence::{Backend, Context, Fence, Launch};
use crate::fence::wire::refusal::Refusal;
use crate::record::FenceShape;
use profile::Policy;
use program::Instruction;

pub const BACKEND: Backend = Backend { name: "seccomp", launches: false, prepare: |context| prepare(context, false) };
/// For `--explain`, which measures the mitigations apart.
pub const WITHOUT_MITIGATIONS: Backend = Backend { prepare: |context| prepare(context, true), ..BACKEND };

const BUILT_IN: &str = include_str!("built-in.json");
/// Docker's own profile is about 13 KiB.
const LARGEST_PROFILE: u64 = 4 << 20;

struct Seccomp {
    policy: Policy,
    filter: Filter,
}

fn prepare(context: &Context, allow_speculation: bool) -> Result<Box<dyn Fence>> {
    let compile = |text: &[u8]| -> Result<Box<dyn Fence>> {
        let policy = Policy::parse(text, procfs::KernelVersion::current()?)?;
        let filter = Filter {
            program: program::compile(&policy)?,
            allow_speculation: allow_speculation || policy.allow_speculation,
        };
        Ok(Box::new(Seccomp { policy, filter }))
    };
    match &context.options.seccomp_profile {
        Some(path) => read(path)
            .and_then(|text| compile(&text))
            .with_context(|| format!("cannot use the profile {}", path.display())),
        None => compile(BUILT_IN.as_bytes()),
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    std::fs::File::open(path)?.take(LARGEST_PROFILE + 1).read_to_end(&mut text)?;
    ensure!(
        text.len() as u64 <= LARGEST_PROFILE,
        "it is over the limit of {} MiB for a profile",
        LARGEST_PROFILE >> 20
    );
    Ok(text)
}

#[cfg(fuzzing)]
pub fn fuzz(text: &[u8]) {
    let _ = Policy::parse(text, procfs::KernelVersion::new(6, 1, 0)).and_then(|policy| program::compile(&policy));
}

impl Fence for Seccomp {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<()> {
        launch.steps.push(Step::Seccomp(self.filter.clone()));
        Ok(())
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        let profile = context.options.seccomp_profile.as_ref().map(|path| path.display().to_string());
        let reading = self.policy.rules.iter().filter(|rule| !rule.conditions.is_empty()).count();
        shape
            .set("seccomp filter", profile.unwrap_or("built in: allows all but a few administrative calls".to_owned()));
        shape.set("seccomp rules", format!("{}, of which {reading} read an argument", self.policy.rules.len()));
        shape.left_out.extend(self.policy.left_out.iter().cloned());
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Filter {
    program: Vec<Instruction>,
    allow_speculation: bool,
}

impl Filter {
    pub fn install(self) -> Result<Vec<String>> {
        let flags = if self.allow_speculation { libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW } else { 0 };
        let mut program: Vec<_> =
            self.program.iter().map(|&(code, jt, jf, k)| libc::sock_filter { code, jt, jf, k }).collect();
        let header = libc::sock_fprog { len: program.len().try_into()?, filter: program.as_mut_ptr() };
        nix::sys::prctl::set_no_new_privs()?;
        // SAFETY: the header points at `len` instructions, which the kernel copies. seccompiler cannot pass flags.
        let installed = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &header) };
        Errno::result(installed).map_err(|errno| {
            let remedy = "use a kernel built with CONFIG_SECCOMP_FILTER, outside any sandbox that forbids filters";
            Refusal::unavailable(format!("the kernel refuses the filter: {}", errno.desc()), remedy)
        })?;
        // SAFETY: no system call has this number.
        let answer = Errno::result(unsafe { libc::syscall(program::WITNESS_CALL as libc::c_long) });
        ensure!(answer == Err(program::WITNESS_ERROR), "the filter did not refuse its witness call");
        Ok(vec![format!("a witness call fails with {:?}, which only this filter returns", program::WITNESS_ERROR)])
    }
}
