//! Both sides: what isoprof and a worker say to each other. It is one JSON value a line, over stdin and stdout.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux's fences use all of it"))]

mod fact;
mod message;
mod refusal;
mod step;
mod text;

pub use fact::{Fact, Facts, Namespace};
pub use message::*;
pub use refusal::Refusal;
pub use step::{Plan, Proof, Step};
pub use text::{QUOTED_BYTES, cpu_ranges, quote};
