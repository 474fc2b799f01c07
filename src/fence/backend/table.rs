//! Every fence of every system. Selection, the defaults, the help text and the worker all read this one table.

use super::cpu_set;
use super::fence::Backend;
#[cfg(not(target_os = "macos"))]
use super::os;
use crate::record::CONTROL;

/// A row's backend, where the row is of the system that is being built for.
macro_rules! native {
    (Any, $backend:path) => {
        Some(&$backend)
    };
    (FreeBsd, $backend:path) => {
        cfg_select! { target_os = "freebsd" => { Some(&$backend) } _ => { None } }
    };
    (Linux, $backend:path) => {
        cfg_select! { target_os = "linux" => { Some(&$backend) } _ => { None } }
    };
}

/// Makes `FenceId` and its look-ups from the rows.
macro_rules! fences {
    ($($id:ident: $name:literal $(| $alias:literal)*, $system:ident, $family:ident, $offered:ident, $depth:literal,
       $backend:path;)*) => {
        /// A sort of fence. Those of other systems are known too, so that they are `unavailable` and not typing errors.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum FenceId { $($id),* }

        impl FenceId {
            const ALL: &[Self] = &[$(Self::$id),*];

            fn row(self) -> Row {
                match self {
                    $(Self::$id => Row {
                        name: $name,
                        aliases: &[$($alias),*],
                        system: System::$system,
                        family: Family::$family,
                        offered: Offered::$offered,
                        depth: $depth,
                    }),*
                }
            }

            /// `None` for a fence of another system.
            pub fn backend(self) -> Option<&'static Backend> {
                match self { $(Self::$id => native!($system, $backend)),* }
            }
        }
    };
}

fences! {
    // id         name and aliases         system   family     offered    depth  backend
    Jail:         "jail",                  FreeBsd, Kernel,    ByDefault, 1,     os::jail::BACKEND;
    Capsicum:     "capsicum",              FreeBsd, Kernel,    ByDefault, 2,     os::capsicum::BACKEND;
    Nullfs:       "nullfs",                FreeBsd, Kernel,    ToExplain, 1,     os::nullfs::BACKEND;
    Namespaces:   "namespaces",            Linux,   Kernel,    ByDefault, 2,     os::namespaces::BACKEND;
    Seccomp:      "seccomp",               Linux,   Kernel,    ByDefault, 5,     os::seccomp::BACKEND;
    Landlock:     "landlock",              Linux,   Kernel,    ByDefault, 4,     os::landlock::BACKEND;
    Overlayfs:    "overlayfs" | "overlay", Linux,   Kernel,    ByDefault, 3,     os::overlayfs::BACKEND;
    Cgroup:       "cgroup",                Linux,   Kernel,    ByDefault, 1,     os::cgroup::BACKEND;
    Bubblewrap:   "bubblewrap" | "bwrap",  Linux,   Sandboxer, OnRequest, 0,     os::runtime::bubblewrap::BACKEND;
    Runc:         "runc",                  Linux,   Container, OnRequest, 0,     os::runtime::oci::RUNC;
    Crun:         "crun",                  Linux,   Container, OnRequest, 0,     os::runtime::oci::CRUN;
    Gvisor:       "gvisor" | "runsc",      Linux,   Container, OnRequest, 0,     os::runtime::oci::GVISOR;
    Podman:       "podman",                Linux,   Container, OnRequest, 0,     os::runtime::podman::BACKEND;
    Docker:       "docker",                Linux,   Container, OnRequest, 0,     os::runtime::docker::BACKEND;
    SeccompAlone: "seccomp-alone",         Linux,   Kernel,    ToExplain, 5,     os::seccomp::WITHOUT_MITIGATIONS;
    Mitigations:  "mitigations",           Linux,   Kernel,    ToExplain, 1,     os::mitigations::BACKEND;
    CpuSet:       "cpu-set",               Any,     Kernel,    ToExplain, 1,     cpu_set::BACKEND;
}

