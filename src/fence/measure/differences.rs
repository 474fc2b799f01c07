//! What differs between the host and the inside of a fence.

use crate::fence::wire::{Fact, Facts, Namespace};
use crate::record::Difference;

/// The user whose privilege is unlimited.
const ROOT: &str = "0";

/// Each side's facts.
pub struct Differences {
    pub host: Facts,
    pub inside: Facts,
}

impl Differences {
    pub fn has(&self, fact: &Fact) -> bool {
        self.host.get(fact) != self.inside.get(fact) && !self.is_only_hidden(fact)
    }

    /// The value of a fact inside, where that is not the host's.
    #[cfg_attr(target_os = "macos", allow(dead_code, reason = "--explain looks for no fact there"))]
    pub fn value_inside(&self, fact: &Fact) -> Option<&str> {
        if self.has(fact) { self.inside.get(fact) } else { None }
    }

    /// Two fences that each have a namespace or cgroup of their own do not differ by that.
    pub fn between_fences(baseline: Facts, mut inside: Facts, host: &Facts) -> Self {
        for fact in Namespace::ALL.map(Fact::Namespace).into_iter().chain([Fact::Cgroup]) {
            let has_its_own = |side: &Facts| side.get(&fact).is_some_and(|value| host.get(&fact) != Some(value));
            if has_its_own(&baseline) && has_its_own(&inside) {
                let baselines = baseline.get(&fact).map(str::to_owned);
                inside.set(fact, baselines);
            }
        }
        Self { host: baseline, inside }
    }

    /// Root in a user namespace of its own has no more privilege than whoever made it.
    pub fn gains_root(&self) -> bool {
        let becomes_root = self.inside.get(&Fact::User) == Some(ROOT) && self.host.get(&Fact::User) != Some(ROOT);
        let user_namespace = Fact::Namespace(Namespace::User);
        becomes_root && self.host.get(&user_namespace) == self.inside.get(&user_namespace)
    }

    /// In the order of their names.
    pub fn for_the_record(&self) -> Vec<Difference> {
        let mut differences = Vec::new();
        for fact in self.host.known().chain(self.inside.known()) {
            if self.has(fact) {
                let host = self.host.get(fact).map(str::to_owned);
                let inside = self.inside.get(fact).map(str::to_owned);
                differences.push(Difference { what: fact.to_string(), host, inside });
            }
        }
        differences.sort_by(|a, b| a.what.cmp(&b.what));
        differences.dedup();
        differences
    }

    /// A fact that is not found inside may be out of sight, and not changed.
    fn is_only_hidden(&self, fact: &Fact) -> bool {
        if self.inside.get(fact).is_some() {
            return false;
        }
        // The mitigations are read from /sys, which a fence shows whole or not at all.
        let hides_mitigations = !self.inside.known().any(Fact::is_mitigation);
        let hides_most_things = self.inside.get(&Fact::CapabilityMode).is_some();
        fact.is_limit() || hides_most_things || (fact.is_mitigation() && hides_mitigations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(host: &[(Fact, &str)], inside: &[(Fact, &str)]) -> Differences {
        let facts = |list: &[(Fact, &str)]| {
            let mut facts = Facts::default();
            for (fact, value) in list {
                facts.set(fact.clone(), (*value).to_owned());
            }
            facts
        };
        Differences { host: facts(host), inside: facts(inside) }
    }

    #[test]
    fn a_limit_or_mitigation_that_is_out_of_sight_inside_is_no_difference() {
        let seen = [(Fact::Mitigation("mds".to_owned()), "Not affected"), (Fact::MemoryLimit, "4096 bytes")];
        assert_eq!(between(&seen, &[]).for_the_record(), []);
        let names: Vec<_> = between(&[], &seen).for_the_record().into_iter().map(|found| found.what).collect();
        assert_eq!(names, ["memory limit", "mitigation mds"]);
    }

    #[test]
    fn only_real_root_is_more_than_a_plain_caller() {
        let seen = |user, namespace| [(Fact::User, user), (Fact::Namespace(Namespace::User), namespace)];
        assert!(between(&seen("1000", "first"), &seen("0", "first")).gains_root());
        assert!(!between(&seen("1000", "first"), &seen("0", "its own")).gains_root());
        assert!(!between(&seen("0", "first"), &seen("0", "first")).gains_root());
    }
}
