//! The seccomp filter that hands a call to the tracer, and lets all others run at full speed.

use std::io;
use std::mem::offset_of;

use libc::{BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use nix::errno::Errno;

use super::calls::Abi;

const TRACE: sock_filter = step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE, 0, 0);
const ALLOW: sock_filter = step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0);

/// `if_true` and `if_false` are how many steps a comparison skips.
const fn step(code: u32, value: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: if_true, jf: if_false, k: value }
}

/// The caller needs CAP_SYS_ADMIN. The other way, `no_new_privs`, would change what a setuid program does.
pub fn install(abis: &[Abi]) -> io::Result<()> {
    let mut program = compile(abis);
    let header = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    // SAFETY: the header points at `len` instructions, which the kernel copies.
    Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &header) })?;
    Ok(())
}

/// What is not known goes to the tracer too. seccompiler would kill a process for a call of another architecture.
fn compile(abis: &[Abi]) -> Vec<sock_filter> {
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let mut program = vec![load(offset_of!(seccomp_data, arch))];
    for abi in abis {
        let mut part = vec![load(offset_of!(seccomp_data, nr)), step(BPF_JMP | BPF_JGT, abi.last_call, 0, 1), TRACE];
        part.extend(abi.calls.keys().flat_map(|&number| [step(BPF_JMP | BPF_JEQ, number, 0, 1), TRACE]));
        part.push(ALLOW);
        program.push(step(BPF_JMP | BPF_JEQ, abi.arch, 1, 0));
        program.push(step(BPF_JMP | BPF_JA, part.len() as u32, 0, 0));
        program.append(&mut part);
    }
    program.push(TRACE);
    program
}
