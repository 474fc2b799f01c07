//! Inside: the keeper's child, which enters the fence, proves that it has, and becomes the service.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use super::messages::Orders;
use super::os::Enclosure;
use super::output::Output;
use crate::fence::backend::table::FenceId;
use crate::fence::hosting::choice::THINNEST;
use crate::fence::probe::workspace::Workspace;
use crate::fence::wire::{Proof, Refusal, Step};

/// The child's account of itself: its proof, and then a refusal if it could not go on.
type Account = Result<Proof, Refusal>;

/// Returns the child's id and its proof, once it has executed the program.
pub fn start(orders: &Orders, enclosure: &Enclosure, output: &Output) -> Result<(i32, Proof)> {
    let (accounts, mut to_keeper) = io::pipe()?;
    let output = output.writer()?;
    let Some(child) = enclosure.fork().context("cannot start a process")? else {
        let Err(error) = become_the_service(orders, enclosure, output, &mut to_keeper);
        // The keeper then sees an exit without a reason.
        let _ = tell(&mut to_keeper, &Err(error.into()));
        // SAFETY: it ends this copy of the keeper without running anything that belongs to the original.
        unsafe { libc::_exit(127) }
    };
    drop(to_keeper);
    let mut proof = Proof::new();
    for account in serde_json::Deserializer::from_reader(io::BufReader::new(accounts)).into_iter::<Account>() {
        proof = account??;
    }
    Ok((child, proof))
}

fn tell(to_keeper: &mut PipeWriter, account: &Account) -> io::Result<()> {
    to_keeper.write_all(&serde_json::to_vec(account)?)
}

fn become_the_service(
    orders: &Orders,
    enclosure: &Enclosure,
    output: PipeWriter,
    to_keeper: &mut PipeWriter,
) -> Result<std::convert::Infallible> {
    let process = &orders.process;
    let (program, arguments) = process.argv.split_first().context("there is no program to run")?;
    let mut command = Command::new(program);
    // An empty pipe, since through /dev/stdin a parcel could change the owner of the host's /dev/null.
    let (nothing, _) = io::pipe()?;
    command.args(arguments).stdin(nothing);
    command.stdout(output.try_clone()?).stderr(output);
    if process.has_clean_environment {
        command.env_clear();
    }
    command.envs(process.environment.iter().cloned());

    std::env::set_current_dir(&orders.work_dir)?;
    let mut workspace = Workspace::of_a_service(&process.cwd);
    let is_outside = |step: &&Step| FenceId::from_wire(&step.fence).is_some_and(|id| id.depth() < THINNEST.depth());
    let (outer, inner): (Vec<_>, Vec<_>) = orders.steps.iter().partition(is_outside);
    let mut proof = take(&outer, &mut workspace)?;
    proof.extend(enclosure.enter()?);
    proof.extend(take(&inner, &mut workspace)?);
    std::env::set_current_dir(&process.cwd).with_context(|| format!("cannot enter {}", process.cwd.display()))?;
    tell(to_keeper, &Ok(proof))?;
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}

fn take(steps: &[&Step], workspace: &mut Workspace) -> Result<Proof> {
    let mut proof = Proof::new();
    for step in steps {
        let backend = FenceId::from_wire(&step.fence).and_then(FenceId::backend).context("there is no such fence")?;
        proof.extend((backend.enter)(&step.plan, workspace)?);
    }
    Ok(proof)
}
