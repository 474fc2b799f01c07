//! `call`: an empty function call, the bottom rung of the ladder.

use super::timed::{Prepared, repeating};
use super::workspace::Workspace;

#[inline(never)]
fn empty() {
    // Emits no instruction, but keeps the call from being optimised away.
    std::hint::black_box(());
}

pub fn prepare(_: &mut Workspace) -> Prepared {
    repeating(|| {
        empty();
        Ok(())
    })
}
