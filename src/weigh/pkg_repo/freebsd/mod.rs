//! `--live`: a real `pkg install` in a throwaway jail.

mod jailed_pkg;
mod live;

pub(super) use live::install;
