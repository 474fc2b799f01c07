//! Docker's and Podman's seccomp profiles, reduced to the rules that apply on this machine.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, bail, ensure};
use procfs::KernelVersion;
use seccompiler::{SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
use serde::Deserialize;
use syscalls::Sysno;

/// The capabilities that Docker gives a container, which decide a profile's conditional entries.
const CAPABILITIES: [&str; 14] = [
    "CAP_AUDIT_WRITE",
    "CAP_CHOWN",
    "CAP_DAC_OVERRIDE",
    "CAP_FOWNER",
    "CAP_FSETID",
    "CAP_KILL",
    "CAP_MKNOD",
    "CAP_NET_BIND_SERVICE",
    "CAP_NET_RAW",
    "CAP_SETFCAP",
    "CAP_SETGID",
    "CAP_SETPCAP",
    "CAP_SETUID",
    "CAP_SYS_CHROOT",
];
/// No filter is longer than 4,096 instructions, and every rule takes several.
const MOST_RULES: usize = 4096;

/// A profile as it applies here.
#[derive(Debug, PartialEq)]
pub struct Policy {
    pub default: SeccompAction,
    pub rules: Vec<Rule>,
    pub allow_speculation: bool,
    pub left_out: BTreeSet<String>,
}

/// What happens to one system call when all of the conditions hold.
#[derive(Debug, PartialEq)]
pub struct Rule {
    pub call: i64,
    pub conditions: Vec<SeccompCondition>,
    pub action: SeccompAction,
}

// Go writes an empty list or table as `null`, hence the options.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Profile {
    default_action: String,
    default_errno_ret: Option<u16>,
    flags: Option<Vec<String>>,
    syscalls: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// The spelling of early Docker.
    name: Option<String>,
    names: Option<Vec<String>>,
    action: String,
    errno_ret: Option<u16>,
    args: Option<Vec<Argument>>,
    includes: Option<Requirements>,
    excludes: Option<Requirements>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Argument {
    index: u8,
    #[serde(default)]
    value: u64,
    #[serde(default)]
    value_two: u64,
    op: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Requirements {
    caps: Option<Vec<String>>,
    arches: Option<Vec<String>>,
    min_kernel: Option<String>,
}

impl Policy {
    pub fn parse(bytes: &[u8], kernel: KernelVersion) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let profile: Profile = serde_json::from_str(&text).context("it is not a seccomp profile in JSON")?;
        let default = action(&profile.default_action, profile.default_errno_ret)?;
        let default = default.context("SCMP_ACT_NOTIFY cannot be the default action")?;
        let flags = profile.flags.as_deref().unwrap_or_default();
        let allow_speculation = flags.iter().any(|flag| flag.trim() == "SECCOMP_FILTER_FLAG_SPEC_ALLOW");
        let mut policy = Self { default, rules: Vec::new(), allow_speculation, left_out: BTreeSet::new() };
        // As in libseccomp, the first rule without conditions settles a call.
        let mut settled = HashSet::new();
        for entry in profile.syscalls.iter().flatten() {
            if entry.applies(kernel)? {
                policy.add(entry, &mut settled)?;
            }
        }
        policy.rules.retain(|rule| rule.conditions.is_empty() || !settled.contains(&rule.call));
        Ok(policy)
    }

    fn add(&mut self, entry: &Entry, settled: &mut HashSet<i64>) -> Result<()> {
        let action = action(&entry.action, entry.errno_ret)?;
        let alternatives = entry.alternatives()?;
        let names = entry.name.iter().chain(entry.names.iter().flatten());
        for name in names.map(|name| name.trim()) {
            // A profile serves many architectures, and runtimes pass over the calls that this one lacks.
            let Ok(call) = name.parse::<Sysno>().map(|call| i64::from(call.id())) else { continue };
            let Some(action) = &action else {
                self.left_out.insert(format!("SCMP_ACT_NOTIFY for {name}, which needs a listener"));
                continue;
            };
            if *action == self.default {
                continue;
            }
            for conditions in &alternatives {
                if conditions.is_empty() {
                    let is_the_first = settled.insert(call);
                    if !is_the_first {
                        continue;
                    }
                }
                self.rules.push(Rule { call, conditions: conditions.clone(), action: action.clone() });
                ensure!(self.rules.len() <= MOST_RULES, "it is over the limit of {MOST_RULES} rules");
            }
        }
        Ok(())
    }
}

impl Entry {
    fn applies(&self, kernel: KernelVersion) -> Result<bool> {
        if let Some(includes) = &self.includes
            && includes.met(kernel)?.contains(&false)
        {
            return Ok(false);
        }
        if let Some(excludes) = &self.excludes
            && excludes.met(kernel)?.contains(&true)
        {
            return Ok(false);
        }
        Ok(true)
    }

    /// Sets of conditions, any of which matches. runc reads two conditions on one argument as alternatives.
    fn alternatives(&self) -> Result<Vec<Vec<SeccompCondition>>> {
        let arguments = self.args.as_deref().unwrap_or_default();
        let conditions = arguments.iter().map(Argument::condition).collect::<Result<Vec<_>>>()?;
        let distinct: HashSet<_> = arguments.iter().map(|argument| argument.index).collect();
        if distinct.len() == arguments.len() {
            return Ok(vec![conditions]);
        }
        Ok(conditions.into_iter().map(|condition| vec![condition]).collect())
    }
}

impl Requirements {
    /// One answer for each thing asked.
    fn met(&self, kernel: KernelVersion) -> Result<Vec<bool>> {
        let arch = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            same_in_go => same_in_go,
        };
        let mut met: Vec<_> = self.caps.iter().flatten().map(|name| CAPABILITIES.contains(&name.trim())).collect();
        let arches = self.arches.as_deref().unwrap_or_default();
        if !arches.is_empty() {
            met.push(arches.iter().any(|name| name.trim() == arch));
        }
        let version = self.min_kernel.as_deref().unwrap_or_default().trim();
        if !version.is_empty() {
            let oldest = kernel_version(version);
            let oldest = oldest.with_context(|| format!("minKernel '{version}' is not of the form 4.8"))?;
            met.push(kernel >= oldest);
        }
        Ok(met)
    }
}

