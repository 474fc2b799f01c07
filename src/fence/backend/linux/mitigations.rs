//! The per-process speculation mitigations, which some kernels switch on with any seccomp filter.
//! Only `--explain` raises them alone.

use anyhow::{Result, bail};
use nix::errno::Errno;

use super::Step;
use crate::fence::backend::fence::{Backend, SelfImposed};

pub const BACKEND: Backend =
    Backend { name: "mitigations", launches: false, prepare: |_| SelfImposed::of(Step::Mitigations, &[]) };

// From linux/prctl.h. The libc crate has them for few targets.
const GET_CONTROL: libc::c_int = 52;
const SET_CONTROL: libc::c_int = 53;
const SPECULATION_OFF: libc::c_ulong = 1 << 2;
const FEATURES: [(libc::c_ulong, &str); 2] = [(0, "store bypass"), (1, "indirect branch")];

pub fn enter() -> Result<Vec<String>> {
    let control = |option, feature: libc::c_ulong, value: libc::c_ulong| {
        // SAFETY: both options take plain numbers.
        Errno::result(unsafe { libc::prctl(option, feature, value, 0 as libc::c_ulong, 0 as libc::c_ulong) })
    };
    let switch_off = |(feature, name)| {
        control(SET_CONTROL, feature, SPECULATION_OFF).ok()?;
        let state = control(GET_CONTROL, feature, 0).ok()? as libc::c_ulong;
        (state & SPECULATION_OFF != 0).then(|| format!("the kernel says that {name} speculation is off"))
    };
    let proof: Vec<_> = FEATURES.into_iter().filter_map(switch_off).collect();
    if proof.is_empty() {
        bail!("this kernel does not let a process choose its mitigations");
    }
    Ok(proof)
}
