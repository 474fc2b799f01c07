//! The per-process speculation mitigations, which some kernels switch on with any seccomp filter.
//! Only `--explain` raises them alone.

use crate::fence::backend::fence::{Backend, SelfImposed};

pub const BACKEND: Backend = Backend { prepare: |_| SelfImposed::of(&(), &[]), enter: |_, _| inside::enter() };

mod inside {
    use anyhow::{Result, ensure};
    use libc::{c_int, c_ulong};
    use nix::errno::Errno;

    use crate::fence::wire::Proof;

    // From linux/prctl.h. The libc crate has them for few targets.
    const GET_CONTROL: c_int = 52;
    const SET_CONTROL: c_int = 53;
    const SPECULATION_OFF: c_ulong = 1 << 2;
    const FEATURES: [(c_ulong, &str); 2] = [(0, "store bypass"), (1, "indirect branch")];

    pub fn enter() -> Result<Proof> {
        let mut proof = Proof::new();
        for (feature, name) in FEATURES {
            if switch_off(feature) == Ok(true) {
                proof.push(format!("the kernel says that {name} speculation is off"));
            }
        }
        ensure!(!proof.is_empty(), "this kernel does not let a process choose its mitigations");
        Ok(proof)
    }

    /// Returns whether it then reads back as off.
    fn switch_off(feature: c_ulong) -> nix::Result<bool> {
        control(SET_CONTROL, feature, SPECULATION_OFF)?;
        let state = control(GET_CONTROL, feature, 0)? as c_ulong;
        Ok(state & SPECULATION_OFF != 0)
    }

    fn control(option: c_int, feature: c_ulong, value: c_ulong) -> nix::Result<c_int> {
        // SAFETY: both options take plain numbers.
        Errno::result(unsafe { libc::prctl(option, feature, value, 0 as c_ulong, 0 as c_ulong) })
    }
}
