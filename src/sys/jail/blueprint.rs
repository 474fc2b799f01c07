//! What sort of jail to make: one of isoprof's profiles, or the twin of a user's jail.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use ::jail::param::Value;
use anyhow::{Context, Result, bail};

use super::conf::{self, Definition, Setting};
use super::parameter::Known;
use crate::sys::scratch::RunDir;

const PROFILES: [(&str, &str); 4] = [
    ("minimal", include_str!("../../../jail.conf.d/minimal.conf")),
    ("service", include_str!("../../../jail.conf.d/service.conf")),
    ("vnet", include_str!("../../../jail.conf.d/vnet.conf")),
    ("thin", include_str!("../../../jail.conf.d/thin.conf")),
];

/// Kernel parameters that make a jail that one jail, or that isoprof must set itself.
const NEVER_TAKEN: [&str; 7] = ["name", "jid", "path", "ip4.addr", "ip6.addr", "persist", "nopersist"];

#[derive(Clone, Copy)]
pub(crate) enum Network {
    /// The host's addresses.
    Host,
    /// A stack of its own, with nothing but a loopback.
    Private,
}

#[derive(Default)]
pub(crate) struct Blueprint {
    /// The kernel parameters, as they were written.
    pub settings: Vec<Setting>,
    pub(super) parameters: HashMap<String, Value>,
    /// A shell command that boots the jail. Only isoprof's own profiles have one.
    pub boot: Option<String>,
    /// The whole root is reached through nullfs.
    pub on_nullfs: bool,
    /// The settings of a user's jail that its twin lacks.
    pub left_out: Vec<Setting>,
}

impl Blueprint {
    pub fn with_network(network: Network) -> Self {
        let (inherit, new) = (Value::Int(2), Value::Int(1));
        let parameters = match network {
            Network::Host => vec![("ip4".to_owned(), inherit.clone()), ("ip6".to_owned(), inherit)],
            Network::Private => vec![("vnet".to_owned(), new)],
        };
        Self { parameters: parameters.into_iter().collect(), ..Self::default() }
    }

    pub fn profile(run_dir: &RunDir, name: &str) -> Result<Self> {
        let found = PROFILES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let file = run_dir.path().join("profile.conf");
        fs::write(&file, found.with_context(|| format!("there is no jail profile {name}"))?.1)?;
        let definition = conf::read(&file)?.pop().context("the profile defines no jail")?;
        let mut blueprint = Self::from_kernel_parameters(definition)?;
        // isoprof supplies the root, its mounts and the loopback itself.
        for setting in std::mem::take(&mut blueprint.left_out) {
            match setting.name.as_str() {
                "exec.start" => blueprint.boot = setting.value,
                "mount" => blueprint.on_nullfs = true,
                "vnet" => bail!("this kernel was built without VIMAGE, which a vnet jail needs"),
                _ => {}
            }
        }
        Ok(blueprint)
    }

    /// `given` is `FILE[:NAME]`. Also returns the name of the jail that was chosen.
    pub fn twin(run_dir: &RunDir, given: &str) -> Result<(Self, String)> {
        let split = given.rsplit_once(':').filter(|_| !Path::new(given).exists());
        let (file, wanted) = split.map_or((given, None), |(file, name)| (file, Some(name.trim())));
        let mut jails = conf::read(Path::new(file))?;
        let names = jails.iter().map(|jail| jail.name.as_str()).collect::<Vec<_>>().join(", ");
        jails.retain(|jail| wanted.is_none_or(|name| name == jail.name));
        match (jails.pop(), wanted) {
            _ if names.is_empty() => bail!("{file} defines no jail"),
            (None, Some(name)) => bail!("{file} has no jail {name}; it defines {names}"),
            (Some(jail), _) if jails.is_empty() => {
                let name = jail.name.clone();
                let mut twin = Self::from_kernel_parameters(jail).with_context(|| format!("in {file}"))?;
                twin.left_out.extend(conf::read_jid(Path::new(file), &name, run_dir.path())?);
                Ok((twin, name))
            }
            _ => bail!("{file} defines {names}; name one, as in --jail-conf {file}:NAME"),
        }
    }

    fn from_kernel_parameters(definition: Definition) -> Result<Self> {
        let (known, mut blueprint) = (Known::ask_kernel()?, Self::default());
        for setting in definition.settings {
            let taken = !NEVER_TAKEN.contains(&setting.name.as_str());
            match if taken { known.encode(&setting)? } else { None } {
                Some((name, value)) => {
                    blueprint.parameters.insert(name, value);
                    blueprint.settings.push(setting);
                }
                None => blueprint.left_out.push(setting),
            }
        }
        Ok(blueprint)
    }

    pub fn has_vnet(&self) -> bool {
        self.parameters.get("vnet") == Some(&Value::Int(1))
    }

    /// A jail.conf in which jail(8) finds this jail, under `name` and with a root that is already mounted.
    pub(super) fn to_conf(&self, name: &str, root: &str) -> String {
        let own = [format!("path={root}"), "persist".to_owned(), "exec.clean".to_owned()];
        let own = own.into_iter().chain(self.boot.iter().map(|boot| format!("exec.start={boot}")));
        let settings = own.map(|text| Setting::parse(&text)).chain(self.settings.iter().cloned());
        format!("{name} {{\n{}}}\n", settings.map(|setting| setting.to_line()).collect::<String>())
    }
}
