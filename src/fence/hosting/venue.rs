//! Outside: one fence, prepared to hold a service again and again.

use std::ffi::OsString;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};

use super::built_in::{SANDBOX_ARGUMENT, SERVER_ARGUMENT};
use super::choice::{Choice, THINNEST};
use super::instance::{Belongings, Instance};
use super::messages::{Orders, Process};
use super::os::Holder;
use super::workload::{Origin, Workload, fill_in};
use crate::fence::backend::context::Context;
use crate::fence::backend::job::{Files, Job};
use crate::fence::backend::launch::Launch;
use crate::fence::backend::table::FenceId;
use crate::fence::measure::stack::{Part, Prepared, Stack};
use crate::fence::measure::trial::Trial;
use crate::fence::options::Options;
use crate::fence::wire::{Plan, RUN_VARIABLE, Refusal, TIME_TO_TIDY};
use crate::record::{FenceShape, Status};
use crate::sys::trace::{self, touches::Touches};
use crate::sys::wait::Wait;

/// The port of an instance that has a network to itself and may be told any.
const SPARE_PORT: u16 = 8080;
/// All that such a service writes is thrown away, so it has little to tidy.
const GRACE_WITHOUT_FILES: Duration = Duration::from_millis(250);
/// What it touches as it shuts down is to be seen too.
const GRACE_WHILE_TRACED: Duration = Duration::from_secs(2);

pub struct Venue<'a> {
    context: Context<'a>,
    workload: &'a Workload,
    choice: Choice,
    holder: Holder,
    /// The fences that the service's process puts up around itself.
    self_imposed: Stack,
    /// Replaces the user's `--seccomp-profile`.
    seccomp_profile: Option<PathBuf>,
    keeper_cpu: Option<usize>,
    trace: Option<PathBuf>,
}

impl<'a> Venue<'a> {
    pub(super) fn prepare(
        context: Context<'a>,
        choice: &Choice,
        workload: &'a Workload,
        keeper_cpu: Option<usize>,
    ) -> Result<Self> {
        choice.check_system()?;
        choice.check_fit(workload.kind())?;
        let is_self_imposed = |part: &&Part| matches!(part, Part::Fence(id) if !id.launches() && ![THINNEST, FenceId::Capsicum].contains(id));
        let self_imposed = Stack::from_parts(choice.parts.iter().filter(is_self_imposed).cloned().collect());
        if let Some(Part::Wrapper { .. }) = choice.launcher() {
            // It looks for the wrapper's program.
            Stack::from_parts(Vec::from_iter(choice.launcher().cloned())).prepare(&context)?;
        }
        let holder = Holder::prepare(&context, choice, workload)?;
        let choice = choice.clone();
        Ok(Self { context, workload, choice, holder, self_imposed, seccomp_profile: None, keeper_cpu, trace: None })
    }

    /// Traces the one instance that `visit` starts and ends. Its fence must be one that [`Choice::can_be_traced`].
    pub fn trace<T>(mut self, visit: impl FnOnce(&Self) -> Result<T>) -> Result<(T, Touches)> {
        let file = self.context.run_dir.served().join("trace");
        self.trace = Some(file.clone());
        let visited = visit(&self)?;
        let touches = Wait::new(self.context.watch, Duration::MAX).for_work(move || trace::os::read(&file))??;
        Ok((visited, touches))
    }

    pub(super) fn with_seccomp_profile(self, seccomp_profile: Option<PathBuf>) -> Self {
        Self { seccomp_profile, ..self }
    }

    pub(super) fn choice(&self) -> &Choice {
        &self.choice
    }

    /// The file from which its runtime builds a seccomp filter.
    pub(super) fn runtimes_profile(&self) -> Option<PathBuf> {
        self.holder.seccomp_profile()
    }

    pub fn has_a_path(&self) -> bool {
        self.choice.path.is_some()
    }

    /// A program stands between the generator and the service, and accepts connections in its place.
    pub fn is_relayed(&self) -> bool {
        self.choice.path.is_some_and(|path| path.is_relayed())
    }

    /// It returns once the service has been started, which may be long before it answers.
    pub fn start(&self, limit: Duration) -> Result<Instance<'_>> {
        let context = &self.context;
        let dir = context.run_dir.served().join(context.run_dir.fresh_name());
        fs::create_dir_all(&dir)?;
        let mut belongings = Belongings::new(context, &self.holder, dir.clone());
        belongings.parts = self.with_context_for_parts(|context| self.self_imposed.prepare(context))?;
        let port = self.port()?;
        let mut orders = Orders {
            process: self.process(port)?,
            steps: Vec::new(),
            work_dir: dir.clone(),
            enclosure: Plan::of(&())?,
            port,
            stop_signal: self.workload.stop_signal as i32,
            grace: self.grace(),
            cpu: self.keeper_cpu,
            trace: self.trace.clone(),
            dir,
        };
        self.holder.make_room(context, &mut belongings.lot)?;

