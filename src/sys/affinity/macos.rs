//! macOS cannot keep a thread on a CPU.

use std::io;

pub fn current_cpu() -> Option<usize> {
    None
}

pub fn allowed_cpus() -> Option<Vec<usize>> {
    None
}

pub fn pin(_cpus: &[usize]) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn visit(cpu: usize) -> io::Result<()> {
    pin(&[cpu])
}
