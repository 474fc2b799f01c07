//! Outside: selects the fences and probes, samples them, and builds the results.
//!
//! A [`trial`] is one fence over a whole run. Either [`turns`] or [`sequential`] asks it for one pair of workers after
//! another, and times the probes on each.

mod baseline;
pub mod checks;
mod cold_starts;
mod command_figures;
mod differences;
pub mod inspect;
mod live_pair;
pub mod names;
mod paired;
mod probe_choice;
mod raiser;
mod rate;
pub mod samples;
pub mod selection;
pub mod sequential;
pub mod stack;
pub mod trial;
pub mod turns;
mod workers;
