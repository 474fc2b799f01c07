//! Everything that a person sees of a record: the formats, `report`, `diff`, budgets and `-o`.

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod budgets;
mod comment;
mod diff;
mod fleet;
mod formats;
mod headline;
mod hostile;
mod like_for_like;
mod made_up;
mod naming;
mod output;
mod pairing;
mod precious;
mod reading;
mod runtimes;
mod services;
mod signals;
mod slimmed;
mod snapshots;
mod terminal;
mod workspace;
