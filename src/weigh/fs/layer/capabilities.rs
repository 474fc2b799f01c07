//! Linux file capabilities, which `setcap` stores in an extended attribute. The layout is `vfs_cap_data` in
//! `linux/capability.h`.

use serde::{Deserialize, Serialize};

/// By number.
const NAMES: &str = "chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable \
    net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot sys_ptrace \
    sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease audit_write audit_control \
    setfcap mac_override mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore";

/// The capabilities that a file permits or lets its process inherit, with one bit for each.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Capabilities(u64);

impl Capabilities {
    /// From the value of `security.capability`. One that the kernel would refuse grants nothing.
    pub fn parse(attribute: &[u8]) -> Self {
        let (words, rest) = attribute.as_chunks::<4>();
        let word = |index: usize| u64::from(u32::from_le_bytes(words[index]));
        if words.is_empty() || !rest.is_empty() {
            return Self::default();
        }
        let revision = word(0) >> 24;
        // Each half of the set has a permitted word and then an inheritable one.
        match (revision, words.len()) {
            (1, 3) => Self(word(1) | word(2)),
            (2, 5) | (3, 6) => Self(word(1) | word(2) | (word(3) | word(4)) << 32),
            _ => Self::default(),
        }
    }

    /// Whether a file of this mode can use any. They are granted only when it is run.
    pub fn apply_to(mode: u32) -> bool {
        mode & 0o111 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// As `getcap` spells them.
    pub fn names(self) -> Vec<String> {
        let name = |number: usize| match NAMES.split(' ').nth(number) {
            Some(name) => format!("cap_{name}"),
            None => number.to_string(),
        };
        (0..64).filter(|number| self.0 >> number & 1 == 1).map(name).collect()
    }
}
