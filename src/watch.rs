//! How a caller follows a run and stops it early.

/// Follows a run. Both methods may be called from any thread, and often.
pub trait Watch: Sync {
    /// Whether the run should tidy up and return its results so far, marked as partial.
    fn stop_requested(&self) -> bool {
        false
    }

    /// The run is busy with `step`, and `fraction` of it is done, from 0 to 1.
    /// `step` may hold text from an image or a user.
    fn progress(&self, _step: &str, _fraction: f64) {}

    /// Something that the user should hear at once, such as a missing credential helper.
    fn notice(&self, _message: &str) {}
}

/// A run that nobody watches.
impl Watch for () {}
