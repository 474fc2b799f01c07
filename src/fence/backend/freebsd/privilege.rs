//! What this process is allowed to do.

use sysctl::{Ctl, Sysctl};

use crate::fence::wire::Refusal;

pub fn require_root(what: &str) -> Result<(), Refusal> {
    if nix::unistd::geteuid().is_root() {
        return Ok(());
    }
    Err(Refusal::unavailable(format!("only root can {what}"), "run isoprof as root"))
}

pub fn is_jailed() -> bool {
    let jailed = Ctl::new("security.jail.jailed").and_then(|control| control.value_string());
    jailed.is_ok_and(|value| value == "1")
}
