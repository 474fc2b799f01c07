//! A throwaway jail, made afresh for each worker on a root that is built once.

use std::cell::RefCell;
use std::io;
use std::rc::{Rc, Weak};
use std::time::Instant;

use anyhow::Result;

use super::super::memory;
use super::super::privilege::{is_jailed, require_root};
use super::entry::{Attach, Entry};
use crate::fence::backend::context::Context;
use crate::fence::backend::fence::{Fence, Hidden, Plans};
use crate::fence::backend::job::Files;
use crate::fence::backend::launch::{Launch, Phases};
use crate::fence::options::JailOptions;
use crate::fence::wire::Refusal;
use crate::record::{FenceShape, Field, Gap, Phase};
use crate::sys::jail::{Blueprint, Jail, Layout, Root};

/// All that outlives a single jail.
struct Site {
    /// The name of the run that it was built for.
    run: String,
    options: JailOptions,
    source: Source,
    blueprint: Blueprint,
    root: Root,
}

/// Where a blueprint came from.
enum Source {
    Profile(String),
    TwinOf(String),
}

thread_local! {
    /// Fences take turns, so `jail` and `jail+capsicum` can share one root, and a dataset is filled only once.
    static LAST_SITE: RefCell<Weak<Site>> = const { RefCell::new(Weak::new()) };
}

struct Throwaway {
    site: Rc<Site>,
    jail: Option<Jail>,
}

pub fn prepare(context: &Context) -> Result<Box<dyn Fence>> {
    require_root("create a jail")?;
    let site = match LAST_SITE.with_borrow(Weak::upgrade) {
        Some(last) if last.run == context.run_dir.name() && last.options == context.options.jail => last,
        _ => Rc::new(Site::build(context).map_err(name_the_limit)?),
    };
    LAST_SITE.set(Rc::downgrade(&site));
    Ok(Box::new(Throwaway { site, jail: None }))
}

/// Tells a machine that forbids mounts from a fault.
fn name_the_limit(error: anyhow::Error) -> anyhow::Error {
    let errno = error.downcast_ref::<io::Error>().and_then(io::Error::raw_os_error);
    let remedy = match errno {
        Some(libc::EPERM) if is_jailed() => "run isoprof on the host, not inside a jail",
        Some(libc::ENODEV) => "load the file system's module, such as with `kldload nullfs`",
        _ => return error,
    };
    Refusal::unavailable(format!("{error:#}"), remedy).into()
}

impl Site {
    fn build(context: &Context) -> Result<Self> {
        let options = context.options.jail.clone();
        let (blueprint, source) = blueprint(context)?;
        let layout = Layout {
            zfs: options.zfs.as_deref(),
            on_nullfs: blueprint.on_nullfs,
            boots: blueprint.boot.is_some(),
            shows_host_files: context.job.files == Files::Host,
        };
        if layout.boots && layout.shows_host_files {
            let reason = "a command needs the host's files in the jail, where /etc/rc would remove some of them";
            return Err(Refusal::unavailable(reason, "choose another --jail-profile").into());
        }
        let root = Root::build(context.run_dir, &layout, context.watch)?;
        Ok(Self { run: context.run_dir.name().to_owned(), options, source, blueprint, root })
    }

    /// What the figures include beside the jail itself.
    fn caveats(&self, context: &Context) -> Vec<&'static str> {
        let mut caveats = Vec::new();
        if self.blueprint.on_nullfs {
            caveats
                .push("the jail reaches its files through nullfs and the host directly, so nullfs is part of the cost");
        } else if context.job.files == Files::Host {
            caveats.push("the command reaches the host's files through nullfs, which is part of its cost");
        }
        if self.root.dataset.is_some() {
            caveats.push("both sides work on the dataset; control and fences without a jail work in TMPDIR");
        }
        if context.job.starts_true {
            caveats.push(
                "spawn starts the jail's own `true` and libraries, on nullfs or the dataset, which is part of its cost",
            );
        }
        if self.blueprint.left_out.iter().any(|setting| setting.name.ends_with(".addr")) {
            caveats.push(
                "the twin has none of the jail's addresses, so tcp may be denied here and work in the jail itself",
            );
        }
        caveats
    }
}

