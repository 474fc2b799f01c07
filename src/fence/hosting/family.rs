//! The processes that make up one instance.

use std::time::Duration;

/// A living process.
#[derive(Clone, Copy)]
pub struct Member {
    pub pid: i32,
    pub parent: i32,
    /// It tells the process from a later one with the same id.
    pub birth: u64,
    /// The kernel throws away its children's times, since it will never ask for them.
    pub disowns_children: bool,
    /// The processor time of the children that it has waited for.
    pub children_time: Duration,
}

/// The children of `ancestor`, the process `outsider`, and all that descend from them.
pub fn family(mut others: Vec<Member>, ancestor: i32, outsider: Option<i32>) -> Vec<Member> {
    let is_a_head = |member: &mut Member| member.parent == ancestor || Some(member.pid) == outsider;
    let mut family: Vec<_> = others.extract_if(.., is_a_head).collect();
    let mut next = 0;
    while let Some(parent) = family.get(next).map(|member| member.pid) {
        family.extend(others.extract_if(.., |member| member.parent == parent));
        next += 1;
    }
    family
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_is_the_descendants_and_the_outsiders_line() {
        let parents = [(10, 1), (13, 12), (12, 10), (20, 1), (21, 20), (30, 1)];
        let table = parents.map(|(pid, parent)| Member {
            pid,
            parent,
            birth: 0,
            disowns_children: false,
            children_time: Duration::ZERO,
        });
        let pids = |outsider| Vec::from_iter(family(table.to_vec(), 10, outsider).iter().map(|member| member.pid));
        assert_eq!(pids(None), [12, 13]);
        assert_eq!(pids(Some(20)), [12, 20, 13, 21]);
    }
}
