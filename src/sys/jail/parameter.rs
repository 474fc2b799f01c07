//! From a setting in jail.conf to the parameter that jail_set(2) takes.

use std::collections::HashMap;

use ::jail::param::Value;
use anyhow::{Context, Result, bail};
use sysctl::{Ctl, Sysctl};

use super::conf::Setting;

const NODE: &str = "security.jail.param";

/// The running kernel's jail parameters, each with its sysctl format.
pub(super) struct Known(HashMap<String, String>);

impl Known {
    pub fn ask_kernel() -> Result<Self> {
        let mut formats = HashMap::new();
        for control in Ctl::new(NODE).context("this kernel has no jails")? {
            let control = control?;
            // One that has others below it, such as `allow.mount`, ends in a dot.
            let name = control.name()?[NODE.len()..].trim_matches('.').to_owned();
            formats.insert(name, control.info()?.fmt);
        }
        Ok(Self(formats))
    }

    /// `None` when the setting is not the kernel's, as `exec.start` is not.
    pub fn encode(&self, setting: &Setting) -> Result<Option<(String, Value)>> {
        let value = setting.value.as_deref();
        let invalid = || format!("{setting} is not a valid setting");
        if let Some(flag) = self.flag_behind(&setting.name) {
            let is_true = truth(value).with_context(invalid)?;
            let is_negated = flag != setting.name;
            let is_on = is_true != is_negated;
            // The kernel reads a flag's name and ignores its value.
            let name = if is_on { flag.to_owned() } else { negated(flag) };
            return Ok(Some((name, Value::Int(1))));
        }
        let Some(format) = self.0.get(&setting.name) else { return Ok(None) };
        let text = value.unwrap_or_default();
        let value = match format.trim_end_matches('\0') {
            "E,jailsys" => Value::Int(match value {
                Some("disable") => 0,
                Some("new") | None => 1,
                Some("inherit") => 2,
                Some(_) => bail!("{}: use new, inherit or disable", invalid()),
            }),
            "A" => Value::String(text.to_owned()),
            "I" => Value::Int(text.parse().with_context(invalid)?),
            "LU" => Value::Ulong(text.parse().with_context(invalid)?),
            _ => return Ok(None),
        };
        Ok(Some((setting.name.clone(), value)))
    }

    /// The flag that `name` stands for, plainly or negated: `allow.mount` for itself and for `allow.nomount`.
    fn flag_behind(&self, name: &str) -> Option<&str> {
        let flags = self.0.iter().filter(|(_, format)| format.starts_with('B'));
        flags.map(|(flag, _)| flag.as_str()).find(|flag| *flag == name || negated(flag) == name)
    }
}

fn negated(name: &str) -> String {
    match name.rsplit_once('.') {
        Some((node, leaf)) => format!("{node}.no{leaf}"),
        None => format!("no{name}"),
    }
}

fn truth(value: Option<&str>) -> Option<bool> {
    match value.map(str::to_ascii_lowercase).as_deref() {
        None | Some("true") => Some(true),
        Some("false") => Some(false),
        Some(number) => number.parse::<i64>().ok().map(|number| number != 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(text: &str) -> Result<Option<(String, Value)>> {
        Known::ask_kernel().unwrap().encode(&Setting::parse(text))
    }

    #[test]
    fn a_flag_is_off_however_that_is_spelled() {
        for off in ["allow.nomount", "allow.mount=0", "allow.mount=False", "allow.nomount=true"] {
            assert_eq!(encode(off).unwrap().unwrap().0, "allow.nomount", "{off}");
        }
        for on in ["allow.mount", "allow.mount=1", "allow.nomount=false"] {
            assert_eq!(encode(on).unwrap().unwrap().0, "allow.mount", "{on}");
        }
    }

    #[test]
    fn values_take_the_kernels_types() {
        assert_eq!(encode("ip4=inherit").unwrap().unwrap().1, Value::Int(2));
        assert_eq!(encode("securelevel=-1").unwrap().unwrap().1, Value::Int(-1));
        assert_eq!(encode("host.hostid=7").unwrap().unwrap().1, Value::Ulong(7));
        assert_eq!(encode("exec.start=/bin/sh").unwrap(), None);
        assert!(encode("securelevel=high").is_err());
    }
}
