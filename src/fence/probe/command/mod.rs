//! `command`: the user's own. Only the time from its start to its exit is counted.

pub mod os;
mod output;
mod tree;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use signal_hook::consts::SIGTERM;

use super::timed::{Prepared, Probe};
use super::workspace::Workspace;
use crate::fence::wire::{RUN_VARIABLE, Usage, UserCommand};
use crate::sys::affinity;
use output::Output;
use tree::{Finished, Tree};

const SHELL: &str = "/bin/sh";
/// How often an abandoned command is looked at.
const ABANDONED_CHECK_MILLISECONDS: u8 = 5;

struct Runner {
    command: Command,
    preparation: Option<Command>,
    input: Option<PathBuf>,
    start_cpu: Option<usize>,
    shared: Arc<Shared>,
    usage: Option<Usage>,
    untimed: Duration,
}

/// What the runner shares with the thread that watches over it.
struct Shared {
    tree: Tree,
    output: Output,
}

pub fn prepare(workspace: &mut Workspace) -> Prepared {
    let user = workspace.command.as_ref().ok_or_else(|| io::Error::other("no command was given"))?;
    if let Err(error) = user.cwd.metadata() {
        let advice = "run isoprof from a directory that both sides have, such as /";
        return Err(io::Error::other(format!("cannot reach the directory {}: {error}; {advice}", user.cwd.display())));
    }
    let (output, writers) = Output::open()?;
    let mut command = as_at_a_shell(&user.argv[0], user, &writers)?;
    command.args(&user.argv[1..]);
    let mut preparation = None;
    if let Some(script) = &user.preparation {
        preparation.insert(as_at_a_shell(SHELL.as_ref(), user, &writers)?).arg("-c").arg(script);
    }

    // `pkill isoprof` reaches the workers too. They stay to end the command, and leave when their input closes.
    signal_hook::flag::register(SIGTERM, Arc::new(AtomicBool::new(false)))?;
    let shared = Arc::new(Shared { tree: Tree::new(), output });
    let watched = Arc::clone(&shared);
    std::thread::Builder::new().spawn(move || watched.watch())?;
    let (input, start_cpu) = (user.input.clone(), user.start_cpu);
    Ok(Box::new(Runner { command, preparation, input, start_cpu, shared, usage: None, untimed: Duration::ZERO }))
}

fn as_at_a_shell(program: &OsStr, user: &UserCommand, [stdout, stderr]: &[PipeWriter; 2]) -> io::Result<Command> {
    let mut command = Command::new(program);
    if let Some(environment) = &user.environment {
        command.env_clear().envs(environment.iter().cloned());
    }
    command.env(RUN_VARIABLE, &user.run).current_dir(&user.cwd);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    // With no terminal, a command that asks for a password fails instead of waiting for ever.
    // A hook also makes std fork. Started with vfork, the command would be charged with this worker's peak memory.
    // SAFETY: the hook makes one system call.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    Ok(command)
}

impl Shared {
    /// Keeps the command's output flowing, and ends the command if isoprof goes away.
    fn watch(&self) {
        let stdin = io::stdin();
        let closed = PollFlags::POLLHUP | PollFlags::from_bits_retain(os::PEER_CLOSED);
        let mut is_abandoned = false;
        loop {
            let [stdout, stderr] = self.output.to_poll();
            let mut pipes = [stdout, stderr, PollFd::new(stdin.as_fd(), closed)];
            let polled = if is_abandoned {
                // Again and again, since a command may be starting at this moment. The worker's exit ends this.
                self.tree.abandon();
                poll(&mut pipes[..2], ABANDONED_CHECK_MILLISECONDS)
            } else {
                poll(&mut pipes, PollTimeout::NONE)
            };
            if polled.is_err() {
                continue;
            }
            let [has_output, has_errors, is_closed] = pipes.map(|pipe| pipe.any().unwrap_or(true));
            is_abandoned |= is_closed;
            if !self.output.read(has_output, has_errors) {
                return;
            }
        }
    }

    /// Runs `command` to its end. `what` names it if it fails.
    fn run(&self, command: &mut Command, what: &str) -> io::Result<Finished> {
        self.output.take_last_words();
        let finished = self.tree.run(command).map_err(|error| name_the_program(command, error))?;
        if finished.status.success() {
            return Ok(finished);
        }
        let last_words = self.output.take_last_words();
        let separator = if last_words.is_empty() { "" } else { ": " };
        Err(io::Error::other(format!("{what} failed ({}){separator}{last_words}", finished.status)))
    }
}

impl Probe for Runner {
    fn run(&mut self, operations: u64) -> io::Result<()> {
        for _ in 0..operations {
            let began = Instant::now();
            let Finished { wall, cpu, peak_bytes, left_processes, .. } = self.run_once()?;
            let untimed = began.elapsed().saturating_sub(wall);
            self.untimed += untimed;
            let first_run = self.usage.map_or(wall, |earlier| earlier.first_run);
            self.usage = Some(Usage { wall, untimed, cpu, peak_bytes, first_run, left_processes });
        }
        Ok(())
    }

    /// Left alone, the two workers settle on different CPUs, and the gap between those would pass for the fence's.
    fn settle(&mut self) {
        if let Some(cpu) = self.start_cpu {
            // A fence that refuses the move only widens the interval.
            let _ = affinity::visit(cpu);
        }
    }

    fn untimed(&self) -> Duration {
        self.untimed
    }

    fn usage(&self) -> Option<Usage> {
        self.usage
    }
}

impl Runner {
    fn run_once(&mut self) -> io::Result<Finished> {
        if let Some(preparation) = &mut self.preparation {
            self.shared.run(preparation, "--prepare")?;
            self.settle();
        }
        if let Some(path) = &self.input {
            self.command.stdin(open_input(path)?);
        }
        self.shared.run(&mut self.command, "the command")
    }
}

/// Afresh for each run, as `<` does, since the preparation may have replaced the file.
fn open_input(path: &Path) -> io::Result<File> {
    File::open(path).map_err(|error| io::Error::other(format!("cannot open the input {}: {error}", path.display())))
}

fn name_the_program(command: &Command, error: io::Error) -> io::Error {
    let program = command.get_program().display().to_string();
    let path = command.get_current_dir().unwrap_or(".".as_ref()).join(&program);
    let is_no_program = path.metadata().is_ok_and(|file| file.is_dir() || file.mode() & 0o111 == 0);
    io::Error::other(match error.kind() {
        ErrorKind::NotFound if program.contains(' ') => {
            format!("cannot find {program}; give its words apart, or use sh -c")
        }
        ErrorKind::NotFound if program.contains('=') => format!("cannot find {program}; put env before it"),
        ErrorKind::NotFound => format!("cannot find {program}, or its interpreter"),
        ErrorKind::PermissionDenied if is_no_program => format!("{program} is not an executable file"),
        // A fence's refusal is known by its number.
        _ => return error,
    })
}
