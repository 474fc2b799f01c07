//! Both: the jails of one instance on FreeBSD.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::spec::User;

#[derive(Serialize, Deserialize)]
pub struct Blueprint {
    /// The jail whose network the generator uses. It has the host's files.
    pub network_jail: Option<i32>,
    /// The service's jail, which is a child of that one.
    pub jail: Option<i32>,
    pub user: Option<User>,
    /// Where the generator finds the service.
    pub host: Ipv4Addr,
}