fn kernel_version(text: &str) -> Option<KernelVersion> {
    let (major, minor) = text.split_once('.')?;
    Some(KernelVersion::new(major.parse().ok()?, minor.parse().ok()?, 0))
}

impl Argument {
    fn condition(&self) -> Result<SeccompCondition> {
        let (comparison, value) = match self.op.trim() {
            "SCMP_CMP_EQ" => (SeccompCmpOp::Eq, self.value),
            "SCMP_CMP_NE" => (SeccompCmpOp::Ne, self.value),
            "SCMP_CMP_LT" => (SeccompCmpOp::Lt, self.value),
            "SCMP_CMP_LE" => (SeccompCmpOp::Le, self.value),
            "SCMP_CMP_GT" => (SeccompCmpOp::Gt, self.value),
            "SCMP_CMP_GE" => (SeccompCmpOp::Ge, self.value),
            "SCMP_CMP_MASKED_EQ" => (SeccompCmpOp::MaskedEq(self.value), self.value_two),
            other => bail!("'{other}' is not a comparison such as SCMP_CMP_EQ"),
        };
        Ok(SeccompCondition::new(self.index, SeccompCmpArgLen::Qword, comparison, value)?)
    }
}

/// `None` for a notification, which no one here would answer.
fn action(name: &str, errno: Option<u16>) -> Result<Option<SeccompAction>> {
    let errno = errno.map_or(libc::EPERM as u32, u32::from);
    Ok(Some(match name.trim() {
        "SCMP_ACT_ALLOW" => SeccompAction::Allow,
        "SCMP_ACT_LOG" => SeccompAction::Log,
        "SCMP_ACT_ERRNO" => SeccompAction::Errno(errno),
        // With no tracer, the call fails with ENOSYS whatever the number.
        "SCMP_ACT_TRACE" => SeccompAction::Trace(0),
        "SCMP_ACT_TRAP" => SeccompAction::Trap,
        // A worker that lost only its main thread would hang.
        "SCMP_ACT_KILL" | "SCMP_ACT_KILL_THREAD" | "SCMP_ACT_KILL_PROCESS" => SeccompAction::KillProcess,
        "SCMP_ACT_NOTIFY" => return Ok(None),
        other => bail!("'{other}' is not an action such as SCMP_ACT_ALLOW"),
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn policy(entries: Value) -> Result<Policy> {
        let profile = json!({ "defaultAction": "SCMP_ACT_ERRNO", "syscalls": entries });
        Policy::parse(profile.to_string().as_bytes(), KernelVersion::new(5, 10, 0))
    }

    #[test]
    fn an_entry_applies_by_capability_architecture_and_kernel() {
        let applies = |key: &str, wanted: Value| {
            !policy(json!([{ "names": ["read"], "action": "SCMP_ACT_ALLOW", key: wanted }])).unwrap().rules.is_empty()
        };
        assert!(applies("includes", json!({ "caps": ["CAP_CHOWN"], "minKernel": "4.8" })));
        assert!(!applies("includes", json!({ "caps": ["CAP_CHOWN", "CAP_SYS_ADMIN"] })));
        assert!(!applies("includes", json!({ "minKernel": "5.11" })));
        assert!(!applies("includes", json!({ "arches": ["vax"] })));
        assert!(applies("excludes", json!({ "caps": ["CAP_SYS_ADMIN"], "arches": null })));
        assert!(!applies("excludes", json!({ "caps": ["CAP_SYS_ADMIN", "CAP_CHOWN"] })));
    }

    #[test]
    fn the_first_plain_rule_settles_a_call() {
        let first = json!({ "index": 0, "value": 1, "op": "SCMP_CMP_EQ" });
        let policy = policy(json!([
            { "names": ["read", "write"], "action": "SCMP_ACT_TRAP", "args": [first, first] },
            { "names": ["read", "not_on_this_machine"], "action": "SCMP_ACT_ALLOW", "args": null },
            { "name": "read", "action": "SCMP_ACT_KILL" },
        ]));
        let rules: Vec<_> = policy.unwrap().rules.into_iter().map(|rule| (rule.call, rule.action)).collect();
        let write = (Sysno::write.id().into(), SeccompAction::Trap);
        assert_eq!(rules, [write.clone(), write, (Sysno::read.id().into(), SeccompAction::Allow)]);
    }

    #[test]
    fn a_wrong_word_is_named() {
        let error = policy(json!([{ "names": ["read"], "action": "ALLOW" }])).unwrap_err();
        assert!(error.to_string().contains("'ALLOW' is not an action"), "{error}");
    }
}
