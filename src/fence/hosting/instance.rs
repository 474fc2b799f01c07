//! Outside: one running copy of a service. Dropping it takes it down.

use std::cell::RefCell;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, SocketAddrV4};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use socket2::Socket;
use wait_timeout::ChildExt;

use super::channel::Channel;
use super::family::{Member, family};
use super::messages::{Ending, KEEPER_ARGUMENT, MOST_SOCKETS, Orders, Reply, Request};
use super::os::{self, Holder, Lot};
use super::workload::fill_in;
use crate::fence::backend::context::Context;
use crate::fence::measure::stack::Prepared;
use crate::fence::wire::{Proof, RUN_VARIABLE, Refusal};
use crate::record::Bytes;
use crate::sys::wait::{STOP_CHECK, Wait};

/// What qualifies every figure of memory on this system.
pub const MEMORY_CAVEAT: Option<&str> = os::MEMORY_CAVEAT;
/// For what a keeper can answer at once.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// Longer than all of the waits in a keeper's ending.
const LONGEST_ENDING: Duration = Duration::from_secs(40);

pub struct Instance<'a> {
    /// When the fence was asked for.
    pub began: Instant,
    pub(super) proof: Proof,
    address: SocketAddrV4,
    outsider: Option<i32>,
    relay: Option<i32>,
    spare_sockets: RefCell<Vec<OwnedFd>>,
    channel: Channel,
    /// The keeper's end of it, until there is a keeper.
    far_end: Option<UnixStream>,
    keeper: Option<Child>,
    belongings: Belongings<'a>,
}

/// What was made for one instance. Whatever cannot be removed with it is left to the run's sweep, which reports it.
pub(super) struct Belongings<'a> {
    context: &'a Context<'a>,
    holder: &'a Holder,
    pub lot: Lot,
    pub parts: Vec<Prepared>,
    pub dirs: Vec<PathBuf>,
}

impl<'a> Belongings<'a> {
    pub fn new(context: &'a Context<'a>, holder: &'a Holder, dir: PathBuf) -> Self {
        Self { context, holder, lot: Lot::default(), parts: Vec::new(), dirs: vec![dir] }
    }
}

impl Drop for Belongings<'_> {
    fn drop(&mut self) {
        let is_vacant = self.holder.vacate(self.context, std::mem::take(&mut self.lot)).is_ok();
        for part in self.parts.iter_mut().rev() {
            let _ = part.fence.lower(self.context, &mut Vec::new());
        }
        for dir in self.dirs.iter().filter(|_| is_vacant) {
            let _ = os::remove_dir(self.context.run_dir, dir);
        }
    }
}

