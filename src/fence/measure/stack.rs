//! One fence or several, one inside the other.

use anyhow::Result;

use super::names;
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Fence, Plans};
use crate::fence::backend::launch::Launch;
use crate::fence::backend::network_path::NetworkPath;
use crate::fence::backend::table::FenceId;
use crate::fence::backend::wrap::Wrap;
use crate::fence::options::Options;
use crate::fence::wire::{Refusal, Step};
use crate::record::{CONTROL, FenceShape, HOST, WRAPPER};

#[derive(Clone)]
pub struct Stack {
    /// As the user gave it.
    pub name: String,
    /// The user asked for it, so its absence is an error.
    pub requested: bool,
    /// In the order in which they are raised. `control` has none.
    parts: Vec<Part>,
}

#[derive(Clone, PartialEq)]
pub enum Part {
    Fence(FenceId),
    Wrapper { name: String, words: Vec<String> },
}

/// A part that is ready to be raised.
pub struct Prepared {
    name: &'static str,
    pub fence: Box<dyn Fence>,
}

impl Stack {
    pub fn control() -> Self {
        Self { name: CONTROL.to_owned(), requested: true, parts: Vec::new() }
    }

    /// A stack that no user named.
    pub fn of(ids: &[FenceId]) -> Self {
        Self::from_parts(ids.iter().copied().map(Part::Fence).collect())
    }

    pub fn from_parts(mut parts: Vec<Part>) -> Self {
        let names: Vec<_> = parts.iter().map(Part::name).collect();
        let name = names.join("+");
        parts.sort_by_key(Part::depth);
        Self { name, requested: false, parts }
    }

    /// A stack that the user named. An error is a message for them.
    pub fn parse(name: &str, options: &Options) -> Result<Self, String> {
        let mut parts = Vec::new();
        for word in name.split('+').map(str::trim) {
            if word.eq_ignore_ascii_case(CONTROL) {
                continue;
            }
            let part = Part::parse(word, options)?;
            if parts.contains(&part) {
                return Err(format!("{name} names a fence twice"));
            }
            parts.push(part);
        }
        if parts.iter().filter(|part| part.launches()).count() > 1 {
            return Err(format!("{name} stacks two runtimes or wrappers; put both in one --wrap"));
        }
        if parts.is_empty() {
            return Ok(Self::control());
        }
        Ok(Self { name: name.to_owned(), requested: true, ..Self::from_parts(parts) })
    }

    /// The stack that stands in the host's place, if any does. An error is a message for the user.
    pub fn baseline(options: &Options) -> Result<Option<Self>, String> {
        let Some(name) = options.baseline.as_deref().map(str::trim) else { return Ok(None) };
        let is_a_wrapper = options.wraps.iter().any(|(wrapper, _)| wrapper == name);
        if name.eq_ignore_ascii_case(HOST) && !is_a_wrapper {
            return Ok(None);
        }
        let stack = Self::parse(name, options).map_err(|message| format!("--baseline: {message}"))?;
        // By isoprof's own names and in its own order, so that records can be compared.
        Ok((!stack.is_control()).then(|| Self::from_parts(stack.parts)))
    }

