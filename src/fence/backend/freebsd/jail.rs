//! `jail`: a throwaway jail, made afresh for each worker on a root that is built once.

use std::cell::RefCell;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::time::Instant;

use ::jail::RunningJail;
use anyhow::{Context as _, Result, ensure};
use nix::errno::Errno;
use nix::sched::{sched_getaffinity, sched_setaffinity};
use nix::sys::signal::kill;
use nix::unistd::{Pid, getppid};
use serde::{Deserialize, Serialize};

use super::{Step, control_self, is_jailed, memory, require_root, running_jail};
use crate::fence::backend::fence::{Backend, Context, Fence, Launch, Phases};
use crate::fence::options::JailOptions;
use crate::fence::wire::refusal::Refusal;
use crate::record::{FenceShape, Gap};
use crate::sys::jail::{Blueprint, Jail, Layout, Root, leave_terminal};

pub const BACKEND: Backend = Backend { name: "jail", launches: false, prepare };

/// All that outlives a single jail.
struct Site {
    /// The run and the options that it was built for.
    key: (String, JailOptions),
    /// Where the blueprint came from, as a setting's name and value.
    source: (&'static str, String),
    blueprint: Blueprint,
    root: Root,
}

thread_local! {
    /// Fences take turns, so `jail` and `jail+capsicum` can share one root, and a dataset is filled only once.
    static LAST_SITE: RefCell<Weak<Site>> = const { RefCell::new(Weak::new()) };
}

struct Throwaway {
    site: Rc<Site>,
    jail: Option<Jail>,
}

fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    if let Some(name) = &context.options.jail.running {
        return running_jail::prepare(context, name);
    }
    require_root("create a jail")?;
    let key = (context.run_dir.name().to_owned(), context.options.jail.clone());
    let site = match LAST_SITE.with_borrow(Weak::upgrade).filter(|site| site.key == key) {
        Some(site) => site,
        None => Rc::new(Site::build(context, key).map_err(name_the_limit)?),
    };
    LAST_SITE.set(Rc::downgrade(&site));
    Ok(Box::new(Throwaway { site, jail: None }))
}

/// Tells a machine that forbids mounts from a fault.
fn name_the_limit(error: anyhow::Error) -> anyhow::Error {
    let remedy = match error.downcast_ref::<io::Error>().and_then(io::Error::raw_os_error) {
        Some(libc::EPERM) if is_jailed() => "run isoprof on the host, not inside a jail",
        Some(libc::ENODEV) => "load the file system's module, such as with `kldload nullfs`",
        _ => return error,
    };
    Refusal::unavailable(format!("{error:#}"), remedy).into()
}

impl Site {
    fn build(context: &Context, key: (String, JailOptions)) -> Result<Self> {
        let options = &context.options.jail;
        let (blueprint, source) = match &options.conf {
            Some(given) => {
                Blueprint::twin(context.run_dir, given).map(|(blueprint, name)| (blueprint, ("twin of", name)))?
            }
            None => {
                let name = options.profile.as_deref().unwrap_or("minimal");
                (Blueprint::profile(context.run_dir, name)?, ("profile", name.to_owned()))
            }
        };
        if blueprint.boot.is_some() && context.times_a_command() {
            let reason = "a command needs the host's files in the jail, where /etc/rc would remove some of them";
            return Err(Refusal::unavailable(reason, "choose another --jail-profile").into());
        }
        let layout = Layout {
            zfs: options.zfs.as_deref(),
            on_nullfs: blueprint.on_nullfs,
            boots: blueprint.boot.is_some(),
            shows_host_files: context.times_a_command(),
        };
        Ok(Self { key, source, root: Root::build(context.run_dir, &layout, context.watch)?, blueprint })
    }
}

impl Fence for Throwaway {
    fn raise(&mut self, _: &Context, launch: &mut Launch) -> Result<()> {
        let Site { blueprint, root, .. } = &*self.site;
        if let Some(dataset) = &root.dataset {
            timed("rollback", &mut launch.phases, || dataset.roll_back())?;
        }
        let jail = self.jail.insert(timed("jail creation", &mut launch.phases, || Jail::create(root, blueprint))?);
        if let Some(boot) = &blueprint.boot {
            let mut shell = jail.command("/bin/sh");
            shell.args(["-c", boot]);
            // Not watched: a boot that was cut short would count as a fault of the fence.
            timed("/etc/rc", &mut launch.phases, || root.run(shell, &()))?;
        }
        let (on_host, inside) = root.work_dir();
        launch.work_root = on_host;
        launch.steps.push(Step::Attach(Attach { jid: jail.jid(), work_root: Some(inside) }));
        Ok(())
    }

