//! Linux's fences, each checked by what a worker or a command finds inside it.

mod baselines;
mod broken_runtimes;
mod defaults;
mod dockerd;
mod kernel;
mod machine;
mod options;
mod runtimes;
mod seccomp;
mod storage;
mod stores;