    pub fn without(&self, id: FenceId) -> Self {
        Self::from_parts(self.parts.iter().filter(|part| **part != Part::Fence(id)).cloned().collect())
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub fn is_control(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether a runtime or a wrapper starts its worker.
    pub fn has_launcher(&self) -> bool {
        self.parts.iter().any(Part::launches)
    }

    pub fn has_container_runtime(&self) -> bool {
        self.parts.iter().any(Part::is_container_runtime)
    }

    pub fn holds(&self, id: FenceId) -> bool {
        self.parts.contains(&Part::Fence(id))
    }

    /// Says in `shape` which stack it is of.
    pub fn identify(&self, shape: &mut FenceShape) {
        shape.fence.clone_from(&self.name);
        shape.requested = self.requested;
        shape.parts = self.parts.iter().map(|part| part.kind().to_owned()).collect();
        if self.is_control() {
            shape.parts.push(CONTROL.to_owned());
        }
        shape.container_runtime = self.has_container_runtime();
    }

    pub fn prepare(&self, context: &Context) -> Result<Vec<Prepared>> {
        // Before any other part does slow work in vain.
        if let Some(foreign) = self.ids().find(|id| !id.is_native()) {
            return Err(of_another_system(foreign).into());
        }
        // An option is applied once: by its own fence where the stack has that, and otherwise by the runtime.
        let mut options = context.options.clone();
        options.seccomp_profile.take_if(|_| self.holds(FenceId::Seccomp));
        options.cpu_quota_pct.take_if(|_| self.holds(FenceId::Cgroup));
        let for_a_launcher = &Context { options: &options, ..*context };
        self.parts.iter().map(|part| part.prepare(if part.launches() { for_a_launcher } else { context })).collect()
    }

    fn ids(&self) -> impl Iterator<Item = FenceId> {
        self.parts.iter().filter_map(|part| match part {
            Part::Fence(id) => Some(*id),
            Part::Wrapper { .. } => None,
        })
    }
}

impl Part {
    fn parse(word: &str, options: &Options) -> Result<Self, String> {
        if let Some((name, words)) = options.wraps.iter().find(|(name, _)| name == word) {
            return Ok(Self::Wrapper { name: name.clone(), words: words.clone() });
        }
        if let Some(id) = FenceId::from_user(word) {
            return Ok(Self::Fence(id));
        }
        if let Some(path) = NetworkPath::from_user(word) {
            return Err(format!("{} is a network path, which only a service has; see isoprof serve", path.name()));
        }
        let mut known: Vec<&str> = FenceId::public().map(|id| id.name()).collect();
        known.extend(options.wraps.iter().map(|(name, _)| name.as_str()));
        known.push(CONTROL);
        known.extend(NetworkPath::ALL.map(NetworkPath::name));
        Err(names::unknown("fence", word, &known))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Fence(id) => id.name(),
            Self::Wrapper { name, .. } => name,
        }
    }

    /// Its name in `FenceShape::parts`, where no user's word may pass for a fence's.
    fn kind(&self) -> &'static str {
        match self {
            Self::Fence(id) => id.name(),
            Self::Wrapper { .. } => WRAPPER,
        }
    }

    fn depth(&self) -> u8 {
        match self {
            Self::Fence(id) => id.depth(),
            Self::Wrapper { .. } => 0,
        }
    }

    pub fn is_container_runtime(&self) -> bool {
        matches!(self, Self::Fence(id) if id.is_container_runtime())
    }

    pub fn launches(&self) -> bool {
        match self {
            Self::Fence(id) => id.launches(),
            Self::Wrapper { .. } => true,
        }
    }

    fn prepare(&self, context: &Context) -> Result<Prepared> {
        let fence = match self {
            Self::Wrapper { words, .. } => Wrap::prepare(words)?,
            Self::Fence(id) => {
                let backend = id.backend().ok_or_else(|| of_another_system(*id))?;
                (backend.prepare)(context)?
            }
        };
        Ok(Prepared { name: self.kind(), fence })
    }
}

impl Prepared {
    /// Does the host's part of raising the fence, and adds the workers' parts to the launch.
    pub fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<()> {
        let Plans { fenced, host } = self.fence.raise(context, launch)?;
        let step = |plan| Step { fence: self.name.to_owned(), plan };
        launch.steps.extend(fenced.map(step));
        launch.host_steps.extend(host.map(step));
        Ok(())
    }
}

fn of_another_system(id: FenceId) -> Refusal {
    let system = id.system_name();
    let remedy = format!("run isoprof on {system}, or reach such a machine with --wrap and --worker");
    Refusal::unavailable(format!("{} exists only on {system}", id.name()), remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(name: &str) -> FenceShape {
        let options = Options { wraps: vec![("bwrap".to_owned(), vec!["env".to_owned()])], ..Options::default() };
        let mut shape = FenceShape::default();
        Stack::parse(name, &options).unwrap().identify(&mut shape);
        shape
    }

    #[test]
    fn a_shape_has_canonical_parts_however_it_was_typed() {
        let typed = shape("Seccomp + RUNSC+overlay");
        assert_eq!(typed.fence, "Seccomp + RUNSC+overlay");
        assert_eq!(typed.parts, ["gvisor", "overlayfs", "seccomp"]);
        assert!(typed.container_runtime && !shape("bubblewrap").container_runtime);
        assert_eq!(shape("bwrap").parts, [WRAPPER]);
        assert_eq!(shape("Control").parts, [CONTROL]);
    }

    #[test]
    fn an_alias_does_not_hide_a_fence_that_is_named_twice() {
        let message = Stack::parse("overlay+overlayfs", &Options::default()).err().unwrap();
        assert!(message.contains("twice"), "{message}");
    }
}
