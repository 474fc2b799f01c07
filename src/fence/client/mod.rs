//! Outside: starts workers and talks to them. No call waits without a bound.

mod connection;
mod fault;
mod handle;
mod pair;
mod side;
mod timeouts;

pub use fault::Fault;
pub use pair::WorkerPair;
pub use side::{Side, Sides};
pub use timeouts::Timeouts;
