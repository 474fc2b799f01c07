//! Jails, ZFS and Capsicum on a FreeBSD kernel. The tests make their own jails and pools, and touch no others.
#![cfg(target_os = "freebsd")]

#[path = "../support/mod.rs"]
mod support;

mod capsicum;
mod host;
mod leftovers;
mod profiles;
mod rig;
mod running_jail;
mod serve;
mod served_root;
mod throwaway;
mod twin;
mod zfs;
