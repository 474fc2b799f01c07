//! A ZFS dataset of isoprof's own. No other is ever rolled back or destroyed.
//!
//! It is born with a mark: a user property that holds the path of its place, whose name it also bears.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::lzc::{List, Zfs};
use super::place::Place;
use super::tool;
use crate::Watch;
use crate::record::Bytes;

const MARK: &str = "org.isoprof:place";
const GOLDEN: &str = "golden";
/// The file in a place that names its dataset.
const NOTE: &str = "dataset";

/// The inherited properties that decide what a read or a write costs.
const TUNING: [&str; 4] = ["compression", "recordsize", "sync", "encryption"];

pub(crate) struct Dataset {
    zfs: Zfs,
    pub name: String,
    /// The user's snapshot, if this is a clone.
    pub origin: Option<String>,
}

impl Dataset {
    /// Makes a child of `DATASET`: empty, or for `DATASET@SNAPSHOT` a clone of that snapshot.
    pub(super) fn create(place: &Place, given: &str, watch: &dyn Watch) -> Result<Self> {
        let given = given.trim().trim_end_matches('/');
        let parent = given.split_once('@').map_or(given, |(dataset, _)| dataset);
        let origin = given.contains('@').then(|| given.to_owned());
        let zfs = Zfs::open().context("cannot reach ZFS; is its kernel module loaded?")?;
        ensure!(zfs.exists(given)?, "ZFS has no {given}; `zfs list -t filesystem,snapshot` shows the names");
        let kind = property(parent, "type", watch)?;
        ensure!(kind == "filesystem", "{parent} is a {kind}, and a jail needs a file system");
        let name = format!("{parent}/{}", place.name);
        let properties = List::new()?
            .text(MARK, place.path.to_str().context("ZFS cannot note a TMPDIR that is not UTF-8")?)?
            // Nothing mounts it but isoprof, not even a reboot.
            .text("mountpoint", "legacy")?
            .text("com.sun:auto-snapshot", "false")?
            .switch(c"readonly", false)?
            .switch(c"jailed", false)?
            .switch(c"exec", true)?;
        fs::write(place.path.join(NOTE), &name).context("cannot note the dataset's name")?;
        let created = match &origin {
            Some(origin) => zfs.clone_of(origin, &name, &properties),
            None => zfs.create(&name, &properties),
        };
        created.with_context(|| format!("cannot create the dataset {name}"))?;
        Ok(Self { zfs, name, origin })
    }

    /// Takes the golden snapshot.
    pub(super) fn freeze(&self) -> Result<()> {
        self.zfs.snapshot(&self.golden()).with_context(|| format!("cannot take the snapshot {}", self.golden()))
    }

    /// Replaces the golden snapshot, and returns its name.
    pub(super) fn freeze_again(&self) -> Result<String> {
        self.zfs.destroy_snapshot(&self.golden())?;
        self.freeze()?;
        Ok(self.golden())
    }

    pub fn roll_back(&self) -> Result<()> {
        self.zfs.roll_back(&self.name, &self.golden()).map_err(|error| {
            let cause = if error.raw_os_error() == Some(libc::EEXIST) { ": a later snapshot was taken" } else { "" };
            anyhow::Error::new(error).context(format!("cannot roll back to {}{cause}", self.golden()))
        })
    }

    /// The space that destroying it would free.
    pub fn used(&self, watch: &dyn Watch) -> Result<Bytes> {
        let used = property(&self.name, "used", watch)?;
        Ok(Bytes(used.parse()?))
    }

    /// Each property that decides the speed of its files, with its value.
    pub fn tuning(&self, watch: &dyn Watch) -> Result<Vec<(String, String)>> {
        let mut get = tool::command("/sbin/zfs");
        get.args(["get", "-Hpo", "property,value", &TUNING.join(","), &self.name]);
        let listing = tool::ask(&mut get, tool::until_stopped(watch))?;
        let properties = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(properties.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    fn golden(&self) -> String {
        format!("{}@{GOLDEN}", self.name)
    }
}

fn property(dataset: &str, name: &str, watch: &dyn Watch) -> Result<String> {
    let mut get = tool::command("/sbin/zfs");
    get.args(["get", "-Hpo", "value", name, dataset]);
    let value = tool::ask(&mut get, tool::until_stopped(watch))?;
    Ok(value.trim().to_owned())
}

/// The marked datasets among `names`, or in every pool, each with its place.
pub(super) fn marked(names: &[&str], watch: &dyn Watch) -> Result<Vec<(String, PathBuf)>> {
    // A child inherits the mark, and a backup receives it: neither is ours.
    let options = ["get", "-Hp", "-o", "name,value", "-s", "local", "-t", "filesystem", MARK];
    let listing = tool::ask(tool::command("/sbin/zfs").args(options).args(names), tool::while_cleaning(watch))?;
    let marks = listing.lines().filter_map(|line| line.split_once('\t'));
    let ours = marks.filter(|(name, place)| Path::new(name).file_name() == Path::new(place).file_name());
    Ok(ours.map(|(name, place)| (name.to_owned(), place.into())).collect())
}

/// The dataset that was made for `place`, if there still is one.
pub(super) fn noted_in(place: &Path, watch: &dyn Watch) -> Result<Option<String>> {
    // The note is whole before the dataset is made, so a torn one names none that bears this place's mark.
    let Ok(name) = fs::read_to_string(place.join(NOTE)) else { return Ok(None) };
    if !Zfs::open().context("cannot reach ZFS")?.exists(&name)? {
        return Ok(None);
    }
    let ours = marked(&[&name], watch)?.into_iter().find(|(_, mark)| mark == place);
    Ok(ours.map(|(name, _)| name))
}

/// Destroys a marked dataset and its golden snapshot, but no snapshot or child that somebody else has added.
pub(super) fn destroy(name: &str) -> Result<()> {
    let zfs = Zfs::open()?;
    let golden = format!("{name}@{GOLDEN}");
    let destroyed = zfs.destroy_snapshot(&golden).and_then(|()| zfs.destroy(name));
    match destroyed {
        // Another `isoprof clean` was quicker.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| {
            format!(
                "cannot destroy {name}; `zfs list -rt all {name}` shows any snapshot or child that is not isoprof's"
            )
        }),
    }
}
