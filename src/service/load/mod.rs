//! The load generator. It knows a service only by an address and a source of sockets.

pub mod answer;
pub mod connection;
pub mod generator;
mod http;
pub mod kind;
mod redis;
pub mod transcript;
