//! Inside: the process that looks after one instance. When its channel closes, it ends the instance and itself.
//!
//! It is apart from isoprof because only a process with one thread can join a user namespace, and because it must
//! outlive an isoprof that is killed.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};
use socket2::{Domain, Socket, Type};

use super::channel::Channel;
use super::family::{Member, family};
use super::messages::{Ending, MOST_SOCKETS, Orders, Reply, Request, Started};
use super::os::{self, Enclosure};
use super::output::Output;
use super::starter;
use super::vigil::Vigil;
use crate::fence::wire::Refusal;
use crate::sys::affinity;

const CHECK: Duration = Duration::from_millis(1);
/// How long a runtime may take to finish starting a container, or to note that it has ended.
const TIME_FOR_A_RUNTIME: Duration = Duration::from_secs(10);
/// A process that outlasts SIGKILL by this long is left to `isoprof clean`.
const TIME_TO_DIE: Duration = Duration::from_secs(5);

/// The only error is a lost isoprof, so there is nobody to tell.
pub fn keep() -> Result<()> {
    os::adopt_orphans()?;
    let channel = Channel(std::io::stdin().as_fd().try_clone_to_owned()?.into());
    let orders: Orders = channel.receive()?;
    std::env::set_current_dir(&orders.dir)?;
    let enclosure = Enclosure::new(&orders)?;
    let mut keeper = Keeper { vigil: Vigil::new(channel)?, enclosure, child: None, container: None, orders };
    let outcome = keeper.serve();
    keeper.end();
    outcome
}

struct Keeper {
    orders: Orders,
    vigil: Vigil,
    enclosure: Enclosure,
    /// The service, or the runtime that starts it.
    child: Option<i32>,
    /// The container's first process as it was first seen, or `Some(None)` if it was gone by then.
    container: Option<Option<Member>>,
}

impl Keeper {
    fn serve(&mut self) -> Result<()> {
        let started = self.start().unwrap_or_else(|error| Reply::Refused(error.into()));
        self.vigil.channel.send(&started)?;
        loop {
            self.vigil.await_request()?;
            let request = self.vigil.channel.receive()?;
            let mut sockets = Vec::new();
            let reply = self.answer(request, &mut sockets).unwrap_or_else(|error| Reply::Refused(error.into()));
            self.vigil.channel.send(&reply)?;
            if let Reply::Sockets = reply {
                self.vigil.channel.send_descriptors(&sockets)?;
            }
        }
    }

    fn start(&mut self) -> Result<Reply> {
        self.enclosure.open(&mut self.vigil)?;
        if let Some(file) = &self.orders.trace {
            self.enclosure.trace_to(file)?;
        }
        let (child, mut proof) = starter::start(&self.orders, &self.enclosure, &self.vigil.output)?;
        self.vigil.follow(child);
        self.child = Some(child);
        while self.enclosure.awaits_its_container() {
            if let Some(ending) = self.ending() {
                return Ok(Reply::Ended(ending));
            }
            self.vigil.pause(CHECK, None)?;
        }
        let connected = self.enclosure.connect(&mut self.vigil);
        if let Some(ending) = connected.is_err().then(|| self.ending()).flatten() {
            return Ok(Reply::Ended(ending));
        }
        let mut started = connected?;
        proof.append(&mut started.proof);
        self.living_container();
        if let Some(cpu) = self.orders.cpu {
            affinity::pin(&[cpu])?;
        }
        Ok(Reply::Started(Started { proof, ..started }))
    }

    fn answer(&mut self, request: Request, sockets: &mut Vec<OwnedFd>) -> Result<Reply> {
        Ok(match request {
            Request::Sockets(count) => {
                for _ in 0..count.min(MOST_SOCKETS) {
                    sockets.push(Socket::new(Domain::IPV4, Type::STREAM, None)?.into());
                }
                Reply::Sockets
            }
            Request::Listens => Reply::Listens(self.enclosure.listens()?),
            Request::State => match self.ending() {
                None if self.enclosure.relay().is_some() && self.living_relay().is_none() => {
                    bail!(Refusal::failed("the program that carries its network path has ended"))
                }
                Some(ending) => Reply::Ended(ending),
                None => Reply::Running { last_output: self.vigil.output.last_words() },
            },
            Request::RunClient { script, cwd } => Reply::ClientRan(self.run_client(&script, &cwd)?),
        })
    }

