//! What a parcel weighs.
#![allow(dead_code)]

mod cache;
mod decompress;
mod executables;
mod http;
mod limits;
mod packages;
