//! `call`: an empty function call, the bottom rung of the ladder.

use super::{Prepared, Workspace, repeating};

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