impl<'a> Instance<'a> {
    pub(super) fn new(belongings: Belongings<'a>) -> Result<Self> {
        let (near_end, far_end) = UnixStream::pair()?;
        Ok(Self {
            began: Instant::now(),
            proof: Proof::new(),
            address: SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0),
            relay: None,
            outsider: None,
            spare_sockets: RefCell::default(),
            channel: Channel(near_end),
            far_end: Some(far_end),
            keeper: None,
            belongings,
        })
    }

    pub(super) fn belongings(&mut self) -> &mut Belongings<'a> {
        &mut self.belongings
    }

    pub(super) fn start(&mut self, orders: &Orders, limit: Duration) -> Result<()> {
        let context = self.belongings.context;
        let far_end = self.far_end.take().context("it has been started already")?;
        let mut command = Command::new(context.program);
        command.arg(KEEPER_ARGUMENT).env(RUN_VARIABLE, context.run_dir.name());
        command.stdin(OwnedFd::from(far_end)).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: the hook makes one system call. Ctrl-C is for isoprof, which then ends the instance in order.
        unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
        self.keeper = Some(command.spawn().context("cannot start a keeper")?);
        drop(command);
        match self.ask(orders, limit)? {
            Reply::Started(started) => {
                self.address = started.address;
                self.proof = started.proof;
                self.outsider = started.outsider;
                self.relay = started.relay;
                Ok(())
            }
            Reply::Ended(ending) => Err(self.explain(ending).into()),
            _ => bail!(OUT_OF_TURN),
        }
    }

    pub fn address(&self) -> SocketAddrV4 {
        self.address
    }

    /// An unconnected socket from which [`Self::address`] can be reached. It comes from the keeper even on the host's
    /// network, so that it costs both sides of a pair the same.
    pub fn socket(&self) -> Result<Socket> {
        let mut spare = self.spare_sockets.borrow_mut();
        if spare.is_empty() {
            let Reply::Sockets = self.ask(&Request::Sockets(MOST_SOCKETS), LONGEST_SILENCE)? else {
                bail!(OUT_OF_TURN)
            };
            *spare = self.channel.receive_descriptors().context("cannot take more sockets; raise `ulimit -n`")?;
        }
        Ok(spare.pop().context("the keeper sent no socket")?.into())
    }

    /// Closes the sockets that were fetched ahead, for an instance that will get no more requests.
    pub fn leave_idle(&self) {
        self.spare_sockets.take();
    }

    /// Whether the service itself accepts a connection, past any relay.
    pub fn listens(&self) -> Result<bool> {
        let Reply::Listens(listens) = self.ask(&Request::Listens, LONGEST_SILENCE)? else { bail!(OUT_OF_TURN) };
        Ok(listens)
    }

    /// Fails with the service's exit status and last output if it has ended.
    pub fn check_running(&self) -> Result<()> {
        match self.ask(&Request::State, LONGEST_SILENCE)? {
            Reply::Running { .. } => Ok(()),
            Reply::Ended(ending) => Err(self.explain(ending).into()),
            _ => bail!(OUT_OF_TURN),
        }
    }

    /// A failure for `reason`, with the service's last output. Its exit is the better reason, if it has ended.
    pub fn failure(&self, reason: &str) -> Refusal {
        match self.ask(&Request::State, LONGEST_SILENCE) {
            Ok(Reply::Ended(ending)) => self.explain(ending),
            Ok(Reply::Running { last_output }) => {
                let Belongings { context, holder, lot, .. } = &self.belongings;
                with_output(reason, &holder.last_output(context, lot).unwrap_or(last_output))
            }
            Err(error) if error.is::<Refusal>() => error.into(),
            _ => Refusal::failed(reason),
        }
    }

    fn explain(&self, ending: Ending) -> Refusal {
        let Belongings { context, holder, lot, .. } = &self.belongings;
        let status = ending.status.map(ExitStatus::from_raw).or_else(|| holder.exit_status(context, lot));
        let reason = status.map_or("the service ended".to_owned(), |status| format!("the service ended ({status})"));
        let from_the_log = holder.last_output(context, lot).filter(|words| !words.is_empty());
        let refusal = with_output(&reason, &from_the_log.unwrap_or(ending.last_output));
        let remedy = "if it puts itself in the background, keep it in the foreground, as nginx's `daemon off;` does";
        if status.is_some_and(|status| status.success()) { refusal.with_remedy(remedy) } else { refusal }
    }

    /// The wall time of one run of a client, in which the placeholders are filled in.
    pub fn run_client(&self, script: &str, limit: Duration) -> Result<Duration> {
        let script = fill_in(script, *self.address.ip(), self.address.port());
        let request = Request::RunClient { script, cwd: std::env::current_dir()? };
        let Reply::ClientRan(took) = self.ask(&request, limit)? else { bail!(OUT_OF_TURN) };
        Ok(took)
    }

    /// The service, and all that its fence keeps running.
    pub(super) fn processes(&self) -> Vec<Member> {
        self.processes_among(os::processes())
    }

    fn processes_among(&self, all: Vec<Member>) -> Vec<Member> {
        self.keeper.as_ref().map_or(Vec::new(), |keeper| family(all, keeper.id() as i32, self.outsider))
    }

    /// What those processes have used so far.
    pub fn processor_time(&self) -> Duration {
        // One that has just ended is counted by its parent instead.
        let of = |member: Member| member.children_time + os::processor_time(member.pid).unwrap_or_default();
        self.processes().into_iter().map(of).sum()
    }

    /// What the processes that have ended without a parent of theirs used, with the user's clients.
    pub fn orphans_time(&self) -> Duration {
        let keeper = self.keeper.as_ref().and_then(|keeper| os::process(keeper.id() as i32));
        keeper.map_or(Duration::ZERO, |keeper| keeper.children_time)
    }

    /// The time of a child that has ended would be missing from [`Self::processor_time`].
    pub fn disowns_children(&self) -> bool {
        self.processes().iter().any(|member| member.disowns_children)
    }

    /// Where the service accepts connections. It is empty where that cannot be seen.
    pub fn listeners(&self) -> Vec<SocketAddr> {
        let of_the_service = self.processes().into_iter().filter(|member| Some(member.pid) != self.relay);
        let addresses: std::collections::BTreeSet<_> =
            of_the_service.flat_map(|member| os::listeners(member.pid)).collect();
        addresses.into_iter().collect()
    }

    /// Keeps those processes to `cpus`.
    pub fn confine(&self, cpus: &[usize]) -> io::Result<()> {
        self.processes().iter().try_for_each(|member| os::confine(member.pid, cpus))
    }

    /// The memory of the processes of all the `instances`.
    pub fn memory(instances: &[Self]) -> io::Result<Bytes> {
        let all = os::processes();
        let members = instances.iter().flat_map(|instance| instance.processes_among(all.clone()));
        members.map(|member| os::memory(member.pid)).sum()
    }

    /// Has the keeper begin to take it down, without waiting.
    pub fn dismiss(&self) {
        // It fails only if the keeper has gone.
        let _ = self.channel.0.shutdown(Shutdown::Both);
    }

    fn ask(&self, message: &impl serde::Serialize, limit: Duration) -> Result<Reply> {
        const LOST: &str = "the process that looked after the service has gone";
        self.channel.send(message).context(LOST)?;
        let mut wait = Wait::new(self.belongings.context.watch, limit);
        let timeout = PollTimeout::try_from(STOP_CHECK)?;
        while !matches!(poll(&mut [PollFd::new(self.channel.as_fd(), PollFlags::POLLIN)], timeout), Ok(1..)) {
            // A late reply would be taken for the answer to the next request.
            wait.check().inspect_err(|_| self.dismiss())?;
        }
        match self.channel.receive().context(LOST)? {
            Reply::Refused(refusal) => Err(refusal.into()),
            reply => Ok(reply),
        }
    }
}

const OUT_OF_TURN: &str = "the keeper's answer does not fit the request";

fn with_output(reason: &str, output: &str) -> Refusal {
    Refusal::failed(if output.is_empty() { reason.to_owned() } else { format!("{reason}; its last output: {output}") })
}

impl Drop for Instance<'_> {
    fn drop(&mut self) {
        self.dismiss();
        if let Some(keeper) = &mut self.keeper
            && !matches!(keeper.wait_timeout(LONGEST_ENDING), Ok(Some(_)))
        {
            // The run's sweep ends what it leaves.
            let _ = keeper.kill().and_then(|()| keeper.wait());
        }
    }
}
