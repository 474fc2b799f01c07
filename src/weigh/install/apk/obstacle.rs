//! Why a dependency cannot be met, in words that name the one at fault.

use super::dependency::Dependency;
use super::index::{Id, Index};
use super::standings::{Reason, Standing, Standings};
use crate::weigh::install::describe;
use crate::weigh::install::names::Name;

/// No more links of a chain of dependencies than this are spelt out.
const LINKS_TOLD: usize = 12;

/// Follows a condition of `owner`, or of the request, down to the cause of its failure.
pub(super) fn explain(owner: Option<Id>, mut dependency: Dependency<Name>, standings: &Standings) -> String {
    let index = standings.index;
    let mut words = demand(owner, dependency, index);
    for _ in 0..LINKS_TOLD {
        let is_at_hand = |id| !matches!(standings.of(id), Standing::Out(Reason::NotOffered));
        let all: Vec<_> = index.providers(dependency.name).filter(|provider| is_at_hand(provider.id)).collect();
        let fitting: Vec<_> = all.iter().filter(|&&provider| index.suits(provider, dependency)).collect();
        let Some(first) = fitting.first() else {
            let versions: Vec<_> = all.iter().filter_map(|it| Some(index.names.text(it.version?))).collect();
            return match versions[..] {
                [] => format!("{words}, which is not in the repository"),
                _ => format!("{words}, but there is only {}", describe::listed(&versions)),
            };
        };
        let open: Vec<_> =
            fitting.iter().filter(|it| standings.is_open(it.id)).map(|it| index.name_of(it.id)).collect();
        let is_plain = index.entry(first.id).name == dependency.name;
        let subject = if is_plain { "which".into() } else { format!("and {}", index.name_of(first.id)) };
        match standings.of(first.id) {
            _ if !open.is_empty() => {
                let providers = describe::listed(&open);
                return format!("{words}, a virtual package; name one of those that provide it: {providers}");
            }
            Standing::Out(Reason::Unmet(next)) => {
                words += &format!(", {subject} depends on {}", index.spell(next));
                dependency = next;
            }
            Standing::Out(Reason::Rival(rival)) => {
                return format!("{words}, {subject} cannot be installed beside {}", index.name_of(rival));
            }
            Standing::Out(Reason::Unsuitable(owner, other)) => {
                return format!("{words}, but {}", demand(owner, other, index));
            }
            Standing::Out(Reason::NotOffered) | Standing::Open | Standing::Chosen => break,
        }
    }
    format!("{words}, which cannot be installed")
}

/// As in `nginx depends on pcre2`.
pub(super) fn demand(owner: Option<Id>, condition: Dependency<Name>, index: &Index) -> String {
    let subject = owner.map_or("the parcel", |id| index.name_of(id));
    let verb = match (condition.is_conflict, owner) {
        (true, _) => "conflicts with",
        (false, Some(_)) => "depends on",
        (false, None) => "names",
    };
    format!("{subject} {verb} {}", index.spell(condition))
}
