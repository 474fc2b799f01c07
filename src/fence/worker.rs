//! The process that enters a fence and times probes. It ends when its input does.

use std::io::{self, BufRead, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::fence::backend::cpu_set;
use crate::fence::backend::os;
use crate::fence::probe::workspace::Workspace;
use crate::fence::probe::{self, Probe};
use crate::fence::wire::message::{Block, GREETING, Observation, Ready, Reply, Request, Setup, Timing, VERSION};
use crate::fence::wire::refusal::Refusal;
use crate::record::Status;
use crate::sys::host;

/// The one argument that makes this program a worker.
pub const ARGUMENT: &str = "__worker";

static CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// If this process was started as a worker, serves as one and exits. Otherwise returns at once.
///
/// Call it first in `main`, before any thread starts.
pub fn serve_if_worker() {
    if std::env::args_os().skip(1).eq([ARGUMENT]) {
        // The only error is a lost parent, so there is nobody to tell.
        std::process::exit(serve().is_err().into());
    }
    CAN_SERVE.store(true, Ordering::Relaxed);
}

/// Running a program that cannot serve would run its whole `main` again, without end.
pub fn program_can_serve() -> bool {
    CAN_SERVE.load(Ordering::Relaxed)
}

fn serve() -> io::Result<()> {
    // A wrapper hands down its instant death, but a worker tidies up when its input closes.
    os::die_with_parent(false)?;
    let mut output = io::stdout().lock();
    // The newline ends any unfinished line of a wrapper's banner.
    writeln!(output, "\n{GREETING}{VERSION}")?;
    let mut worker = Worker { probe: None, workspace: Workspace::new(None), own_dir: None };
    for line in io::stdin().lock().lines() {
        let request = serde_json::from_str(&line?).context("the worker cannot read its request");
        let reply = request.and_then(|request| worker.answer(request));
        let mut line = serde_json::to_vec(&reply.unwrap_or_else(|error| Reply::Refused(error.into())))?;
        line.push(b'\n');
        output.write_all(&line)?;
    }
    Ok(())
}

struct Worker {
    probe: Option<Box<dyn Probe>>,
    workspace: Workspace,
    own_dir: Option<TempDir>,
}

impl Worker {
    fn answer(&mut self, request: Request) -> Result<Reply> {
        Ok(match request {
            Request::Enter(setup) => Reply::Ready(self.enter(setup)?),
            Request::Observe => Reply::Observed(observe(&self.workspace)),
            Request::Prepare(name) => {
                // The last probe's peer process goes before the next one's is forked.
                self.probe = None;
                let kind = probe::kinds().find(|kind| kind.name == name).ok_or_else(|| {
                    Refusal::unavailable(format!("the worker's system has no {name} probe"), "leave this probe out")
                })?;
                self.probe = Some((kind.prepare)(&mut self.workspace).map_err(classify)?);
                Reply::Prepared
            }
            Request::Time(block) => {
                let Some(probe) = &mut self.probe else { bail!("no probe is prepared") };
                Reply::Timed(time(probe.as_mut(), block).map_err(classify)?)
            }
        })
    }

    fn enter(&mut self, setup: Setup) -> Result<Ready> {
        let mut ready = Ready { pinned: setup.cpus.is_some_and(|cpus| os::pin(&cpus).is_ok()), ..Ready::default() };
        self.workspace = Workspace::new(setup.command);
        let entered = std::env::set_current_dir(&setup.dir);
        if setup.may_relocate && (entered.is_err() || nix::unistd::access(".", nix::unistd::AccessFlags::W_OK).is_err())
        {
            ready.relocated = true;
            // With nowhere to write, the probes that need a file report that themselves.
            if let Ok(dir) = TempDir::with_prefix("isoprof-worker-") {
                std::env::set_current_dir(self.own_dir.insert(dir))?;
            }
        } else {
            entered.with_context(|| format!("the worker cannot enter {}", setup.dir.display()))?;
        }
        for step in setup.steps {
            ready.proof.extend(step.take(&mut self.workspace)?);
        }
        let clock_reading = (0..3).map(|_| Instant::now().elapsed()).min().unwrap_or_default();
        Ok(Ready { pid: std::process::id(), clock_reading, ..ready })
    }
}

fn observe(workspace: &Workspace) -> Observation {
    let host = host::describe();
    let mut seen = os::observe(workspace);
    let user = nix::unistd::geteuid().to_string();
    let facts = [("os", Some(host.os)), ("kernel", host.kernel), ("cpu", host.cpu), ("user", Some(user))];
    seen.facts.extend(facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    seen.facts.extend(seen.cpus.iter().map(|cpus| ("allowed cpus".to_owned(), cpu_set::ranges(cpus))));
    seen.facts.extend(host.hypervisor.map(|name| ("hypervisor".to_owned(), name)));
    seen.facts.extend(host.emulated.then(|| ("processor".to_owned(), "emulated".to_owned())));
    seen.facts.extend(host.mitigations.into_iter().map(|(name, state)| (format!("mitigation {name}"), state)));
    seen
}

fn time(probe: &mut dyn Probe, block: Block) -> io::Result<Timing> {
    probe.settle();
    if !block.lead_in.is_zero() {
        repeat(probe, 1, block.lead_in)?;
    }
    repeat(probe, block.operations, block.at_least)
}

fn repeat(probe: &mut dyn Probe, batch: u64, at_least: Duration) -> io::Result<Timing> {
    let batch = batch.next_multiple_of(probe.cycle());
    let (began, mut operations) = (Instant::now(), 0);
    loop {
        probe.run(batch)?;
        let elapsed = began.elapsed();
        operations += batch;
        if elapsed >= at_least {
            return Ok(Timing { operations, elapsed, usage: probe.usage() });
        }
    }
}

/// Tells a fence's refusal, which is a result, from a fault.
fn classify(error: io::Error) -> Refusal {
    const DENIALS: [i32; 8] = [
        libc::EPERM,
        libc::EACCES,
        libc::ENOSYS,
        libc::EROFS,
        // A fence with no network.
        libc::EAFNOSUPPORT,
        libc::EPROTONOSUPPORT,
        libc::EADDRNOTAVAIL,
        libc::ENETUNREACH,
    ];
    match error.raw_os_error() {
        Some(code) if DENIALS.contains(&code) || os::DENIALS.contains(&code) => Refusal::denied(error.to_string()),
        None if error.kind() == io::ErrorKind::Unsupported => {
            Refusal { status: Status::Unavailable, ..Refusal::failed(error.to_string()) }
        }
        _ => Refusal::failed(error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lead_in_is_run_and_not_counted() {
        let calls = std::rc::Rc::new(std::cell::Cell::new(0));
        let counted = calls.clone();
        let count = move || {
            counted.set(counted.get() + 1);
            Ok(())
        };
        let block = Block { lead_in: Duration::from_nanos(1), ..Block::of(10) };
        assert_eq!(time(probe::repeating(count).unwrap().as_mut(), block).unwrap().operations, 10);
        assert!(calls.get() > 10);
    }

    #[test]
    fn a_block_of_page_faults_holds_whole_mappings() {
        let kind = probe::kinds().find(|kind| kind.name == "page-fault").unwrap();
        let mut probe = (kind.prepare)(&mut Workspace::new(None)).unwrap();
        let timed = [1, 32, 33].map(|asked| time(probe.as_mut(), Block::of(asked)).unwrap().operations);
        assert_eq!(timed, [32, 32, 64]);
    }
}
