//! The processes of a pair of workers that is waiting for work, whose memory is to be weighed.

// Why there is no figure.
/// What was weighed would be a client, such as ssh or `docker exec`, and not the fence.
pub const OUT_OF_SIGHT: &str = "the worker does not descend from the wrapper, so the fence's processes are unknown";
pub const ONLY_THE_WORKER: &str = "it keeps no process beside the worker, and kernel memory is not counted";
pub const TOO_LITTLE: &str = "its processes hold too little to tell from a plain worker";

pub struct Idle {
    /// The id of the host's worker.
    pub host: u32,
    pub launcher: u32,
    /// The fenced worker's id, as it knows it.
    pub worker: u32,
    /// What each fence gave as its `process_mark`.
    pub marks: Vec<String>,
}
