//! From the names that a user typed to the fences and probes of a run.

use anyhow::Result;

use crate::fence::backend::fence::{Backend, Context, Fence};
use crate::fence::backend::os;
use crate::fence::backend::wrap::Wrap;
use crate::fence::options::Error;
use crate::fence::options::JailOptions;
use crate::fence::options::Options;
use crate::fence::probe;
use crate::fence::wire::refusal::Refusal;
use crate::record::Protocol;

const CONTROL: &str = "control";
const ALL: &str = "all";
const DEFAULT_PROBES: [&str; 3] = ["io", "syscall", "open"];
/// Every fence of every system, so that another system's is `unavailable` and not a typing error.
const FENCES: [(&str, &[&str]); 2] = [
    ("FreeBSD", &["jail", "capsicum"]),
    (
        "Linux",
        &[
            "namespaces",
            "seccomp",
            "landlock",
            "overlayfs",
            "cgroup",
            "bubblewrap",
            "runc",
            "crun",
            "gvisor",
            "podman",
            "docker",
        ],
    ),
];
/// Programs' names for the fences that they raise.
const ALIASES: [(&str, &str); 3] = [("bwrap", "bubblewrap"), ("runsc", "gvisor"), ("overlay", "overlayfs")];

pub struct Selection {
    /// `control` first.
    pub stacks: Vec<Stack>,
    pub probes: Vec<&'static str>,
}

/// One fence or several, one inside the other.
#[derive(Clone)]
pub struct Stack {
    pub name: String,
    pub requested: bool,
    /// In the order in which they are raised.
    parts: Vec<Part>,
}

#[derive(Clone, PartialEq)]
enum Part {
    Wrap(Vec<String>),
    /// With its place in the system's list, which is the order of raising.
    Native(usize, &'static Backend),
    Foreign {
        name: &'static str,
        system: &'static str,
    },
}

impl Selection {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let select = || -> Result<Self, String> {
            check_ranges(options)?;
            check_jail(&options.jail)?;
            Ok(Self { stacks: stacks(options)?, probes: probes(options)? })
        };
        select().map_err(Error::Usage)
    }

    /// Whether the default time is enough for it.
    pub fn is_small(&self) -> bool {
        self.probes.len() <= DEFAULT_PROBES.len()
            && !self.probes.contains(&probe::COMMAND)
            && self.stacks.len() <= os::DEFAULT_FENCES.len() + 2
    }
}

impl Stack {
    /// A single fence that no user named.
    pub fn of(kind: &'static Backend) -> Self {
        Self { name: kind.name.to_owned(), requested: false, parts: vec![Part::Native(0, kind)] }
    }

    fn parse(name: &str, requested: bool, options: &Options) -> Result<Self, String> {
        let mut words: Vec<_> = name.split('+').map(str::trim).collect();
        words.retain(|word| !word.eq_ignore_ascii_case(CONTROL));
        let mut parts = words.iter().map(|word| Part::parse(word, options)).collect::<Result<Vec<_>, _>>()?;
        if (1..words.len()).any(|at| words[..at].iter().any(|word| word.eq_ignore_ascii_case(words[at]))) {
            return Err(format!("{name} names a fence twice"));
        }
        if parts.iter().filter(|part| part.launches()).count() > 1 {
            return Err(format!("{name} stacks two runtimes or wrappers; put both in one --wrap"));
        }
        parts.sort_by_key(|part| if let Part::Native(order, _) = part { Some(*order) } else { None });
        Ok(Self { name: if parts.is_empty() { CONTROL } else { name }.to_owned(), requested, parts })
    }

