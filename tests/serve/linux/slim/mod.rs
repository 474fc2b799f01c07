//! What a service uses, and the slim image of that.

mod destination;
mod elsewhere;
mod packages;
mod proof;
mod real;
mod specimen;
mod tracing;
