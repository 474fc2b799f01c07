//! From the options to the fences and probes of a run.

use super::checks;
use super::names::{self, ALL};
use super::probe_choice::{self, DEFAULT_PROBES};
use super::stack::{Part, Stack};
use crate::fence::backend::job::Job;
use crate::fence::backend::table::FenceId;
use crate::fence::options::{Error, JailOptions, Options};

pub struct Selection {
    /// `control` first.
    pub stacks: Vec<Stack>,
    /// What stands in the host's place.
    pub baseline: Option<Stack>,
    pub probes: Vec<&'static str>,
    pub job: Job,
}

impl Selection {
    pub fn new(options: &Options) -> Result<Self, Error> {
        checks::check(options).map_err(Error::Usage)?;
        let baseline = Stack::baseline(options).map_err(Error::Usage)?;
        let stacks = stacks(options, baseline.as_ref().map_or(&[], Stack::parts)).map_err(Error::Usage)?;
        let probes = probe_choice::choose(options).map_err(Error::Usage)?;
        let job = Job::new(&probes, &options.command);
        Ok(Self { stacks, baseline, probes, job })
    }

    /// Whether the default time is enough for it.
    pub fn is_small(&self) -> bool {
        // The defaults, `control` and one more.
        let most_stacks = FenceId::defaults().len() + 2;
        !self.job.runs_long && self.probes.len() <= DEFAULT_PROBES.len() && self.stacks.len() <= most_stacks
    }
}

/// An option that shapes one fence.
pub struct Shaping {
    pub fence: FenceId,
    /// Its name, where container runtimes take it too.
    pub like_a_runtimes: Option<&'static str>,
}

/// Those that were given.
pub fn shaping_options(options: &Options) -> Vec<Shaping> {
    let mut given = Vec::new();
    if options.seccomp_profile.is_some() {
        given.push(Shaping { fence: FenceId::Seccomp, like_a_runtimes: Some("--seccomp-profile") });
    }
    if options.cpu_quota_pct.is_some() {
        given.push(Shaping { fence: FenceId::Cgroup, like_a_runtimes: Some("--cpu-quota") });
    }
    if options.jail != JailOptions::default() {
        given.push(Shaping { fence: FenceId::Jail, like_a_runtimes: None });
    }
    given
}

fn stacks(options: &Options, baseline: &[Part]) -> Result<Vec<Stack>, String> {
    let mut stacks = vec![Stack::control()];
    let named = names::trimmed(&options.fences);
    for name in &named {
        if name.eq_ignore_ascii_case(ALL) {
            for id in FenceId::all_native() {
                add_once(&mut stacks, Stack::of(&[id]));
            }
        } else {
            add_once(&mut stacks, Stack::parse(name, options)?);
        }
    }
    let wrapper = |(name, words): &(String, Vec<String>)| Part::Wrapper { name: name.clone(), words: words.clone() };
    let wrappers: Vec<_> = options.wraps.iter().map(wrapper).filter(|part| !baseline.contains(part)).collect();
    if named.is_empty() && wrappers.is_empty() {
        stacks.extend(FenceId::defaults().iter().map(|ids| Stack::of(ids)));
    }
    // To shape a fence, or to define a wrapper, is to ask for it, unless a runtime or the baseline takes the option.
    for shaping in shaping_options(options) {
        let has_runtime =
            stacks.iter().any(Stack::has_container_runtime) || baseline.iter().any(Part::is_container_runtime);
        let is_taken = shaping.like_a_runtimes.is_some() && has_runtime;
        let is_named = stacks.iter().any(|stack| stack.holds(shaping.fence));
        let part = Part::Fence(shaping.fence);
        if (is_named || !is_taken) && !baseline.contains(&part) {
            request(&mut stacks, part);
        }
    }
    for wrapper in wrappers {
        request(&mut stacks, wrapper);
    }
    // The control is the baseline against itself already.
    stacks.retain(|stack| stack.requested || stack.parts() != baseline);
    Ok(stacks)
}

fn add_once(stacks: &mut Vec<Stack>, stack: Stack) {
    match stacks.iter_mut().find(|earlier| earlier.parts() == stack.parts()) {
        Some(earlier) => earlier.requested |= stack.requested,
        None => stacks.push(stack),
    }
}

/// Marks every stack that holds `part` as requested, after adding one if none does.
fn request(stacks: &mut Vec<Stack>, part: Part) {
    if !stacks.iter().any(|stack| stack.parts().contains(&part)) {
        stacks.push(Stack::from_parts(vec![part.clone()]));
    }
    for stack in stacks {
        stack.requested |= stack.parts().contains(&part);
    }
}