    pub fn is_control(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether a runtime or a wrapper starts its worker.
    pub fn has_launcher(&self) -> bool {
        self.parts.iter().any(Part::launches)
    }

    fn is_wrapped(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Wrap(_)))
    }

    pub fn holds(&self, fence: &str) -> bool {
        self.parts.iter().any(|part| match part {
            Part::Native(_, Backend { name, .. }) | Part::Foreign { name, .. } => *name == fence,
            Part::Wrap(_) => self.name.split('+').any(|word| word.trim() == fence),
        })
    }

    pub fn prepare(&self, context: &Context) -> Result<Vec<Box<dyn Fence>>> {
        let prepare = |part: &Part| match part {
            Part::Wrap(words) => Wrap::prepare(words),
            Part::Native(_, kind) => (kind.prepare)(context),
            Part::Foreign { name, system } => {
                let remedy = format!("run isoprof on {system}, or reach such a machine with --wrap and --worker");
                Err(Refusal::unavailable(format!("{name} exists only on {system}"), remedy).into())
            }
        };
        self.parts.iter().map(prepare).collect()
    }
}

impl Part {
    fn launches(&self) -> bool {
        matches!(self, Self::Wrap(_) | Self::Native(_, Backend { launches: true, .. }))
    }

    fn parse(word: &str, options: &Options) -> Result<Self, String> {
        if let Some((_, words)) = options.wraps.iter().find(|(name, _)| name == word) {
            return Ok(Self::Wrap(words.clone()));
        }
        let lower = word.to_ascii_lowercase();
        let name = ALIASES.iter().find(|(alias, _)| *alias == lower).map_or(lower.as_str(), |(_, name)| name);
        if let Some((order, kind)) = os::KINDS.iter().enumerate().find(|(_, kind)| kind.name == name) {
            return Ok(Self::Native(order, kind));
        }
        let foreign = known_fences().find(|(_, known)| *known == name);
        foreign.map(|(system, name)| Self::Foreign { name, system }).ok_or_else(|| {
            let wraps = options.wraps.iter().map(|(name, _)| name.as_str());
            unknown("fence", word, known_fences().map(|(_, name)| name).chain(wraps).chain([CONTROL]).collect())
        })
    }
}

fn known_fences<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    FENCES.into_iter().flat_map(|(system, names)| names.iter().map(move |name| (system, *name)))
}

fn typed(names: &[String]) -> Vec<&str> {
    names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect()
}

fn stacks(options: &Options) -> Result<Vec<Stack>, String> {
    check_wraps(options)?;
    let named = typed(&options.fences);
    let mut wanted = vec![(CONTROL, true)];
    for &name in &named {
        if name.eq_ignore_ascii_case(ALL) {
            wanted.extend(os::KINDS.iter().map(|kind| (kind.name, false)));
        } else {
            wanted.push((name, true));
        }
    }
    if named.is_empty() && options.wraps.is_empty() {
        wanted.extend(os::DEFAULT_FENCES.iter().map(|name| (*name, false)));
    }
    let mut stacks: Vec<Stack> = Vec::new();
    for (name, requested) in wanted {
        let stack = Stack::parse(name, requested, options)?;
        match stacks
            .iter_mut()
            .find(|earlier| earlier.parts == stack.parts && (earlier.name == stack.name || !stack.is_wrapped()))
        {
            Some(earlier) => earlier.requested |= requested,
            None => stacks.push(stack),
        }
    }
    // An option that shapes a fence asks for that fence.
    let shaped = [
        ("seccomp", options.seccomp_profile.is_some()),
        ("cgroup", options.cpu_quota_pct.is_some()),
        ("jail", options.jail != JailOptions::default()),
    ];
    let shaped = shaped.into_iter().filter_map(|(name, given)| given.then_some(name));
    for name in shaped.chain(options.wraps.iter().map(|(name, _)| name.as_str())) {
        if !stacks.iter().any(|stack| stack.holds(name)) {
            stacks.push(Stack::parse(name, true, options)?);
        }
        stacks.iter_mut().for_each(|stack| stack.requested |= stack.holds(name));
    }
    Ok(stacks)
}

