//! Standard error and the keyboard: progress, diagnostics and Ctrl-C.

use indicatif::{ProgressBar, ProgressStyle};

use super::signals::Signals;
use crate::Watch;
use crate::render::printable;

const BAR_STEPS: f64 = 1000.0;

pub(super) struct Terminal {
    /// Draws only when standard error is a terminal.
    bar: ProgressBar,
    pub signals: Signals,
}

impl Terminal {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:24} {elapsed:>3} {wide_msg}").expect("the template is valid");
        Self { bar: ProgressBar::new(BAR_STEPS as u64).with_style(style), signals: Signals::new() }
    }

    /// Takes the progress bar off the screen, before results are written.
    pub(super) fn end_progress(&self) {
        self.bar.finish_and_clear();
    }

    /// Writes one line of diagnostics.
    pub(super) fn complain(&self, message: &str) {
        let line = format!("isoprof: {}\n", printable(message));
        // With standard error closed there is nobody left to tell.
        let _ = self.bar.suspend(|| self.signals.write_all(std::io::stderr(), line.as_bytes()));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.end_progress();
    }
}

impl Watch for Terminal {
    fn stop_requested(&self) -> bool {
        self.signals.stop_requested()
    }

    fn progress(&self, step: &str, fraction: f64) {
        self.bar.set_message(printable(step));
        self.bar.set_position((fraction * BAR_STEPS) as u64);
    }

    fn notice(&self, message: &str) {
        self.complain(message);
    }
}
