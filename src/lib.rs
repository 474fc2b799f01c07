//! Measures what isolation costs.
//!
//! [`fence::measure`] times the same work on the host and inside a fence, and [`weigh::measure`] counts what an image or
//! a package install ships. [`weigh_in::measure`] does both. [`service::measure`] runs a service under each fence.
//! Each gives a [`Record`], which a [`render::Format`] writes out and [`record::read`] reads back.

#[doc(hidden)]
pub mod cli;
mod compare;
pub mod fence;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
pub mod record;
pub mod render;
mod sampling;
pub mod service;
#[doc(hidden)]
pub mod spec;
mod sys;
mod watch;
pub mod weigh;
pub mod weigh_in;

pub use record::Record;
pub use watch::Watch;
