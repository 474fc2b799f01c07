//! Tracing on Linux. A seccomp [`filter`] stops the process at each of the [`calls`] that name a path, and a
//! [`tracer`] in a process of its own has the [`observer`] follow that path.

mod calls;
mod filter;
mod interpreter;
mod observer;
mod tracee;
mod tracer;

pub use tracer::{Tracer, read};
