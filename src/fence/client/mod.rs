//! Outside: starts workers and talks to them.

pub mod connection;
pub mod pair;
