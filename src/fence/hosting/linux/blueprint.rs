//! Both: what a keeper on Linux builds around one instance.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::fence::backend::network_path::NetworkPath;
use crate::fence::backend::os::subordinate::SubordinateIds;
use crate::spec::{Mount, User};

/// The name of the machine, as a parcel sees it.
pub const HOSTNAME: &str = "isoprof";
/// In an instance's directory: where its root is mounted, and where a runtime notes its container.
pub const ROOT: &str = "root";
pub const CONTAINER_FILE: &str = "container";

#[derive(Serialize, Deserialize)]
pub struct Blueprint {
    pub ids: Ids,
    /// `None` leaves it on the host's network.
    pub network: Option<Network>,
    pub layer: Option<Layer>,
    pub start: Start,
}

/// Who the keeper is while it builds.
#[derive(Clone, Serialize, Deserialize)]
pub enum Ids {
    Callers,
    /// Root in a user namespace, which holds the caller and these.
    Mapped(Option<SubordinateIds>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Network {
    pub path: Option<Path>,
    /// Any user may listen on any port, as under Docker.
    pub opens_low_ports: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Path {
    pub kind: NetworkPath,
    pub ip: PathBuf,
    /// nft, pasta or slirp4netns.
    pub program: Option<PathBuf>,
}

/// A parcel's root, with a writable overlay.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layer {
    pub lower: PathBuf,
    pub working_dir: PathBuf,
    pub mounts: Vec<Mount>,
    /// A second place for it, which a user other than root can reach.
    pub also_at: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub enum Start {
    /// The process is the service, or a wrapper of the user's.
    Plain,
    /// The process is the service, in namespaces of its own. A parcel's has its user.
    InNamespaces(Option<User>),
    /// The process confines the service and stays beside it.
    Sandboxer(Option<User>),
    /// The process starts a container in the keeper's network, notes its pid, and leaves.
    Runtime { hides_network_sysctls: bool },
    /// The process starts a container with a network of the engine's making, notes it, and leaves.
    Engine(Noted),
}

/// What an engine writes in [`CONTAINER_FILE`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Noted {
    Pid,
    /// An id that is in the command line of the container's parent.
    Id,
}
