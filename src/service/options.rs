//! What a caller can ask of a service's run.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use super::load::generator::Dialogue;
use super::load::kind::Load;
use crate::fence::hosting::workload::{OriginKind, has_port_placeholder};
use crate::spec::Mount;
use crate::{fence, weigh};

const MOST_CONNECTIONS: usize = 256;
/// The fewest that give the next one's cost an interval.
const FEWEST_INSTANCES: usize = 3;
const MOST_INSTANCES: usize = 500;
const HIGHEST_RATE: f64 = 1e7;

/// The choices of `isoprof serve`. The default measures the built-in server for a minute.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The parcels to serve, one after another, and how to fetch them. With none, the command is the host's.
    pub parcels: weigh::Options,
    /// The fences, the baseline and the time. Its `command` is the service, or replaces the parcel's own.
    /// What it says of probes does not apply.
    pub fences: fence::Options,
    /// Where the service listens. By default an image's only exposed TCP port, or a free one for `{port}`.
    pub port: Option<NonZeroU16>,
    /// What to send. By default Redis's load on its usual port, and otherwise `GET /`.
    pub load: Option<Load>,
    /// A shell command that is timed as a whole, in which `{host}` and `{port}` are replaced.
    pub load_command: Option<String>,
    /// How many connections carry the load for throughput and for the tail.
    pub connections: usize,
    /// Requests a second for the tail. By default half of what the slower side sustains.
    pub rate: Option<f64>,
    /// Keep connections for further requests.
    pub keepalive: bool,
    /// Also start this many instances at once.
    pub instances: Option<usize>,
    /// Variables for the service, beside its own.
    pub environment: Vec<(String, String)>,
    /// The only files of the host's that a parcel is shown.
    pub mounts: Vec<Mount>,
    /// Write an OCI layout here of what the service used and of the parcels' `keep`, if it gives the same answers.
    pub slim: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            parcels: weigh::Options::new([""; 0]),
            fences: fence::Options::default(),
            port: None,
            load: None,
            load_command: None,
            connections: 16,
            rate: None,
            keepalive: true,
            instances: None,
            environment: Vec::new(),
            mounts: Vec::new(),
            slim: None,
        }
    }
}

impl Options {
    pub(super) fn origin(&self) -> OriginKind {
        if !self.parcels.parcels.is_empty() {
            OriginKind::Parcel
        } else if self.fences.command.is_empty() {
            OriginKind::BuiltIn
        } else {
            OriginKind::Host
        }
    }

    /// The command or a variable tells the service its port.
    pub(super) fn tells_the_port(&self) -> bool {
        let in_the_command = self.fences.command.iter().any(|word| has_port_placeholder(&word.to_string_lossy()));
        in_the_command || self.environment.iter().any(|(_, value)| has_port_placeholder(value))
    }

    /// isoprof sends requests of its own, beside any client's.
    pub(super) fn generates(&self) -> bool {
        self.load.is_some() || self.load_command.is_none()
    }

    /// By which a service on `port` is known to be ready, and the load itself if [`Self::generates`].
    pub(super) fn dialogue(&self, port: Option<u16>) -> Dialogue {
        let usual_load = if self.generates() { Load::usual_on(port) } else { Load::Connect };
        Dialogue { load: self.load.clone().unwrap_or(usual_load), keepalive: self.keepalive }
    }

    /// Where the slim image of the parcel `name` goes, if it is to have one.
    pub(crate) fn slim_of(&self, name: &str) -> Option<&Path> {
        self.slim.as_deref().filter(|_| !weigh::kind_of(name).is_ok_and(|kind| kind.is_install()))
    }

    pub(super) fn destination(&self, dir: &Path) -> anyhow::Result<weigh::Destination> {
        let mut inputs = weigh::inputs(&self.parcels);
        // Through one of these the service could change the image after its proof.
        inputs.extend(self.mounts.iter().filter(|mount| mount.writable).map(|mount| mount.from.clone()));
        weigh::Destination::check(dir, &inputs)
    }

    fn check_slim(&self) -> Result<(), String> {
        let Some(dir) = &self.slim else { return Ok(()) };
        match self.parcels.parcels.iter().filter(|name| self.slim_of(name).is_some()).count() {
            0 => Err("--slim needs an image or a root to make smaller".to_owned()),
            1 => self.destination(dir).map(drop).map_err(|error| format!("{error:#}")),
            _ => Err("--slim writes one image, so name only one image or root".to_owned()),
        }
    }

    /// An error is a message for the user.
    pub(super) fn check(&self) -> Result<(), String> {
        self.check_ranges()?;
        self.check_origin()?;
        self.check_slim()?;
        for mount in &self.mounts {
            mount.from.metadata().map_err(|error| format!("cannot mount {}: {error}", mount.from.display()))?;
            if !mount.to.is_absolute() || mount.to.components().any(|part| part == std::path::Component::ParentDir) {
                return Err(format!("--mount needs a full path in the parcel, and {} is none", mount.to.display()));
            }
        }
        let jail = &self.fences.jail;
        if jail.profile.is_some() || jail.conf.is_some() || jail.running.is_some() {
            return Err(
                "a service gets a throwaway VNET jail, so it takes no --jail, --jail-profile or --jail-conf".into()
            );
        }
        Ok(())
    }

    fn check_ranges(&self) -> Result<(), String> {
        if !(1..=MOST_CONNECTIONS).contains(&self.connections) {
            return Err(format!("--connections must be from 1 to {MOST_CONNECTIONS}"));
        }
        if self.instances.is_some_and(|count| !(FEWEST_INSTANCES..=MOST_INSTANCES).contains(&count)) {
            return Err(format!("--instances must be from {FEWEST_INSTANCES} to {MOST_INSTANCES}"));
        }
        if self.rate.is_some_and(|rate| !(1.0..=HIGHEST_RATE).contains(&rate)) {
            return Err(format!("--rate is in requests a second, from 1 to {HIGHEST_RATE}"));
        }
        if self.load_command.as_ref().is_some_and(|command| command.trim().is_empty()) {
            return Err("--load-command is empty".to_owned());
        }
        Ok(())
    }

    fn check_origin(&self) -> Result<(), &'static str> {
        match self.origin() {
            OriginKind::BuiltIn if self.load == Some(Load::Redis) => Err("the built-in server speaks HTTP, not Redis"),
            OriginKind::Host if self.port.is_none() && !self.tells_the_port() => {
                Err("write {port} where the command takes its port, or name the one that it listens on with --port")
            }
            OriginKind::BuiltIn | OriginKind::Host if !self.mounts.is_empty() => {
                Err("--mount is for a parcel; a command of the host's sees the host's files already")
            }
            _ => Ok(()),
        }
    }
}
