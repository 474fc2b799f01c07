//! What the timed work needs of a fence.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;

use super::place::Place;
use crate::fence::probe;

/// Built once for a run. Fences and the protocol read its properties, and never ask which probes were chosen.
pub struct Job {
    /// The user's own program and its arguments.
    pub command: Option<Vec<OsString>>,
    /// How many runs of it have succeeded so far in each place.
    pub successes: RefCell<HashMap<Place, u64>>,
    pub files: Files,
    /// It may keep several CPUs busy, where a probe keeps one.
    pub uses_many_cpus: bool,
    /// Some of it is so quick that both sides must be kept on one CPU.
    pub needs_pinning: bool,
    /// One operation may take any time, so a long silence is no sign of a hang.
    pub runs_long: bool,
    /// It starts the system's `true`, of which a fence may have a copy of its own.
    #[cfg_attr(target_os = "linux", allow(dead_code, reason = "every fence there shows the host's"))]
    pub starts_true: bool,
}

/// The files that the work must find inside the fence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Files {
    /// The worker's own directory, and the system's programs and libraries.
    Own,
    /// All that it would find on the host, with the caller's working directory.
    Host,
}

impl Job {
    pub fn of_a_service(sees_hosts_files: bool) -> Self {
        let files = if sees_hosts_files { Files::Host } else { Files::Own };
        Self { files, uses_many_cpus: true, needs_pinning: false, runs_long: true, ..Self::new(&[], &[]) }
    }

    pub fn new(probes: &[&'static str], command: &[OsString]) -> Self {
        let has_command = !command.is_empty();
        Self {
            command: has_command.then(|| command.to_vec()),
            successes: RefCell::default(),
            files: if has_command { Files::Host } else { Files::Own },
            uses_many_cpus: has_command,
            // Pinned, a command would have one CPU for all of its threads.
            needs_pinning: probes != [probe::COMMAND],
            runs_long: has_command,
            starts_true: probes.contains(&probe::SPAWN),
        }
    }
}
