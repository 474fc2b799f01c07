//! What a trace holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const MOST_PATH_BYTES: usize = 256 << 20;

/// How much a touch takes in. Each includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reach {
    /// The name itself, even if it is a symlink.
    Name,
    /// Also what it leads to.
    Target,
    /// Also all that is beneath it, as when a directory is renamed.
    Contents,
}

/// The top, which is the default, or wherever the path of some touch leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place(usize);

/// One path as a process named it. It may pass through symlinks, and need not exist.
#[derive(Clone, Copy)]
pub struct Touch<'a, P> {
    /// The process's root, to which absolute symlinks lead and at which `..` stops.
    pub root: P,
    pub start: P,
    pub path: &'a [u8],
    pub reach: Reach,
}

/// The paths that were touched beneath the top, which is the first root of the traced process.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Touches {
    /// By root, start and path.
    paths: BTreeMap<(Place, Place, Vec<u8>), (Place, Reach)>,
    path_bytes: usize,
}

/// Why a trace may lack something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the trace lost events, since {0}")]
pub struct Lost(String);

impl Lost {
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

impl Touches {
    /// Returns the place to which it leads.
    pub fn add(&mut self, Touch { root, start, path, reach }: Touch<Place>) -> Result<Place, Lost> {
        let key = (root, start, path.to_vec());
        if let Some((end, earlier)) = self.paths.get_mut(&key) {
            *earlier = reach.max(*earlier);
            return Ok(*end);
        }
        self.path_bytes += size_of_val(&key) + path.len();
        if self.path_bytes > MOST_PATH_BYTES {
            return Err(Lost::new(format!("its paths take more than the limit of {} MiB", MOST_PATH_BYTES >> 20)));
        }
        let end = Place(self.paths.len() + 1);
        self.paths.insert(key, (end, reach));
        Ok(end)
    }

    /// Has `find` tell where each leads, in the order in which they came. One that starts nowhere is passed over.
    pub fn follow<P: Copy>(&self, top: P, mut find: impl FnMut(Touch<P>) -> Option<P>) {
        let mut in_order = Vec::from_iter(&self.paths);
        in_order.sort_unstable_by_key(|(_, (end, _))| *end);
        let mut ends = vec![Some(top)];
        for ((root, start, path), &(_, reach)) in in_order {
            let found = |place: &Place| ends.get(place.0).copied().flatten();
            let end = found(root).zip(found(start)).and_then(|(root, start)| find(Touch { root, start, path, reach }));
            ends.push(end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::trace::walk::{Found, walk};

    #[test]
    fn each_path_is_followed_in_the_root_that_its_process_then_had() {
        let mut touches = Touches::default();
        let mut add = |root, start, path: &str| {
            touches.add(Touch { root, start, path: path.as_bytes(), reach: Reach::Target }).unwrap()
        };
        let top = Place::default();
        let door = add(top, top, "/door");
        let cell = add(top, door, ".");
        add(cell, door, "../link");
        let absent = add(top, top, "/absent");
        add(absent, absent, "/inner");

        let names = ["", "/cell", "/inner", "/cell/inner"];
        let look = |name: &[u8]| match name {
            b"/door" => Some(Found::Symlink(b"/cell".into())),
            b"/cell/link" => Some(Found::Symlink(b"/inner".into())),
            _ => names.iter().any(|it| it.as_bytes() == name).then_some(Found::Directory),
        };
        let mut ends = Vec::new();
        touches.follow("", |touch| {
            let end = walk(&[touch.start.as_bytes(), touch.path].join(&b'/'), touch.root.as_bytes(), true, look);
            ends.push(names.into_iter().find(|name| Some(name.as_bytes()) == end.as_deref()));
            ends[ends.len() - 1]
        });
        assert_eq!(ends, [Some("/cell"), Some("/cell"), Some("/cell/inner"), None]);
    }
}
