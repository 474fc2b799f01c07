//! Standard error and the keyboard: progress, diagnostics and Ctrl-C.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::Watch;
use crate::render::printable;

const BAR_STEPS: f64 = 1000.0;

pub(super) struct Terminal {
    /// Draws only when standard error is a terminal.
    bar: ProgressBar,
    interrupted: Arc<AtomicBool>,
}

impl Terminal {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:24} {elapsed:>3} {wide_msg}").expect("the template is valid");
        Self { bar: ProgressBar::new(BAR_STEPS as u64).with_style(style), interrupted: Arc::default() }
    }

    /// From here on a signal asks the run to stop, so that it can tidy up and keep its results.
    pub(super) fn catch_signals(&self) -> std::io::Result<()> {
        // SAFETY: no handler is installed yet, so none is lost. Under nohup a hang-up is ignored, and stays so.
        let under_nohup = unsafe { libc::signal(SIGHUP, libc::SIG_IGN) } == libc::SIG_IGN;
        for signal in [SIGINT, SIGTERM].into_iter().chain((!under_nohup).then_some(SIGHUP)) {
            signal_hook::flag::register(signal, Arc::clone(&self.interrupted))?;
        }
        Ok(())
    }

    /// Takes the progress bar off the screen, before results are written.
    pub(super) fn end_progress(&self) {
        self.bar.finish_and_clear();
    }

    /// Writes one line of diagnostics.
    pub(super) fn complain(&self, message: &str) {
        self.bar.suspend(|| {
            // With standard error closed there is nobody left to tell.
            let _ = writeln!(std::io::stderr(), "isoprof: {}", printable(message));
        });
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.end_progress();
    }
}

impl Watch for Terminal {
    fn stop_requested(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    fn progress(&self, step: &str, fraction: f64) {
        self.bar.set_message(printable(step));
        self.bar.set_position((fraction * BAR_STEPS) as u64);
    }

    fn notice(&self, message: &str) {
        self.complain(message);
    }
}
