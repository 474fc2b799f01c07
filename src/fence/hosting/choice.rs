//! From the options to the fences in which a service is measured.

use super::workload::OriginKind;
use crate::fence::backend::network_path::NetworkPath;
use crate::fence::backend::table::FenceId;
use crate::fence::measure::selection::shaping_options;
use crate::fence::measure::stack::{Part, Stack};
use crate::fence::measure::{checks, names};
use crate::fence::options::Options;
use crate::fence::wire::Refusal;
use crate::record::{CONTROL, FenceShape, HOST};

/// The thinnest fence that can hold a root.
pub const THINNEST: FenceId = if cfg!(target_os = "freebsd") { FenceId::Jail } else { FenceId::Namespaces };

/// The ways in which people run a service, and what a machine without any runtime can still show.
const DEFAULTS: [(Option<FenceId>, Option<NetworkPath>); 8] = [
    (Some(FenceId::Namespaces), None),
    (Some(FenceId::Seccomp), None),
    (Some(FenceId::Runc), Some(NetworkPath::Nat)),
    (Some(FenceId::Podman), Some(NetworkPath::Pasta)),
    (Some(FenceId::Gvisor), None),
    (Some(FenceId::Jail), None),
    (Some(FenceId::Jail), Some(NetworkPath::Epair)),
    (Some(FenceId::Capsicum), None),
];

/// A stack of fences, and the path by which requests reach it.
#[derive(Clone)]
pub struct Choice {
    /// As the user gave it.
    pub name: String,
    pub requested: bool,
    pub(super) parts: Vec<Part>,
    pub(super) path: Option<NetworkPath>,
}

pub struct Choices {
    pub baseline: Choice,
    /// `control` first.
    pub fences: Vec<Choice>,
}

impl Choices {
    /// An error is a message for the user.
    pub fn new(options: &Options, origin: OriginKind) -> Result<Self, String> {
        checks::check(options)?;
        let baseline = baseline(options, origin)?;
        let mut fences = vec![Choice { name: CONTROL.to_owned(), requested: true, ..baseline.clone() }];
        for choice in asked_for(options, origin, &baseline)? {
            let choice = choice.completed(&baseline, origin);
            match fences.iter_mut().find(|earlier| earlier.is_same_as(&choice)) {
                // The baseline keeps its own row beside the control's, if the user named it.
                Some(earlier) if earlier.is_control() && choice.requested && !choice.is_control() => {
                    fences.push(choice)
                }
                Some(earlier) => earlier.requested |= choice.requested,
                None => fences.push(choice),
            }
        }
        Ok(Self { baseline, fences })
    }
}

fn baseline(options: &Options, origin: OriginKind) -> Result<Choice, String> {
    let usual = Choice::thinnest(origin);
    let Some(name) = options.baseline.as_deref().map(str::trim) else { return Ok(usual) };
    let is_a_wrapper = options.wraps.iter().any(|(wrapper, _)| wrapper == name);
    if name.eq_ignore_ascii_case(HOST) && !is_a_wrapper {
        if origin == OriginKind::Parcel {
            return Err(format!("--baseline: a parcel is never run outside a fence; the thinnest is {}", usual.name));
        }
        return Ok(usual);
    }
    let parsed = Choice::parse(name, options).map_err(|message| format!("--baseline: {message}"))?;
    Ok(parsed.completed(&usual, origin).named_by_its_parts())
}

fn asked_for(options: &Options, origin: OriginKind, baseline: &Choice) -> Result<Vec<Choice>, String> {
    let applies = |choice: &Choice| choice.is_native() && choice.check_fit(origin).is_ok();
    let mut choices = Vec::new();
    for name in names::trimmed(&options.fences) {
        if name.eq_ignore_ascii_case(names::ALL) {
            let fences = FenceId::all_native().into_iter().map(|id| Choice::of(Some(id), None));
            let paths = NetworkPath::ALL.map(|path| Choice::of(None, Some(path)));
            choices.extend(fences.chain(paths).filter(applies));
        } else {
            choices.push(Choice::parse(name, options)?);
        }
    }
    // To define a wrapper, or to shape a fence, is to ask for it, unless something takes the option already.
    for (name, _) in &options.wraps {
        let wrapper = Choice::parse(name, options)?;
        if !choices.iter().chain([baseline]).any(|choice| choice.parts.contains(&wrapper.parts[0])) {
            choices.push(wrapper);
        }
    }
    if choices.is_empty() {
        choices.extend(DEFAULTS.into_iter().map(|(id, path)| Choice::of(id, path)).filter(applies));
    }
    for shaping in shaping_options(options) {
        let takes_it = |choice: &Choice| {
            let has_runtime = choice.parts.iter().any(Part::is_container_runtime);
            choice.holds(shaping.fence) || (has_runtime && shaping.like_a_runtimes.is_some())
        };
        if !choices.iter().chain([baseline]).any(takes_it) {
            choices.push(Choice { requested: true, ..Choice::of(Some(shaping.fence), None) });
        }
    }
    Ok(choices)
}

