//! Inside: the parts that this program plays when a run starts it again.

use std::ffi::OsString;

use super::hosting::built_in::{self, SERVER_ARGUMENT};
use super::hosting::keeper;
use super::hosting::messages::KEEPER_ARGUMENT;
use super::wire::WORKER_ARGUMENT;
use super::worker;

/// If a run started this process, as a worker or to look after a service, does that work and exits.
/// Otherwise returns at once.
///
/// Call it first in `main`, before any thread starts.
pub fn serve_if_worker() {
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let outcome = match words.as_slice() {
        [role] if role == WORKER_ARGUMENT => std::process::exit(worker::serve().is_err().into()),
        [role] if role == KEEPER_ARGUMENT => keeper::keep(),
        [role, arguments @ ..] if role == SERVER_ARGUMENT => built_in::serve(arguments),
        #[cfg(target_os = "linux")]
        [role] if role == super::backend::os::subordinate::OWNER_ARGUMENT => super::backend::os::subordinate::serve(),
        _ => return worker::note_that_program_can_serve(),
    };
    if let Err(error) = &outcome {
        eprintln!("{error:#}");
    }
    std::process::exit(outcome.is_err().into());
}
