//! Finds the root and the start of each looked-up path, by following every process's directories through the trace.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;

use libc::c_long;

use super::calls::{Call, Effect};
use super::records::{Event, Record, Records};
use crate::sys::trace::touches::{Lost, Place, Touch, Touches};

/// Where a process's paths start. The top is the jail's root.
#[derive(Clone, Default)]
struct Places {
    root: Place,
    working_dir: Place,
    descriptors: HashMap<i32, Place>,
}

#[derive(Default)]
struct Replay {
    /// The child of each fork, by the place of the call's record. A child may run before the call returns.
    children: HashMap<u64, i32>,
    places: HashMap<i32, Places>,
    /// The call that each thread is in, and where the last path of that call leads.
    calls: HashMap<c_long, (Call, Option<Place>)>,
    living: HashSet<i32>,
    touches: Touches,
}

pub fn read(file: &Path) -> Result<Touches, Lost> {
    let unreadable = |error: io::Error| Lost::new(format!("its file cannot be read: {error}"));
    let mut replay = Replay { children: children(file).map_err(unreadable)?, ..Replay::default() };
    let mut records = Records::open(file).map_err(unreadable)?;
    let mut place = 0;
    while let Some(record) = records.next().map_err(unreadable)? {
        if place == 0 {
            replay.places.insert(record.pid, Places::default());
        }
        replay.take(record, place)?;
        place += 1;
    }
    if place == 0 || !replay.living.is_empty() {
        return Err(Lost::new(
            "the kernel stopped tracing a process, as it does when the trace fills 1 GiB or the disk",
        ));
    }
    Ok(replay.touches)
}

fn children(file: &Path) -> io::Result<HashMap<u64, i32>> {
    let mut records = Records::open(file)?;
    let mut forking = HashMap::new();
    let mut children = HashMap::new();
    let mut place = 0;
    while let Some(Record { thread, event, .. }) = records.next()? {
        match event {
            Event::Call { number, arguments } => {
                let forks = matches!(Call { number, arguments }.effect(), Effect::Forks);
                forking.insert(thread, forks.then_some(place));
            }
            Event::Return(result) => {
                let child = result.filter(|&child| child > 0).map(|child| child as i32);
                children.extend(forking.remove(&thread).flatten().zip(child));
            }
            _ => {}
        }
        place += 1;
    }
    Ok(children)
}

impl Replay {
    fn take(&mut self, record: Record, place: u64) -> Result<(), Lost> {
        let Record { pid, thread, follows_a_drop, event } = record;
        if follows_a_drop {
            return Err(Lost::new("the kernel dropped some; raise the sysctl kern.ktrace.request_pool"));
        }
        self.living.insert(pid);
        match event {
            Event::Call { number, arguments } => self.begin_call(pid, thread, Call { number, arguments }, place),
            Event::Lookup(path) => self.look_up(pid, thread, &path)?,
            Event::Return(result) => {
                if let Some(((call, path), result)) = self.calls.remove(&thread).zip(result) {
                    self.end_call(pid, &call, path, result as i32)?;
                }
            }
            Event::Birth { is_native: false } => {
                return Err(Lost::new("the service makes the system calls of another system or processor"));
            }
            Event::Death => {
                self.living.remove(&pid);
                self.places.remove(&pid);
                self.calls.remove(&thread);
            }
            Event::Birth { .. } | Event::Other => {}
        }
        Ok(())
    }

    fn begin_call(&mut self, pid: i32, thread: c_long, call: Call, place: u64) {
        if let Some(places) = self.places.get_mut(&pid) {
            // Another thread may be given the number before this call returns.
            if let Effect::Closes(descriptor) = call.effect() {
                places.descriptors.remove(&descriptor);
            }
            if let Some(&child) = self.children.get(&place) {
                let inherited = places.clone();
                self.places.insert(child, inherited);
            }
        }
        self.calls.insert(thread, (call, None));
    }

    fn look_up(&mut self, pid: i32, thread: c_long, path: &[u8]) -> Result<(), Lost> {
        let Some((call, last_path)) = self.calls.get_mut(&thread) else { return Ok(()) };
        let places = self.places.get(&pid).ok_or_else(unknown_start)?;
        for directory in call.directories() {
            let start = if path.starts_with(b"/") { places.root } else { places.of(directory)? };
            *last_path = Some(self.touches.add(Touch { root: places.root, start, path, reach: call.reach() })?);
        }
        Ok(())
    }

    fn end_call(&mut self, pid: i32, call: &Call, path: Option<Place>, result: i32) -> Result<(), Lost> {
        let Some(places) = self.places.get_mut(&pid) else { return Ok(()) };
        let destination = |descriptor: Option<i32>| match descriptor {
            Some(descriptor) => places.of(descriptor),
            None => path.ok_or_else(unknown_start),
        };
        match call.effect() {
            Effect::ChangesDirectory(descriptor) => places.working_dir = destination(descriptor)?,
            Effect::ChangesRoot(descriptor) => places.root = destination(descriptor)?,
            Effect::Opens => places.set(result, path),
            Effect::Duplicates { from, to } => places.set(to.unwrap_or(result), places.descriptors.get(&from).copied()),
            Effect::Blinds(deed) => return Err(Lost::new(format!("the service {deed}"))),
            Effect::Forks | Effect::Closes(_) | Effect::Nothing => {}
        }
        Ok(())
    }
}

impl Places {
    fn of(&self, descriptor: i32) -> Result<Place, Lost> {
        if descriptor == libc::AT_FDCWD {
            return Ok(self.working_dir);
        }
        self.descriptors.get(&descriptor).copied().ok_or_else(unknown_start)
    }

    fn set(&mut self, descriptor: i32, path: Option<Place>) {
        self.descriptors.remove(&descriptor);
        self.descriptors.extend(path.map(|path| (descriptor, path)));
    }
}

fn unknown_start() -> Lost {
    Lost::new("the service names a path from a directory that the trace does not show")
}
