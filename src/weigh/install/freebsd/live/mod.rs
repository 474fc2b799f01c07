//! `--live`: a real `pkg install` in a throwaway jail.

mod jailed_pkg;
mod steps;

pub(super) use steps::{install, provision};
