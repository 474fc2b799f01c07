//! Why a package cannot be installed, in words that name the dependency at fault.

use foldhash::HashMap;

use super::index::Id;
use super::relation::Relation;
use super::selection::Selection;

/// No more links of a chain of dependencies than this are spelt out.
const LINKS_TOLD: usize = 12;

#[derive(Clone, Copy)]
pub(super) enum Obstacle<'a> {
    /// Nothing that can be installed meets this dependency.
    Unmet(&'a [Relation]),
    /// It cannot be installed together with this package.
    Clash(Id),
}

/// The first obstacle that each package met.
pub(super) type Obstacles<'a> = HashMap<Id, Obstacle<'a>>;

/// Tells of a package's obstacle, from the request that led to it down to its cause.
pub(super) fn explain(id: Id, known: &Obstacles, selection: &Selection) -> String {
    let index = selection.index;
    let mut chain = vec![id];
    while let Some(dependant) = dependant(&chain, known, selection).filter(|_| chain.len() < LINKS_TOLD / 2) {
        chain.insert(0, dependant);
    }
    let mut obstacle = known[&chain[0]];
    let mut words = index.name_of(chain[0]).to_owned();
    for _ in 0..LINKS_TOLD {
        let group = match obstacle {
            Obstacle::Clash(other) => return format!("{words} cannot be installed beside {}", index.name_of(other)),
            Obstacle::Unmet(group) => group,
        };
        words += &format!(" depends on {}", index.spell(group));
        let mut fitting = group.iter().flat_map(|&relation| selection.matching(relation));
        let Some((blocked, &next)) = fitting.find_map(|id| Some((id, known.get(&id)?))) else {
            return format!("{words}, {}", lack(group, selection));
        };
        let is_plain = matches!(group, [only] if only.target == index.entry(blocked).name);
        words += &if is_plain { ", which".into() } else { format!(", and {}", index.name_of(blocked)) };
        obstacle = next;
    }
    format!("{words} cannot be installed")
}

/// A package that the request cannot do without, and that failed for want of the first of `chain`.
fn dependant(chain: &[Id], known: &Obstacles, selection: &Selection) -> Option<Id> {
    let wants_first = |obstacle| match obstacle {
        Obstacle::Unmet(group) => selection.meeting(group, |slot| slot.chosen).any(|id| id == chain[0]),
        Obstacle::Clash(_) => false,
    };
    let wanting = known.iter().filter(|&(_, &obstacle)| wants_first(obstacle)).map(|(&id, _)| id);
    wanting.filter(|id| selection.slot_of(*id).is_fixed && !chain.contains(id)).min()
}

fn lack(group: &[Relation], selection: &Selection) -> String {
    let index = selection.index;
    let mut candidates = group.iter().filter_map(|relation| selection.slot(relation.target).candidate);
    if let Some(other) = candidates.next() {
        return format!("but apt would take {} {}", index.name_of(other), index.version_of(other));
    }
    let is_provided = group.iter().any(|&relation| selection.matching(relation).next().is_some());
    if is_provided { "which cannot be installed" } else { "which is not in the repository" }.into()
}
