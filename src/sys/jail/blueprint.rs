//! What sort of jail to make: one of isoprof's profiles, or the twin of a user's jail.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use ::jail::param::Value;
use anyhow::{Context, Result, bail, ensure};

use super::conf::{self, Definition, Setting};
use super::parameter::Known;
use crate::Watch;
use crate::sys::scratch::RunDir;

const PROFILES: [(&str, &str); 4] = [
    ("minimal", include_str!("../../../jail.conf.d/minimal.conf")),
    ("service", include_str!("../../../jail.conf.d/service.conf")),
    ("vnet", include_str!("../../../jail.conf.d/vnet.conf")),
    ("thin", include_str!("../../../jail.conf.d/thin.conf")),
];

/// Kernel parameters that make a jail that one jail, or that isoprof must set itself.
const NEVER_TAKEN: [&str; 7] = ["name", "jid", "path", "ip4.addr", "ip6.addr", "persist", "nopersist"];

/// What the kernel takes for `new` and `inherit`.
pub(super) const NEW: Value = Value::Int(1);
pub(super) const INHERIT: Value = Value::Int(2);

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
        let parameters = match network {
            Network::Host => [("ip4".to_owned(), INHERIT), ("ip6".to_owned(), INHERIT)].into(),
            Network::Private => [("vnet".to_owned(), NEW)].into(),
        };
        Self { parameters, ..Self::default() }
    }

    pub fn profile(run_dir: &RunDir, name: &str, watch: &dyn Watch) -> Result<Self> {
        let found = PROFILES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let (_, text) = found.with_context(|| format!("there is no jail profile {name}"))?;
        let file = run_dir.path().join("profile.conf");
        fs::write(&file, text)?;
        let definition = conf::read(&file, watch)?.pop().context("the profile defines no jail")?;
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
    pub fn twin(
        run_dir: &RunDir,
        given: &str,
        read_pipe: impl FnOnce(&Path) -> Result<Vec<u8>>,
        watch: &dyn Watch,
    ) -> Result<(Self, String)> {
        let (file, wanted) = match given.rsplit_once(':') {
            Some((file, name)) if !Path::new(given).exists() => (file, Some(name.trim())),
            _ => (given, None),
        };
        let path = readable_twice(Path::new(file), run_dir, read_pipe)?;
        let jail = choose(conf::read(&path, watch)?, file, wanted)?;
        let name = jail.name.clone();
        let mut twin = Self::from_kernel_parameters(jail).with_context(|| format!("in {file}"))?;
        twin.left_out.extend(conf::read_jid(&path, &name, run_dir.path(), watch)?);
        Ok((twin, name))
    }

    fn from_kernel_parameters(definition: Definition) -> Result<Self> {
        let known = Known::ask_kernel()?;
        let mut blueprint = Self::default();
        for setting in definition.settings {
            let is_never_taken = NEVER_TAKEN.contains(&setting.name.as_str());
            let parameter = if is_never_taken { None } else { known.encode(&setting)? };
            match parameter {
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
        self.parameters.get("vnet") == Some(&NEW)
    }

    /// A jail.conf in which jail(8) finds this jail, under `name` and with a root that is already mounted.
    pub(super) fn to_conf(&self, name: &str, root: &str) -> String {
        let mut own = vec![format!("path={root}"), "persist".to_owned(), "exec.clean".to_owned()];
        if let Some(boot) = &self.boot {
            own.push(format!("exec.start={boot}"));
        }
        let mut lines: String = own.iter().map(|text| Setting::parse(text).to_line()).collect();
        lines.extend(self.settings.iter().map(Setting::to_line));
        format!("{name} {{\n{lines}}}\n")
    }
}

/// jail(8) is given the file twice, so what a pipe holds is first copied into the run's directory.
fn readable_twice(file: &Path, run_dir: &RunDir, read_pipe: impl FnOnce(&Path) -> Result<Vec<u8>>) -> Result<PathBuf> {
    // /dev/stdin and its like are devices.
    let is_pipe = file.metadata().is_ok_and(|meta| meta.file_type().is_fifo() || meta.file_type().is_char_device());
    if !is_pipe {
        return Ok(file.to_owned());
    }
    let text = read_pipe(file).with_context(|| format!("cannot read {}", file.display()))?;
    let copy = run_dir.path().join("piped.conf");
    fs::write(&copy, text)?;
    Ok(copy)
}

/// The jail that was named, or else the only one in `file`.
fn choose(mut jails: Vec<Definition>, file: &str, wanted: Option<&str>) -> Result<Definition> {
    ensure!(!jails.is_empty(), "{file} defines no jail");
    let names: Vec<_> = jails.iter().map(|jail| jail.name.as_str()).collect();
    let names = names.join(", ");
    if let Some(name) = wanted {
        jails.retain(|jail| jail.name == name);
        ensure!(!jails.is_empty(), "{file} has no jail {name}; it defines {names}");
    }
    ensure!(jails.len() == 1, "{file} defines {names}; name one, as in --jail-conf {file}:NAME");
    Ok(jails.remove(0))
}
