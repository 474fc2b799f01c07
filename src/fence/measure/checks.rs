//! Options that are out of range, or that do not go together. Each error is a message for the user.

use super::names::{self, ALL};
use crate::fence::backend::table::FenceId;
use crate::fence::options::{JailOptions, Options};
use crate::record::{CONTROL, Protocol};
use crate::sampling::schedule::{FEWEST_SAMPLES, MOST_SAMPLES};

const JAIL_PROFILES: [&str; 4] = ["minimal", "service", "vnet", "thin"];

pub fn check(options: &Options) -> Result<(), String> {
    check_ranges(options)?;
    check_protocol(options)?;
    check_pairs(options)?;
    check_command(options)?;
    check_jail(&options.jail)?;
    check_wrappers(options)
}

fn check_ranges(options: &Options) -> Result<(), &'static str> {
    if options.time.is_some_and(|time| time.is_zero()) {
        return Err("--time must be more than zero");
    }
    let margin_is_in_range = options.margin_pct > 0.0 && options.margin_pct < 100.0;
    if !margin_is_in_range {
        return Err("--margin must be between 0% and 100%");
    }
    if options.cpu_quota_pct.is_some_and(|quota| !(1.0..=100_000.0).contains(&quota)) {
        return Err("--cpu-quota is in percent of one CPU, from 1% to 100000%, such as 50%");
    }
    Ok(())
}

fn check_protocol(options: &Options) -> Result<(), &'static str> {
    let needs_pairs = options.explain || options.cpu_quota_pct.is_some() || !options.command.is_empty();
    if needs_pairs && options.protocol != Protocol::Paired {
        return Err("--explain, --cpu-quota and a command of your own need the paired protocol");
    }
    Ok(())
}

fn check_pairs(options: &Options) -> Result<(), String> {
    let Some(pairs) = options.pairs else { return Ok(()) };
    if !(FEWEST_SAMPLES..=MOST_SAMPLES).contains(&pairs) {
        return Err(format!("--pairs must be from {FEWEST_SAMPLES} to {MOST_SAMPLES}"));
    }
    if options.time.is_some() {
        return Err("give either --pairs or --time".to_owned());
    }
    if options.protocol != Protocol::Paired {
        return Err("--pairs needs the paired protocol".to_owned());
    }
    Ok(())
}

fn check_command(options: &Options) -> Result<(), String> {
    if options.command.is_empty() && (options.prepare.is_some() || options.input.is_some()) {
        return Err("--prepare and --input are for a command of your own; give one after --".to_owned());
    }
    let Some(input) = &options.input else { return Ok(()) };
    match input.metadata() {
        Ok(found) if found.is_dir() => Err(format!("--input {} is a directory", input.display())),
        // The preparation may make it.
        Err(error) if options.prepare.is_none() => Err(format!("cannot read --input {}: {error}", input.display())),
        _ => Ok(()),
    }
}

fn check_jail(JailOptions { zfs, profile, conf, running }: &JailOptions) -> Result<(), String> {
    let builds_a_jail = zfs.is_some() || profile.is_some() || conf.is_some();
    if running.is_some() && builds_a_jail {
        return Err("--jail measures a jail as it is, so it takes no --zfs, --jail-profile or --jail-conf".to_owned());
    }
    let Some(profile) = profile else { return Ok(()) };
    if conf.is_some() {
        return Err("give either --jail-profile or --jail-conf".to_owned());
    }
    if !JAIL_PROFILES.iter().any(|known| known.eq_ignore_ascii_case(profile)) {
        return Err(names::unknown("jail profile", profile, &JAIL_PROFILES));
    }
    Ok(())
}

fn check_wrappers(options: &Options) -> Result<(), String> {
    for (index, (name, words)) in options.wraps.iter().enumerate() {
        if name.is_empty() || name.contains(['+', ',']) || name.trim() != name {
            return Err(format!("'{name}' cannot name a wrapper: it needs a name without + or ,"));
        }
        let mut reserved = FenceId::public().map(FenceId::name).chain([CONTROL, ALL]);
        let is_reserved = reserved.any(|reserved| reserved.eq_ignore_ascii_case(name));
        let is_repeated = options.wraps[..index].iter().any(|(earlier, _)| earlier == name);
        if is_reserved || is_repeated {
            return Err(format!("the name {name} is taken; give the wrapper another, such as my-{name}"));
        }
        if words.is_empty() {
            return Err(format!("the wrapper {name} has no command"));
        }
    }
    if options.worker.is_some() && options.wraps.is_empty() {
        return Err("--worker names isoprof on the far side of a wrapper, so it needs --wrap".to_owned());
    }
    Ok(())
}