    fn lower(&mut self, context: &Context, phases: &mut Phases) -> Result<()> {
        let Site { blueprint, root, .. } = &*self.site;
        let Some(jail) = self.jail.take() else { return Ok(()) };
        timed("teardown", phases, || jail.remove())?;
        if blueprint.boot.is_some() && !context.watch.stop_requested() {
            root.dataset.iter().try_for_each(|dataset| dataset.roll_back())?;
            let (jail, elapsed) = Jail::start_as_service(root, blueprint)?;
            phases.push(("service jail start", elapsed));
            jail.remove()?;
        }
        Ok(())
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        let Site { source, blueprint, root, .. } = &*self.site;
        let parameters: Vec<_> = blueprint.settings.iter().map(|setting| setting.to_public()).collect();
        shape.set(source.0, &source.1);
        shape.set("parameters", shell_words::join(parameters));
        shape.left_out = blueprint.left_out.iter().map(|setting| setting.to_public()).collect();
        if let Some(dataset) = &root.dataset {
            shape.set("dataset", &dataset.name);
            shape.settings.extend(dataset.origin.iter().map(|origin| ("clone of".to_owned(), origin.clone())));
            match dataset.used() {
                Ok(bytes) => shape.clone_bytes = Some(bytes),
                Err(error) => shape.gaps.push(Gap::failed("clone_bytes", format!("{error:#}"))),
            }
        }
        if let (Some(jail), Some(_)) = (&self.jail, &blueprint.boot) {
            memory::weigh_services(jail.jid(), shape);
        }
        let mut note = |reason: &str| shape.gaps.push(Gap::note("results", reason));
        if blueprint.on_nullfs {
            note("the jail reaches its files through nullfs and the host directly, so nullfs is part of the cost");
        } else if context.times_a_command() {
            note("the command reaches the host's files through nullfs, which is part of its cost");
        }
        if root.dataset.is_some() {
            note("both sides work on the dataset; control and fences without a jail work in TMPDIR");
        }
        if times_spawn(context) {
            note(
                "spawn starts the jail's own `true` and libraries, on nullfs or the dataset, which is part of its cost",
            );
        }
        if blueprint.left_out.iter().any(|setting| setting.name.ends_with(".addr")) {
            note("the twin has none of the jail's addresses, so tcp may be denied here and work in the jail itself");
        }
    }
}

pub fn times_spawn(context: &Context) -> bool {
    context.options.probes.iter().any(|name| ["spawn", "all"].iter().any(|it| it.eq_ignore_ascii_case(name.trim())))
}

fn timed<T>(name: &'static str, phases: &mut Phases, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    let value = work()?;
    phases.push((name, began.elapsed()));
    Ok(value)
}

/// The worker's part: joining a jail.
#[derive(Clone, Serialize, Deserialize)]
pub struct Attach {
    pub jid: i32,
    /// What the jail calls the parent of the worker's directory, if it can see that.
    pub work_root: Option<PathBuf>,
}

impl Attach {
    pub fn take(self) -> Result<Vec<String>> {
        let identity = |path: &str| Path::new(path).metadata().map(|meta| (meta.dev(), meta.ino()));
        let (host_root, own_dir) = (identity("/")?, std::env::current_dir()?);
        let cpus = sched_getaffinity(Pid::from_raw(0))?;
        leave_terminal().context("cannot give up the terminal")?;
        // Root in the jail must not read the worker's environment, or steer it.
        control_self(libc::PROC_TRACE_CTL, libc::PROC_TRACE_CTL_DISABLE).context("cannot forbid tracing")?;
        // SAFETY: the worker has opened nothing yet, so these can only be descriptors that isoprof's caller leaked.
        unsafe { libc::closefrom(3) };
        RunningJail::from_jid_unchecked(self.jid).attach().context("cannot attach to the jail")?;
        if sched_setaffinity(Pid::from_raw(0), &cpus).is_err() {
            let remedy = "run isoprof under `cpuset -l CPU`, with a CPU that `cpuset -g -j JAIL` lists";
            return Err(Refusal::unavailable("the jail may not use the CPU that the host's worker has", remedy).into());
        }
        ensure!(is_jailed(), "the worker is not jailed");
        ensure!(kill(getppid(), None) == Err(Errno::ESRCH), "the worker still sees the host's processes");
        let mut proof =
            vec!["security.jail.jailed is 1".to_owned(), "the host's processes are out of sight".to_owned()];
        if identity("/")? != host_root {
            proof.push("the root directory is not the host's".to_owned());
        }
        if let (Some(work_root), Some(name)) = (self.work_root, own_dir.file_name()) {
            std::env::set_current_dir(work_root.join(name)).context("the jail lacks the worker's directory")?;
        }
        Ok(proof)
    }
}
