//! From what the user named to what is run: a parcel is unpacked or installed, and its command and port are chosen.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use nix::sys::signal::Signal;

use super::options::Options;
use crate::Watch;
use crate::fence::Refusal;
use crate::fence::hosting::site::Site;
use crate::fence::hosting::workload::{Origin, OriginKind, ParcelRoot, Workload};
use crate::record::{Parcel, ParcelKind};
use crate::spec::{Installed, Mount, Startup, Unpacked};
use crate::weigh::{self, ServedFiles};

/// What Docker gives an image that sets none.
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The built-in server, or a command of the host's.
pub fn of_the_host(options: &Options) -> Workload {
    let is_built_in = options.origin() == OriginKind::BuiltIn;
    Workload {
        origin: if is_built_in { Origin::BuiltIn } else { Origin::Host },
        argv: options.fences.command.clone(),
        argv_is_the_users: true,
        parcels_environment: Vec::new(),
        users_environment: options.environment.clone(),
        port: options.port.map(NonZeroU16::get),
        stop_signal: Signal::SIGTERM,
    }
}

/// Fetches the parcel `name` into the site, and does `work` with it. `weighed` gets its figures, even if it cannot be run.
pub fn with_a_parcel(
    name: &str,
    options: &Options,
    site: &Site,
    watch: &dyn Watch,
    weighed: &mut Option<Parcel>,
    work: impl FnOnce(Workload, &ServedFiles, &mut Parcel) -> Result<()>,
) -> Result<()> {
    match weigh::kind_of(name)? {
        ParcelKind::Pkg if !cfg!(target_os = "freebsd") => {
            bail!(Refusal::unavailable("its packages run only on FreeBSD", "serve it there, as root"))
        }
        ParcelKind::Pkg => {
            let zfs = options.fences.jail.zfs.as_deref();
            let (parcel, installed) = weigh::install_for_a_jail(name, &options.parcels, site.run_dir(), zfs, watch)?;
            let parcel = weighed.insert(parcel);
            let dir = installed.dir.clone();
            work(of_an_install(installed, options)?, &ServedFiles::installed(&dir), parcel)
        }
        kind if kind.is_install() => {
            bail!(Refusal::unavailable("it is a plan of an install, with no files to run", "serve an image of it"))
        }
        _ => weigh::unpack_for(name, &options.parcels, &site.root_dir()?, watch, |parcel, unpacked, files| {
            let parcel = weighed.insert(parcel);
            work(of_a_root(unpacked, options)?, files, parcel)
        })?,
    }
}

pub fn of_a_root(unpacked: Unpacked, options: &Options) -> Result<Workload> {
    check_platform(&unpacked)?;
    let Unpacked { dir, startup, withheld, .. } = unpacked;
    let root = ParcelRoot { withheld, ..root(dir, &startup, options)? };
    workload(root, startup, options)
}

fn of_an_install(installed: Installed, options: &Options) -> Result<Workload> {
    let mut startup = Startup::default();
    if options.fences.command.is_empty() {
        startup.cmd = match &installed.services[..] {
            [only] => ["/usr/sbin/service", only, "onestart"].map(str::to_owned).into(),
            [] => bail!("it installs no service; give a command after --"),
            several => bail!("it installs {}; choose one, as in -- service NAME onestart", several.join(" and ")),
        };
    }
    let root = ParcelRoot { snapshot: installed.snapshot, needs_base: true, ..root(installed.dir, &startup, options)? };
    workload(root, startup, options)
}

/// An emulator's cost would be taken for the service's.
fn check_platform(unpacked: &Unpacked) -> Result<(), Refusal> {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        "x86" => "386",
        other => other,
    };
    for (its, ours) in [(&unpacked.os, std::env::consts::OS), (&unpacked.architecture, architecture)] {
        if let Some(its) = its.as_ref().filter(|its| !its.eq_ignore_ascii_case(ours)) {
            let reason = format!("it is built for {its:.40}, and this machine is {ours}");
            return Err(Refusal::unavailable(reason, "serve it on such a machine, or choose another --platform"));
        }
    }
    Ok(())
}

fn root(dir: std::path::PathBuf, startup: &Startup, options: &Options) -> Result<ParcelRoot> {
    let resolved = |mount: &Mount| anyhow::Ok(Mount { from: mount.from.canonicalize()?, ..mount.clone() });
    Ok(ParcelRoot {
        dir,
        snapshot: None,
        needs_base: false,
        user: startup.user.clone(),
        working_dir: startup.working_dir.clone(),
        mounts: options.mounts.iter().map(resolved).collect::<Result<_>>()?,
        withheld: Vec::new(),
    })
}

fn workload(root: ParcelRoot, startup: Startup, options: &Options) -> Result<Workload> {
    let argv = if options.fences.command.is_empty() {
        startup.entrypoint.iter().chain(&startup.cmd).map(OsString::from).collect()
    } else {
        options.fences.command.clone()
    };
    argv.first().context("it names no program to run; give a command after --")?;
    Ok(Workload {
        argv,
        argv_is_the_users: !options.fences.command.is_empty(),
        parcels_environment: environment(&startup),
        users_environment: options.environment.clone(),
        port: port(&startup, options)?,
        stop_signal: startup.stop_signal.as_deref().and_then(signal).unwrap_or(Signal::SIGTERM),
        origin: Origin::Parcel(root),
    })
}

fn port(startup: &Startup, options: &Options) -> Result<Option<u16>> {
    match (options.port, &startup.tcp_ports[..]) {
        (Some(port), _) => Ok(Some(port.get())),
        (None, &[only]) => Ok(Some(only)),
        _ if options.tells_the_port() => Ok(None),
        (None, []) => bail!("it exposes no TCP port; name the one that it listens on with --port"),
        (None, several) => {
            let ports: Vec<_> = several.iter().take(8).map(u16::to_string).collect();
            bail!("it exposes the ports {}; choose one with --port", ports.join(", "))
        }
    }
}

/// The later of two settings of a name wins.
fn environment(startup: &Startup) -> Vec<(String, String)> {
    let usual = [("PATH", USUAL_PATH), ("HOME", startup.user.home.as_deref().unwrap_or("/"))];
    // An engine would fill in a name without a value, or one with a star, from the host's own variables.
    let is_plain = |name: &str| !name.is_empty() && !name.contains(['*', '\n', '\r']);
    let own = startup.environment.iter().filter_map(|entry| entry.split_once('=')).filter(|(name, _)| is_plain(name));
    usual.into_iter().chain(own).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// As in `SIGQUIT`, `quit` or `3`.
fn signal(name: &str) -> Option<Signal> {
    let name = name.trim().to_ascii_uppercase();
    match name.parse::<i32>() {
        Ok(number) => Signal::try_from(number).ok(),
        Err(_) => Signal::from_str(&format!("SIG{}", name.trim_start_matches("SIG"))).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_signal_is_read_as_docker_reads_it() {
        assert_eq!(["SIGQUIT", "quit", "3"].map(signal), [Some(Signal::SIGQUIT); 3]);
        assert_eq!(["SIGRTMIN+3", "0", ""].map(signal), [None; 3]);
    }

    #[test]
    fn an_image_cannot_ask_for_the_hosts_variables() {
        let startup =
            Startup { environment: ["TOKEN", "AWS_*=", "A=1"].map(str::to_owned).into(), ..Startup::default() };
        let names: Vec<_> = environment(&startup).into_iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["PATH", "HOME", "A"]);
    }
}
