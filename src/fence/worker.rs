//! Inside: the process that enters a fence and times probes. It ends when its input does.

use std::io::{self, BufRead, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::unistd::{AccessFlags, access};
use tempfile::TempDir;

use super::backend::os;
use super::backend::table::FenceId;
use super::probe;
use super::probe::timed::Probe;
use super::probe::workspace::Workspace;
use super::wire::{
    Block, Fact, GREETING, Observation, Proof, Ready, Refusal, Reply, Request, Setup, Step, Timing, VERSION, cpu_ranges,
};
use crate::record::Status;
use crate::sys::{affinity, host, process};

static CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// Says that this program's `main` looks for the arguments of a worker and its kin.
pub(super) fn note_that_program_can_serve() {
    CAN_SERVE.store(true, Ordering::Relaxed);
}

/// Running a program that cannot serve would run its whole `main` again, without end.
pub(super) fn program_can_serve() -> bool {
    CAN_SERVE.load(Ordering::Relaxed)
}

/// The only error is a lost parent.
pub(super) fn serve() -> io::Result<()> {
    // A wrapper hands down its instant death, but a worker tidies up when its input closes.
    process::die_with_parent(false)?;
    let mut output = io::stdout().lock();
    // The newline ends any unfinished line of a wrapper's banner.
    writeln!(output, "\n{GREETING}{VERSION}")?;
    let mut worker = Worker { probe: None, workspace: Workspace::new(None), own_dir: None };
    for request in io::stdin().lock().lines() {
        let reply = worker.answer(&request?).unwrap_or_else(|error| Reply::Refused(error.into()));
        let mut line = serde_json::to_vec(&reply)?;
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
    fn answer(&mut self, line: &str) -> Result<Reply> {
        let request = serde_json::from_str(line).context("the worker cannot read its request")?;
        match request {
            Request::Enter(setup) => Ok(Reply::Ready(self.enter(setup)?)),
            Request::Observe => Ok(Reply::Observed(observe(&self.workspace))),
            Request::Prepare(name) => {
                self.prepare(&name)?;
                Ok(Reply::Prepared)
            }
            Request::Time(block) => {
                let probe = self.probe.as_mut().context("no probe is prepared")?;
                let timing = time(probe.as_mut(), block).map_err(classify)?;
                Ok(Reply::Timed(timing))
            }
        }
    }

    fn enter(&mut self, setup: Setup) -> Result<Ready> {
        let pinned = setup.cpus.is_some_and(|cpus| affinity::pin(&cpus).is_ok());
        self.workspace = Workspace::new(setup.command);
        let relocated = self.move_to(&setup.dir, setup.may_relocate)?;
        let mut proof = Proof::new();
        for step in &setup.steps {
            proof.extend(self.take(step)?);
        }
        let readings = (0..3).map(|_| Instant::now().elapsed());
        let clock_reading = readings.min().unwrap_or_default();
        Ok(Ready { proof, pinned, relocated, pid: std::process::id(), clock_reading })
    }

    /// Enters `dir`, or one of the worker's own if that is allowed and needed. Returns whether it was needed.
    fn move_to(&mut self, dir: &Path, may_relocate: bool) -> Result<bool> {
        let entered = std::env::set_current_dir(dir);
        if !may_relocate {
            entered.with_context(|| format!("the worker cannot enter {}", dir.display()))?;
            return Ok(false);
        }
        if entered.is_ok() && access(".", AccessFlags::W_OK).is_ok() {
            return Ok(false);
        }
        // With nowhere to write, the probes that need a file report that themselves.
        if let Ok(own_dir) = TempDir::with_prefix("isoprof-worker-") {
            std::env::set_current_dir(&own_dir)?;
            self.own_dir = Some(own_dir);
        }
        Ok(true)
    }

    fn take(&mut self, step: &Step) -> Result<Proof> {
        let Some(backend) = FenceId::from_wire(&step.fence).and_then(FenceId::backend) else {
            let reason = format!("the worker's system has no {} fence", step.fence);
            return Err(Refusal::unavailable(reason, "measure the wrapper and that fence apart").into());
        };
        (backend.enter)(&step.plan, &mut self.workspace)
    }

    fn prepare(&mut self, name: &str) -> Result<(), Refusal> {
        // The last probe's peer process goes before the next one's is forked.
        self.probe = None;
        let Some(kind) = probe::named(name) else {
            return Err(Refusal::unavailable(
                format!("the worker's system has no {name} probe"),
                "leave this probe out",
            ));
        };
        let probe = (kind.prepare)(&mut self.workspace).map_err(classify)?;
        self.probe = Some(probe);
        Ok(())
    }
}

/// What is in force around isoprof itself.
pub(super) fn observe_the_host() -> Observation {
    observe(&Workspace::new(None))
}

fn observe(workspace: &Workspace) -> Observation {
    let host = host::describe();
    let mut seen = os::observe(workspace);
    seen.facts.set(Fact::Os, host.os);
    seen.facts.set(Fact::Kernel, host.kernel);
    seen.facts.set(Fact::Cpu, host.cpu);
    seen.facts.set(Fact::Hypervisor, host.hypervisor);
    seen.facts.set(Fact::User, nix::unistd::geteuid().to_string());
    seen.facts.set(Fact::AllowedCpus, seen.cpus.as_deref().map(cpu_ranges));
    if host.emulated {
        seen.facts.set(Fact::EmulatedProcessor, "emulated".to_owned());
    }
    for (flaw, state) in host.mitigations {
        seen.facts.set(Fact::Mitigation(flaw), state);
    }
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
    let mut operations = 0;
    let untimed_before = probe.untimed();
    let began = Instant::now();
    loop {
        probe.run(batch)?;
        let elapsed = began.elapsed();
        operations += batch;
        if elapsed >= at_least {
            let elapsed = elapsed.saturating_sub(probe.untimed().saturating_sub(untimed_before));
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
    let status = match error.raw_os_error() {
        Some(code) if DENIALS.contains(&code) || process::DENIALS.contains(&code) => Status::Denied,
        None if error.kind() == io::ErrorKind::Unsupported => Status::Unavailable,
        _ => Status::Failed,
    };
    Refusal { status, reason: error.to_string(), remedy: None }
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
        assert_eq!(time(probe::timed::repeating(count).unwrap().as_mut(), block).unwrap().operations, 10);
        assert!(calls.get() > 10);
    }

    #[test]
    fn a_block_of_page_faults_holds_whole_mappings() {
        let kind = probe::named("page-fault").unwrap();
        let mut probe = (kind.prepare)(&mut Workspace::new(None)).unwrap();
        let timed = [1, 32, 33].map(|asked| time(probe.as_mut(), Block::of(asked)).unwrap().operations);
        assert_eq!(timed, [32, 32, 64]);
    }
}
