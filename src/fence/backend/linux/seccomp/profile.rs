//! Docker's and Podman's seccomp profiles, reduced to the rules that apply on this machine.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, bail, ensure};
use nix::errno::Errno;
use procfs::KernelVersion;
use seccompiler::{SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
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

/// Runtimes read a profile with Go's JSON reader, which takes these keys in any case.
const KEYS: [&str; 21] = [
    "action",
    "architectures",
    "arches",
    "args",
    "caps",
    "defaultAction",
    "defaultErrno",
    "defaultErrnoRet",
    "errno",
    "errnoRet",
    "excludes",
    "flags",
    "includes",
    "index",
    "minKernel",
    "name",
    "names",
    "op",
    "syscalls",
    "value",
    "valueTwo",
];
const SPEC_ALLOW: &str = "SECCOMP_FILTER_FLAG_SPEC_ALLOW";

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
    /// Podman's spelling, by name.
    default_errno: Option<String>,
    architectures: Option<Vec<String>>,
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
    errno: Option<String>,
    args: Option<Vec<Argument>>,
    includes: Option<Requirements>,
    excludes: Option<Requirements>,
}

#[derive(Deserialize, Serialize)]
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

impl Profile {
    fn read(bytes: &[u8]) -> Result<Self> {
        const NOT_A_PROFILE: &str = "it is not a seccomp profile in JSON";
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let json = serde_json::from_str(&text).context(NOT_A_PROFILE)?;
        serde_json::from_value(with_usual_keys(json)?).context(NOT_A_PROFILE)
    }
}

fn with_usual_keys(json: Value) -> Result<Value> {
    match json {
        Value::Array(items) => items.into_iter().map(with_usual_keys).collect(),
        Value::Object(fields) => {
            let mut usual = Map::new();
            for (key, value) in fields {
                let known = KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(&key));
                let earlier = usual.insert(known.unwrap_or(&key).to_owned(), with_usual_keys(value)?);
                ensure!(earlier.is_none(), "it has the key '{key}' twice, in different cases");
            }
            Ok(usual.into())
        }
        plain => Ok(plain),
    }
}