fn check_wraps(options: &Options) -> Result<(), String> {
    for (index, (name, words)) in options.wraps.iter().enumerate() {
        let reserved = known_fences().map(|(_, name)| name).chain([CONTROL, ALL]).any(|n| n.eq_ignore_ascii_case(name));
        if name.is_empty() || name.contains(['+', ',']) || name.trim() != name {
            return Err(format!("'{name}' cannot name a wrapper: it needs a name without + or ,"));
        } else if reserved || options.wraps[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(format!("the name {name} is taken; give the wrapper another, such as my-{name}"));
        } else if words.is_empty() {
            return Err(format!("the wrapper {name} has no command"));
        }
    }
    if options.worker.is_some() && options.wraps.is_empty() {
        return Err("--worker names isoprof on the far side of a wrapper, so it needs --wrap".to_owned());
    }
    Ok(())
}

fn check_ranges(options: &Options) -> Result<(), String> {
    let problem = if options.time.is_some_and(|time| time.is_zero()) {
        "--time must be more than zero"
    } else if !(options.margin_pct > 0.0 && options.margin_pct < 100.0) {
        "--margin must be between 0% and 100%"
    } else if options.cpu_quota_pct.is_some_and(|quota| !(1.0..=100_000.0).contains(&quota)) {
        "--cpu-quota is in percent of one CPU, from 1% to 100000%, such as 50%"
    } else if options.protocol != Protocol::Paired
        && (options.explain || options.cpu_quota_pct.is_some() || !options.command.is_empty())
    {
        "--explain, --cpu-quota and a command of your own need the paired protocol"
    } else {
        return Ok(());
    };
    Err(problem.to_owned())
}

fn check_jail(JailOptions { zfs, profile, conf, running }: &JailOptions) -> Result<(), String> {
    const PROFILES: [&str; 4] = ["minimal", "service", "vnet", "thin"];
    if running.is_some() && (zfs.is_some() || profile.is_some() || conf.is_some()) {
        return Err("--jail measures a jail as it is, so it takes no --zfs, --jail-profile or --jail-conf".to_owned());
    }
    match profile {
        Some(_) if conf.is_some() => Err("give either --jail-profile or --jail-conf".to_owned()),
        Some(name) if !PROFILES.iter().any(|known| known.eq_ignore_ascii_case(name)) => {
            Err(unknown("jail profile", name, PROFILES.to_vec()))
        }
        _ => Ok(()),
    }
}

fn probes(options: &Options) -> Result<Vec<&'static str>, String> {
    let has_command = !options.command.is_empty();
    let known = || probe::kinds().map(|kind| kind.name);
    let mut wanted = Vec::new();
    for name in typed(&options.probes) {
        if name.eq_ignore_ascii_case(ALL) {
            wanted.extend(known().filter(|name| *name != probe::COMMAND));
        } else {
            let spelled = name.to_ascii_lowercase().replace('_', "-");
            let found = known().chain([probe::MACH_PORT]).find(|known| *known == spelled);
            wanted.push(found.ok_or_else(|| unknown("probe", name, known().collect()))?);
        }
    }
    match (options.protocol, wanted.as_slice()) {
        (Protocol::Capbench, [] | ["io"]) => wanted = vec!["io"],
        (Protocol::Capbench, _) => return Err("capbench is a protocol for the io probe alone".to_owned()),
        (Protocol::Lmbench, []) => wanted = vec!["syscall", "pipe"],
        (_, []) if !has_command => wanted = DEFAULT_PROBES.to_vec(),
        _ => {}
    }
    if has_command {
        wanted.push(probe::COMMAND);
    } else if wanted.contains(&probe::COMMAND) {
        return Err("the command probe needs a command after --".to_owned());
    }
    Ok(wanted.iter().enumerate().filter(|(at, name)| !wanted[..*at].contains(name)).map(|(_, name)| *name).collect())
}

fn unknown(what: &str, word: &str, known: Vec<&str>) -> String {
    let likeness = |name: &&&str| strsim::jaro_winkler(name, &word.to_ascii_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.8);
    match nearest {
        Some(name) => format!("there is no {what} '{word}'; did you mean {name}?"),
        None => format!("there is no {what} '{word}'; choose from {}", known.join(", ")),
    }
}