    /// `None` while the service runs. One that has put itself in the background still does.
    fn ending(&mut self) -> Option<Ending> {
        self.vigil.collect();
        let of_the_child = self.vigil.status(self.child?)?;
        let status = match self.enclosure.container() {
            _ if !of_the_child.success() => Some(of_the_child),
            Some(_) if self.living_container().is_some() => return None,
            Some(container) => self.vigil.status(container),
            None if self.enclosure.is_detached() => None,
            None if self.service_processes().is_empty() => Some(of_the_child),
            None => return None,
        };
        Some(Ending { status: status.map(ExitStatus::into_raw), last_output: self.vigil.output.last_words() })
    }

    /// An id alone may have gone to another program since.
    fn living_container(&mut self) -> Option<i32> {
        let pid = self.enclosure.container()?;
        let now = os::process(pid).filter(|_| self.vigil.status(pid).is_none());
        let first = *self.container.get_or_insert(now);
        (first?.birth == now?.birth).then_some(pid)
    }

    fn living_relay(&self) -> Option<i32> {
        self.enclosure.relay().filter(|&relay| self.vigil.status(relay).is_none())
    }

    fn run_client(&mut self, script: &str, cwd: &Path) -> Result<Duration> {
        let mut complaints = Output::new()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(cwd).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(complaints.writer()?);
        self.enclosure.as_the_caller(&mut command);
        let began = Instant::now();
        let client = command.spawn().context("cannot run /bin/sh")?.id() as i32;
        self.vigil.follow(client);
        loop {
            self.vigil.pause(Duration::from_secs(1), Some(complaints.as_fd()))?;
            complaints.drain();
            match self.vigil.status(client) {
                Some(status) if status.success() => return Ok(began.elapsed()),
                Some(status) => {
                    let reason = format!("--load-command failed ({status}): {}", complaints.last_words());
                    bail!(Refusal::failed(reason.trim_end_matches(": ")))
                }
                None => {}
            }
        }
    }

    fn end(&mut self) {
        let is_detached = self.enclosure.is_detached();
        if is_detached {
            // A runtime that is killed halfway leaves a container that nobody knows of.
            self.wait_until(TIME_FOR_A_RUNTIME, |keeper| keeper.child.is_none_or(|child| !is_alive(child)));
        }
        let targets = |keeper: &mut Self| {
            if is_detached { Vec::from_iter(keeper.living_container()) } else { keeper.service_processes() }
        };

        let signal = Signal::try_from(self.orders.stop_signal).unwrap_or(Signal::SIGTERM);
        let heeding: Vec<_> = targets(self).into_iter().filter(|&pid| os::heeds(pid, signal)).collect();
        send(&heeding, signal);
        self.wait_until(self.orders.grace, |_| !heeding.iter().copied().any(is_alive));
        send(&targets(self), Signal::SIGKILL);
        send(self.living_relay().as_slice(), Signal::SIGKILL);
        if is_detached {
            self.wait_until(TIME_FOR_A_RUNTIME, |keeper| targets(keeper).is_empty() && descendants().is_empty());
        }
        if let Some(tracer) = self.enclosure.tracer().filter(|_| self.child.is_some()) {
            // It writes its trace once all that it follows has ended.
            self.wait_until(TIME_TO_DIE, |keeper| {
                send(&keeper.service_processes(), Signal::SIGKILL);
                !is_alive(tracer)
            });
        }
        self.wait_until(TIME_TO_DIE, |_| {
            let left = descendants();
            send(&left, Signal::SIGKILL);
            left.is_empty()
        });
        self.vigil.collect();
    }

    fn wait_until(&mut self, limit: Duration, is_done: impl Fn(&mut Self) -> bool) {
        let began = Instant::now();
        while !is_done(self) && began.elapsed() < limit {
            self.vigil.rest(CHECK.max(began.elapsed() / 8));
        }
    }

    fn service_processes(&self) -> Vec<i32> {
        let mut pids = descendants();
        pids.retain(|&pid| ![self.living_relay(), self.enclosure.tracer()].contains(&Some(pid)));
        pids
    }
}

fn descendants() -> Vec<i32> {
    family(os::processes(), getpid().as_raw(), None).iter().map(|member| member.pid).collect()
}

fn is_alive(pid: i32) -> bool {
    os::process(pid).is_some()
}

fn send(pids: &[i32], signal: Signal) {
    for &pid in pids {
        // It may have just ended.
        let _ = kill(Pid::from_raw(pid), signal);
    }
}