impl Choice {
    /// The default baseline.
    pub fn thinnest(origin: OriginKind) -> Self {
        Self::of((origin == OriginKind::Parcel).then_some(THINNEST), None)
    }

    /// One that no user named.
    pub(super) fn of(id: Option<FenceId>, path: Option<NetworkPath>) -> Self {
        let parts = Vec::from_iter(id.map(Part::Fence));
        Self { name: String::new(), requested: false, parts, path }.named_by_its_parts()
    }

    fn named_by_its_parts(self) -> Self {
        let mut words: Vec<_> = self.parts.iter().map(Part::name).collect();
        words.extend(self.path.map(NetworkPath::name));
        let name = if words.is_empty() { HOST.to_owned() } else { words.join("+") };
        Self { name, ..self }
    }

    fn parse(name: &str, options: &Options) -> Result<Self, String> {
        let (fences, paths) = split(name);
        if paths.len() > 1 {
            return Err(format!("{name} has two network paths, and a request takes only one"));
        }
        let parts = match fences {
            Some(fences) => Stack::parse(&fences, options)?.parts().to_vec(),
            None => Vec::new(),
        };
        let name = if parts.is_empty() && paths.is_empty() { CONTROL } else { name };
        Ok(Self { name: name.to_owned(), requested: true, parts, path: paths.first().copied() })
    }

    /// With what it cannot do without: something to hold a parcel's root, and a network for another kernel.
    pub(super) fn completed(mut self, baseline: &Self, origin: OriginKind) -> Self {
        let holds_a_root = self.launcher().is_some() || self.holds(THINNEST);
        if self.is_control() || (origin == OriginKind::Parcel && !holds_a_root) {
            let lacking: Vec<_> = baseline.parts.iter().filter(|part| !self.parts.contains(part)).cloned().collect();
            self.parts.extend(lacking);
            self.path = self.path.or(baseline.path);
        }
        if self.holds(FenceId::Gvisor) {
            self.path = self.path.or(Some(NetworkPath::Veth));
        }
        if self.path == Some(NetworkPath::Epair) && !self.holds(FenceId::Jail) {
            self.parts.push(Part::Fence(FenceId::Jail));
        }
        self.parts = Stack::from_parts(self.parts).parts().to_vec();
        self
    }

    /// Refuses what no machine could do.
    pub(super) fn check_fit(&self, origin: OriginKind) -> Result<(), Refusal> {
        let refuse = |reason: &str, remedy: &str| Err(Refusal::unavailable(reason, remedy));
        let is_a_wrapper = matches!(self.launcher(), Some(Part::Wrapper { .. }));
        if is_a_wrapper && origin == OriginKind::Parcel {
            return refuse("a wrapper cannot be trusted to hold a parcel", "wrap a command of the host's");
        }
        if self.launcher().is_some() && !is_a_wrapper && self.parts.len() > 1 {
            let reason = "a runtime starts the service itself, so no fence can be added inside it";
            return refuse(reason, "give the runtime --seccomp-profile or --cpu-quota");
        }
        if self.holds(FenceId::Capsicum) && origin != OriginKind::BuiltIn {
            return refuse("Capsicum forbids what most servers do", "measure it with the built-in server");
        }
        match origin {
            OriginKind::Parcel if self.holds(FenceId::Overlayfs) => {
                refuse("a parcel has an overlay in every fence already", "leave this fence out")
            }
            OriginKind::BuiltIn if self.holds(FenceId::Overlayfs) => {
                refuse("the built-in server uses no files", "serve a command of your own")
            }
            _ => Ok(()),
        }
    }