/// Stacks that are measured by default, after the single fences.
const DEFAULT_STACKS: &[&[FenceId]] = &[&[FenceId::Jail, FenceId::Capsicum]];

struct Row {
    name: &'static str,
    aliases: &'static [&'static str],
    system: System,
    family: Family,
    offered: Offered,
    depth: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum System {
    FreeBsd,
    Linux,
    Any,
}

impl System {
    fn name(self) -> &'static str {
        match self {
            Self::FreeBsd => "FreeBSD",
            Self::Linux => "Linux",
            Self::Any => "any system",
        }
    }
}

/// Who raises a fence.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    /// isoprof itself, with system calls.
    Kernel,
    /// Another program, which confines a command.
    Sandboxer,
    /// Another program, which is made to run images.
    Container,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Offered {
    /// It is measured when no fence is named.
    ByDefault,
    /// It is measured when named, or with `all`.
    OnRequest,
    /// Only `--explain` raises it.
    ToExplain,
}

impl FenceId {
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn system_name(self) -> &'static str {
        self.row().system.name()
    }

    /// A stack raises its fences from the least depth to the greatest, since each may forbid what the ones before it
    /// need. Nothing can attach to a jail from capability mode, for example.
    pub fn depth(self) -> u8 {
        self.row().depth
    }

    /// Its worker is started by another program. A stack holds at most one such fence.
    pub fn launches(self) -> bool {
        self.row().family != Family::Kernel
    }

    pub fn is_container_runtime(self) -> bool {
        self.row().family == Family::Container
    }

    pub fn is_native(self) -> bool {
        self.backend().is_some()
    }

    /// Those that a user can name, of any system.
    pub fn public() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|id| id.row().offered != Offered::ToExplain)
    }

    /// By its name or an alias, in any case.
    pub fn from_user(word: &str) -> Option<Self> {
        let is_word = |name: &&str| name.eq_ignore_ascii_case(word);
        Self::public().find(|id| is_word(&id.name()) || id.row().aliases.iter().any(is_word))
    }

    pub fn from_wire(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|id| id.name() == name)
    }

    /// What `all` stands for on this system.
    pub fn all_native() -> Vec<Self> {
        let mut all: Vec<_> = Self::public().filter(|id| id.is_native()).collect();
        all.sort_by_key(|id| id.depth());
        all
    }

    /// The stacks that this system measures when no fence is named.
    pub fn defaults() -> Vec<Vec<Self>> {
        let singles = Self::public().filter(|id| id.row().offered == Offered::ByDefault);
        let mut stacks: Vec<_> = singles.map(|id| vec![id]).collect();
        stacks.extend(DEFAULT_STACKS.iter().map(|stack| stack.to_vec()));
        stacks.retain(|stack| stack.iter().all(|id| id.is_native()));
        stacks
    }
}

/// A paragraph that lists the fences, for `--help`.
pub fn help() -> String {
    let mut text = String::new();
    for system in [System::FreeBsd, System::Linux] {
        let names = |offered: Offered| {
            let rows = FenceId::public().map(FenceId::row);
            let chosen = rows.filter(|row| row.system == system && row.offered == offered);
            chosen.map(|row| row.name).collect::<Vec<_>>().join(", ")
        };
        text += &format!("{}: {}", system.name(), names(Offered::ByDefault));
        let on_request = names(Offered::OnRequest);
        if !on_request.is_empty() {
            text += &format!(" and, when named or with all, {on_request}");
        }
        text += ". ";
    }
    text + &format!("{CONTROL}, the host against itself, always runs.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_and_alias_finds_its_own_row() {
        for &id in FenceId::ALL {
            assert_eq!(FenceId::from_wire(id.name()), Some(id));
            let expected = (id.row().offered != Offered::ToExplain).then_some(id);
            for name in id.row().aliases.iter().chain([&id.name()]) {
                assert_eq!(FenceId::from_user(&name.to_uppercase()), expected);
            }
        }
    }
}