/// The entries that apply here, as the `linux.seccomp` of a runtime's bundle.
pub fn for_a_bundle(bytes: &[u8], kernel: KernelVersion) -> Result<Value> {
    let profile = Profile::read(bytes)?;
    let mut syscalls = Vec::new();
    for entry in profile.syscalls.iter().flatten() {
        if entry.applies(kernel)? {
            syscalls.push(without_nulls(json!({
                "names": Vec::from_iter(entry.names()),
                "action": entry.action.trim(),
                "errnoRet": errno(entry.errno.as_deref(), entry.errno_ret)?,
                "args": entry.args,
            })));
        }
    }
    Ok(without_nulls(json!({
        "defaultAction": profile.default_action.trim(),
        "defaultErrnoRet": errno(profile.default_errno.as_deref(), profile.default_errno_ret)?,
        "architectures": profile.architectures,
        "flags": profile.flags,
        "syscalls": syscalls,
    })))
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// As in Podman, an error's name counts before its number.
fn errno(name: Option<&str>, number: Option<u16>) -> Result<Option<u16>> {
    let Some(name) = name.map(str::trim).filter(|name| !name.is_empty()) else { return Ok(number) };
    let by_name = || (1..=255).find(|&number| format!("{:?}", Errno::from_raw(number.into())) == name);
    let found = name.parse().ok().or_else(by_name);
    found.map(Some).with_context(|| format!("'{name}' is not an error such as EPERM"))
}

/// `None` for a call that this architecture lacks.
fn call_number(name: &str) -> Option<i64> {
    // The syscalls crate has its own name for this one on AArch64.
    let by_other_name = || if name == "newfstatat" { "fstatat".parse().ok() } else { None };
    let call: Sysno = name.parse().ok().or_else(by_other_name)?;
    Some(call.id().into())
}

impl Policy {
    pub fn parse(bytes: &[u8], kernel: KernelVersion) -> Result<Self> {
        let profile = Profile::read(bytes)?;
        let default_errno = errno(profile.default_errno.as_deref(), profile.default_errno_ret)?;
        let default = action(&profile.default_action, default_errno)?;
        let default = default.context("SCMP_ACT_NOTIFY cannot be the default action")?;
        // crun, and runc from 1.2, give this flag to a profile that has no list of flags.
        let allow_speculation =
            profile.flags.as_ref().is_none_or(|flags| flags.iter().any(|flag| flag.trim() == SPEC_ALLOW));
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
        let action = action(&entry.action, errno(entry.errno.as_deref(), entry.errno_ret)?)?;
        let alternatives = entry.alternatives()?;
        for name in entry.names() {
            // A profile serves many architectures, and runtimes pass over the calls that this one lacks.
            let Some(call) = call_number(name) else { continue };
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
    fn names(&self) -> impl Iterator<Item = &str> {
        self.name.iter().chain(self.names.iter().flatten()).map(|name| name.trim())
    }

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

    fn parse(profile: Value) -> Result<Policy> {
        Policy::parse(profile.to_string().as_bytes(), KernelVersion::new(5, 10, 0))
    }

    #[test]
    fn keys_are_read_in_any_case() {
        let usual = policy(json!([{ "names": ["read"], "action": "SCMP_ACT_ERRNO", "errnoRet": libc::ENOSYS,
            "args": [{ "index": 1, "value": 3, "valueTwo": 2, "op": "SCMP_CMP_MASKED_EQ" }] }]));
        let other = parse(json!({ "DefaultAction": "SCMP_ACT_ERRNO", "Syscalls": [
            { "Names": ["read"], "ACTION": "SCMP_ACT_ERRNO", "Errno": "ENOSYS",
              "Args": [{ "Index": 1, "Value": 3, "valuetwo": 2, "Op": "SCMP_CMP_MASKED_EQ" }] },
            { "names": ["write"], "action": "SCMP_ACT_ALLOW", "Includes": { "MinKernel": "9.0" } },
        ]}));
        assert_eq!(other.unwrap(), usual.unwrap());
        let twice = policy(json!([{ "names": [], "Names": [], "action": "SCMP_ACT_ALLOW" }]));
        assert!(twice.unwrap_err().to_string().contains("twice"));
    }

    #[test]
    fn speculation_is_allowed_unless_a_list_of_flags_leaves_it_out() {
        let allows =
            |flags| parse(json!({ "defaultAction": "SCMP_ACT_ALLOW", "flags": flags })).unwrap().allow_speculation;
        let lists = [Value::Null, json!([SPEC_ALLOW]), json!([]), json!(["SECCOMP_FILTER_FLAG_LOG"])];
        assert_eq!(lists.map(allows), [true, true, false, false]);
    }

    #[test]
    fn the_call_that_every_dynamic_program_makes_is_known_by_the_name_in_profiles() {
        assert_eq!(call_number("newfstatat"), Some(libc::SYS_newfstatat));
    }

    #[test]
    fn a_bundle_gets_only_the_entries_that_apply() {
        let profile = json!({ "defaultAction": "SCMP_ACT_ERRNO", "defaultErrno": "ENOSYS", "syscalls": [
            { "name": "read", "action": "SCMP_ACT_ALLOW", "args": null },
            { "names": ["mount"], "action": "SCMP_ACT_ALLOW", "includes": { "caps": ["CAP_SYS_ADMIN"] } },
        ]});
        let expected = json!({ "defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": libc::ENOSYS,
            "syscalls": [{ "names": ["read"], "action": "SCMP_ACT_ALLOW" }] });
        assert_eq!(for_a_bundle(profile.to_string().as_bytes(), KernelVersion::new(6, 1, 0)).unwrap(), expected);
    }
}
