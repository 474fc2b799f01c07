//! The properties that a worker reports of its surroundings, to be set beside the host's.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One property. It displays as its name in a record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fact {
    Os,
    Kernel,
    Cpu,
    Hypervisor,
    EmulatedProcessor,
    /// The state of the kernel's defence against the named flaw.
    Mitigation(String),
    User,
    AllowedCpus,
    FileSystem,
    // Linux and FreeBSD.
    OpenFilesLimit,
    ProcessLimit,
    StackLimit,
    AddressSpaceLimit,
    LockedMemoryLimit,
    // Linux.
    Namespace(Namespace),
    SeccompFilters,
    NoNewPrivileges,
    Capabilities,
    StoreBypass,
    IndirectBranch,
    Cgroup,
    CpuQuota,
    MemoryLimit,
    SecurityLabel,
    Traced,
    RootDirectory,
    // FreeBSD.
    Jailed,
    Vnet,
    Hostname,
    Securelevel,
    CapabilityMode,
}

impl Fact {
    /// The value of a fact that is a switch, when it is on.
    pub const ON: &str = "yes";

    pub fn is_limit(&self) -> bool {
        let is_of_a_group = matches!(self, Self::CpuQuota | Self::MemoryLimit | Self::AllowedCpus);
        let is_of_a_process = matches!(
            self,
            Self::OpenFilesLimit
                | Self::ProcessLimit
                | Self::StackLimit
                | Self::AddressSpaceLimit
                | Self::LockedMemoryLimit
        );
        is_of_a_group || is_of_a_process
    }

    pub fn is_mitigation(&self) -> bool {
        matches!(self, Self::Mitigation(_))
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = match self {
            Self::Mitigation(flaw) => return write!(f, "mitigation {flaw}"),
            Self::Namespace(namespace) => return write!(f, "{} namespace", namespace.name()),
            Self::Os => "os",
            Self::Kernel => "kernel",
            Self::Cpu => "cpu",
            Self::Hypervisor => "hypervisor",
            Self::EmulatedProcessor => "processor",
            Self::User => "user",
            Self::AllowedCpus => "allowed cpus",
            Self::FileSystem => "file system",
            Self::OpenFilesLimit => "limit on open files",
            Self::ProcessLimit => "limit on processes",
            Self::StackLimit => "limit on the stack",
            Self::AddressSpaceLimit => "limit on address space",
            Self::LockedMemoryLimit => "limit on locked memory",
            Self::SeccompFilters => "seccomp filters",
            Self::NoNewPrivileges => "no new privileges",
            Self::Capabilities => "capabilities",
            Self::StoreBypass => "store bypass speculation",
            Self::IndirectBranch => "indirect branch speculation",
            Self::Cgroup => "cgroup",
            Self::CpuQuota => "cpu quota",
            Self::MemoryLimit => "memory limit",
            Self::SecurityLabel => "security label",
            Self::Traced => "traced",
            Self::RootDirectory => "root directory",
            Self::Jailed => "jailed",
            Self::Vnet => "vnet",
            Self::Hostname => "hostname",
            Self::Securelevel => "securelevel",
            Self::CapabilityMode => "capability mode",
        };
        f.write_str(name)
    }
}

/// A kind of Linux namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Namespace {
    Cgroup,
    Ipc,
    Mount,
    Net,
    Pid,
    Time,
    User,
    Uts,
}

impl Namespace {
    pub const ALL: [Self; 8] =
        [Self::Cgroup, Self::Ipc, Self::Mount, Self::Net, Self::Pid, Self::Time, Self::User, Self::Uts];

    /// As in /proc/self/ns.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cgroup => "cgroup",
            Self::Ipc => "ipc",
            Self::Mount => "mnt",
            Self::Net => "net",
            Self::Pid => "pid",
            Self::Time => "time",
            Self::User => "user",
            Self::Uts => "uts",
        }
    }
}

/// Facts with their values. It is a list because a key in JSON can only be text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts(Vec<(Fact, String)>);

impl Facts {
    pub fn get(&self, wanted: &Fact) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(fact, _)| fact == wanted)?;
        Some(value)
    }

    /// A value of `None` changes nothing.
    pub fn set(&mut self, fact: Fact, value: impl Into<Option<String>>) {
        if let Some(value) = value.into() {
            self.0.retain(|(earlier, _)| *earlier != fact);
            self.0.push((fact, value));
        }
    }

    pub fn known(&self) -> impl Iterator<Item = &Fact> {
        self.0.iter().map(|(fact, _)| fact)
    }
}