        let mut instance = Instance::new(belongings)?;
        instance.began = Instant::now();
        self.raise(instance.belongings(), &mut orders)?;
        self.holder.enclose(context, &mut instance.belongings().lot, &mut orders)?;
        instance.start(&orders, limit)?;
        Ok(instance)
    }

    fn raise(&self, belongings: &mut Belongings, orders: &mut Orders) -> Result<()> {
        let mut launch = Launch { work_root: orders.dir.clone(), ..Launch::plain(&self.context) };
        for part in &mut belongings.parts {
            part.raise(&self.context, &mut launch)?;
        }
        if launch.work_root != orders.dir {
            orders.work_dir = launch.work_root.join(self.context.run_dir.fresh_name());
            fs::create_dir_all(&orders.work_dir)?;
            belongings.dirs.push(orders.work_dir.clone());
        }
        orders.steps = launch.steps;
        Ok(())
    }

    /// Such fences must let a service reach all of the files that it sees.
    fn with_context_for_parts<T>(&self, work: impl FnOnce(&Context) -> T) -> T {
        let job = &Job { files: Files::Host, ..Job::of_a_service(true) };
        let seccomp_profile = self.seccomp_profile.clone().or(self.context.options.seccomp_profile.clone());
        let options = &Options { seccomp_profile, ..self.context.options.clone() };
        work(&Context { job, options, ..self.context })
    }

    fn port(&self) -> Result<u16> {
        match self.workload.port {
            Some(port) => Ok(port),
            None if self.holder.has_own_network() => Ok(SPARE_PORT),
            None => Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("no port is free")?.local_addr()?.port()),
        }
    }

    fn process(&self, port: u16) -> Result<Process> {
        let host = if self.holder.has_own_network() { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST };
        let filled = |word: &OsString| {
            let users = word.to_str().filter(|_| self.workload.argv_is_the_users);
            users.map_or(word.clone(), |text| fill_in(text, host, port).into())
        };
        let mut argv = Vec::new();
        if let Some(Part::Wrapper { words, .. }) = self.choice.launcher() {
            argv.extend(words.iter().map(OsString::from));
        }
        argv.extend(self.workload.argv.iter().map(filled));
        if let Origin::BuiltIn = self.workload.origin {
            argv.extend([self.context.program.into(), SERVER_ARGUMENT.into(), format!("{host}:{port}").into()]);
            argv.extend(self.choice.holds(FenceId::Capsicum).then(|| SANDBOX_ARGUMENT.into()));
        }
        let mut environment = vec![(RUN_VARIABLE.into(), self.context.run_dir.name().into())];
        environment.extend(self.workload.parcels_environment.iter().map(|(name, value)| (name.into(), value.into())));
        for (name, value) in &self.workload.users_environment {
            environment.push((name.into(), fill_in(value, host, port).into()));
        }
        let cwd = match &self.workload.origin {
            Origin::BuiltIn => Path::new("/").to_owned(),
            Origin::Host => std::env::current_dir().context("cannot find the working directory")?,
            Origin::Parcel(root) => Path::new("/").join(&root.working_dir),
        };
        Ok(Process { argv, environment, has_clean_environment: !matches!(self.workload.origin, Origin::Host), cwd })
    }

    fn grace(&self) -> Duration {
        let keeps_files = match &self.workload.origin {
            Origin::BuiltIn => false,
            Origin::Host => true,
            Origin::Parcel(root) => root.mounts.iter().any(|mount| mount.writable),
        };
        match (keeps_files, &self.trace) {
            (true, _) => TIME_TO_TIDY,
            (false, Some(_)) => GRACE_WHILE_TRACED,
            (false, None) => GRACE_WITHOUT_FILES,
        }
    }

    /// Takes the fence's proof and records its shape, while `instance` answers.
    pub fn inspect(&self, instance: &mut Instance) -> Result<FenceShape> {
        let mut shape = self.choice.shape();
        shape.shares_host_cpu = Some(true);
        shape.proof.clone_from(&instance.proof);
        let describe = |context: &Context, part: &Prepared, shape: &mut FenceShape| part.fence.describe(context, shape);
        for part in &instance.belongings().parts {
            self.with_context_for_parts(|context| describe(context, part, &mut shape));
        }
        if let Some(Part::Wrapper { words, .. }) = self.choice.launcher() {
            shape.set("command", shell_words::join(words));
        }
        let network = match self.choice.path {
            Some(path) => path.description(),
            None if self.holder.has_own_network() => "a loopback of its own",
            None => "the host's loopback",
        };
        shape.set("network", network);
        self.holder.inspect(&self.context, &instance.processes(), &mut shape)?;
        Ok(shape)
    }

    /// Tells a runtime that cannot run on this machine from a service that fails in it, by trying a worker there.
    pub fn why_unavailable(&self) -> Option<Refusal> {
        let runtime = self.choice.launcher().filter(|part| matches!(part, Part::Fence(_)))?;
        let options = &Options { baseline: None, command: Vec::new(), ..self.context.options.clone() };
        let context = Context { options, job: &Job::new(&[], &[]), ..self.context };
        let refusal = Trial::new(&Stack::from_parts(vec![runtime.clone()]), &[]).raise_once(&context).err()?;
        (refusal.status == Status::Unavailable).then_some(refusal)
    }
}