    fn is_native(&self) -> bool {
        let is_foreign = |part: &Part| matches!(part, Part::Fence(id) if !id.is_native());
        !self.parts.iter().any(is_foreign) && self.path.is_none_or(NetworkPath::is_native)
    }

    pub(super) fn check_system(&self) -> Result<(), Refusal> {
        if self.is_native() {
            return Ok(());
        }
        Err(Refusal::unavailable(
            format!("{} does not exist on this system", self.name),
            "run isoprof on one that has it",
        ))
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.parts == other.parts && self.path == other.path
    }

    pub fn is_control(&self) -> bool {
        self.name == CONTROL
    }

    /// A runtime starts the service itself, out of a tracer's reach.
    pub fn can_be_traced(&self) -> bool {
        self.holds(THINNEST) && self.launcher().is_none()
    }

    pub(super) fn holds(&self, id: FenceId) -> bool {
        self.parts.contains(&Part::Fence(id))
    }

    /// The runtime or wrapper that starts the service.
    pub(super) fn launcher(&self) -> Option<&Part> {
        self.parts.iter().find(|part| part.launches())
    }

    /// Its shape, before anything is known of how it was raised.
    pub fn shape(&self) -> FenceShape {
        let mut shape = FenceShape::default();
        Stack::from_parts(self.parts.clone()).identify(&mut shape);
        if self.parts.is_empty() && !self.is_control() {
            shape.parts.clear();
        }
        shape.parts.extend(self.path.map(|path| path.name().to_owned()));
        FenceShape { fence: self.name.clone(), requested: self.requested, ..shape }
    }
}

/// The fences in the name of a stack, if it has any, and its network paths.
fn split(name: &str) -> (Option<String>, Vec<NetworkPath>) {
    let words = name.split('+').map(str::trim);
    let paths = words.clone().filter_map(NetworkPath::from_user).collect();
    let fences: Vec<_> = words.filter(|word| NetworkPath::from_user(word).is_none()).collect();
    ((!fences.is_empty()).then(|| fences.join("+")), paths)
}

/// The same options for probes, which cross no network path.
pub fn without_paths(options: &Options) -> Options {
    let mut fences: Vec<_> = options.fences.iter().filter_map(|name| split(name).0).collect();
    if fences.is_empty() && !options.fences.is_empty() {
        fences.push(CONTROL.to_owned());
    }
    let baseline = options.baseline.as_deref().and_then(|name| split(name).0);
    Options { fences, baseline, ..options.clone() }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn parts(fences: &str, baseline: Option<&str>, origin: OriginKind) -> Result<Vec<String>, String> {
        let fences = fences.split(',').map(str::to_owned).collect();
        let options = Options { fences, baseline: baseline.map(str::to_owned), ..Options::default() };
        Ok(Choices::new(&options, origin)?.fences.iter().map(|choice| choice.shape().parts.join("+")).collect())
    }

    #[test]
    fn what_cannot_hold_a_root_stacks_on_the_baseline() {
        let of_a_parcel = parts("NAT, seccomp,runsc,pasta + podman,nat", None, OriginKind::Parcel).unwrap();
        assert_eq!(of_a_parcel, ["namespaces", "namespaces+nat", "namespaces+seccomp", "gvisor+veth", "podman+pasta"]);
        assert_eq!(parts("nat", Some("runc"), OriginKind::Parcel).unwrap(), ["runc", "runc+nat"]);
        assert_eq!(parts("nat,seccomp,control", None, OriginKind::Host).unwrap(), ["control", "nat", "seccomp"]);
    }

    #[test]
    fn a_parcel_is_never_run_on_the_bare_host_and_a_request_takes_one_path() {
        assert!(parts("runc", Some("host"), OriginKind::Parcel).unwrap_err().contains("never run outside"));
        assert!(parts("nat+pasta", None, OriginKind::Host).unwrap_err().contains("two network paths"));
        assert!(parts("slirp", None, OriginKind::Host).unwrap_err().contains("did you mean slirp4netns"));
    }

    #[test]
    fn probes_get_the_fences_without_their_paths() {
        let options = Options { fences: vec!["nat".to_owned(), "runc+veth".to_owned()], ..Options::default() };
        assert_eq!(without_paths(&options).fences, ["runc"]);
    }
}
