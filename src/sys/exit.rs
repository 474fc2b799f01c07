//! How another program ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Shells and runtimes pass a child's signal on by exiting with this plus the signal's number.
const SIGNAL_BASE: i32 = 128;
const LAST_SIGNAL: i32 = 64;

/// The signal that ended the program, or that ended a child for which it speaks.
pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    let Some(code) = status.code() else { return status.signal() };
    let passed_on = code - SIGNAL_BASE;
    (1..=LAST_SIGNAL).contains(&passed_on).then_some(passed_on)
}

/// Whether the program gave up by itself, as opposed to succeeding or crashing.
pub fn is_ordinary_error(status: ExitStatus) -> bool {
    !status.success() && fatal_signal(status).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_is_no_ordinary_error_even_when_it_is_passed_on() {
        let exit = |code: i32| ExitStatus::from_raw(code << 8);
        assert_eq!(fatal_signal(ExitStatus::from_raw(libc::SIGSEGV)), Some(libc::SIGSEGV));
        assert_eq!(fatal_signal(exit(128 + libc::SIGSEGV)), Some(libc::SIGSEGV));
        let ordinary = [0, 1, 125, 128, 137, 255].map(|code| is_ordinary_error(exit(code)));
        assert_eq!(ordinary, [false, true, true, true, false, true]);
    }
}