fn blueprint(context: &Context) -> Result<(Blueprint, Source)> {
    let options = &context.options.jail;
    if let Some(given) = &options.conf {
        let (twin, name) = Blueprint::twin(context.run_dir, given, |pipe| context.read_input(pipe), context.watch)?;
        return Ok((twin, Source::TwinOf(name)));
    }
    let name = options.profile.as_deref().unwrap_or("minimal");
    let profile = Blueprint::profile(context.run_dir, name, context.watch)?;
    Ok((profile, Source::Profile(name.to_owned())))
}

impl Fence for Throwaway {
    fn raise(&mut self, context: &Context, launch: &mut Launch) -> Result<Plans> {
        let Site { blueprint, root, .. } = &*self.site;
        if let Some(dataset) = &root.dataset {
            timed("rollback", &mut launch.phases, || dataset.roll_back())?;
        }
        let jail = timed("jail creation", &mut launch.phases, || Jail::create(root, blueprint, context.watch))?;
        let jail = self.jail.insert(jail);
        if let Some(boot) = &blueprint.boot {
            let mut shell = jail.command("/bin/sh");
            shell.args(["-c", boot]);
            timed("/etc/rc", &mut launch.phases, || root.run(shell, context.watch))?;
        }
        let (on_the_host, in_the_jail) = root.work_dir();
        launch.work_root = on_the_host;
        let attach = Attach { jid: jail.jid(), work_root: Some(in_the_jail) };
        Plans::fenced(&Entry { attach: Some(attach), settle: None })
    }

    fn lower(&mut self, context: &Context, phases: &mut Phases) -> Result<()> {
        let Site { blueprint, root, .. } = &*self.site;
        let Some(jail) = self.jail.take() else { return Ok(()) };
        timed(Phase::TEARDOWN, phases, || jail.remove())?;
        // A jail that boots is started once more, as an administrator would start it.
        if blueprint.boot.is_some() && !context.watch.stop_requested() {
            if let Some(dataset) = &root.dataset {
                dataset.roll_back()?;
            }
            let (jail, elapsed) = Jail::start_as_service(root, blueprint, context.watch)?;
            phases.push((Phase::SERVICE_JAIL_START, elapsed));
            jail.remove()?;
        }
        Ok(())
    }

    fn describe(&self, context: &Context, shape: &mut FenceShape) {
        let Site { source, blueprint, root, .. } = &*self.site;
        match source {
            Source::Profile(name) => shape.set("profile", name),
            Source::TwinOf(name) => shape.set("twin of", name),
        }
        let parameters = blueprint.settings.iter().map(|setting| setting.to_public());
        shape.set("parameters", shell_words::join(parameters));
        shape.left_out = blueprint.left_out.iter().map(|setting| setting.to_public()).collect();
        if let Some(dataset) = &root.dataset {
            shape.set("dataset", &dataset.name);
            if let Some(origin) = &dataset.origin {
                shape.set("clone of", origin);
            }
            match dataset.tuning(context.watch) {
                Ok(properties) => shape.settings.extend(properties),
                Err(error) => {
                    let reason = format!("the dataset's properties are not known: {error:#}");
                    shape.gaps.push(Gap::note(Field::Results, reason));
                }
            }
            match dataset.used(context.watch) {
                Ok(bytes) => shape.clone_bytes = Some(bytes),
                Err(error) => shape.gaps.push(Gap::failed(Field::CloneBytes, format!("{error:#}"))),
            }
        }
        if let Some(jail) = &self.jail
            && blueprint.boot.is_some()
        {
            memory::weigh_services(jail.jid(), context.watch, shape);
        }
        for caveat in self.site.caveats(context) {
            shape.gaps.push(Gap::note(Field::Results, caveat));
        }
    }

    fn disclose(&self, hidden: &mut Hidden) {
        hidden.on_nullfs = self.site.blueprint.on_nullfs;
    }
}

fn timed<T>(name: &'static str, phases: &mut Phases, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    let value = work()?;
    phases.push((name, began.elapsed()));
    Ok(value)
}
