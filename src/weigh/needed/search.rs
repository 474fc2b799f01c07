//! Follows command lines from program to program.

use std::io;

use foldhash::HashSet;

use super::buildpacks::{self, Metadata};
use super::context::{Context, Word};
use super::findings::{Findings, Trail};
use super::hints::GlibcCache;
use super::interpreters::{self, Input, Interpreter};
use super::process_config::ProcessConfig;
use super::program::{Program, Script, is_shell};
use super::shell::{self, Request, System};
use super::{launchers, loader};
use crate::weigh::limits::Allowance;
use crate::weigh::path;
use crate::weigh::tree::{Files, NodeId, Tree};

/// More than any real chain of launchers and scripts, such as `tini -- gosu app sh -c nginx`.
const DEEPEST: usize = 32;

pub(super) struct Search<'t> {
    tree: &'t Tree<'t>,
    process: &'t ProcessConfig,
    glibc_cache: &'t GlibcCache<'t>,
    budget: &'t Allowance,
    pub findings: Findings,
    /// ELF files whose libraries have been looked for.
    loaded: HashSet<NodeId>,
    /// The `#!` lines of kept scripts that have been followed.
    kept_lines: HashSet<String>,
    /// How many programs lie on the way to the present one.
    depth: usize,
    /// The shell scripts on that way.
    open_scripts: Vec<NodeId>,
}

/// How a program comes to run.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A command line names it, so it is part of the trail.
    Command,
    /// A `#!` line names it, or a launcher that such a line names.
    Interpreter,
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn words(texts: &[String]) -> Vec<Word> {
    texts.iter().map(Word::from).collect()
}

impl<'t> Search<'t> {
    pub fn new(
        tree: &'t Tree<'t>,
        process: &'t ProcessConfig,
        glibc_cache: &'t GlibcCache<'t>,
        budget: &'t Allowance,
    ) -> Self {
        let (findings, loaded, kept_lines, depth, open_scripts) = Default::default();
        Self { tree, process, glibc_cache, budget, findings, loaded, kept_lines, depth, open_scripts }
    }

    /// Follows the entrypoint and the command.
    pub fn start(&mut self, context: &Context) -> io::Result<Trail> {
        let (entrypoint, command) = (words(&self.process.entrypoint), words(&self.process.command));
        let mut trail = self.run(&[&entrypoint[..], &command].concat(), context)?;

        // By convention a wrapper ends by running the command. To any other entrypoint, as in `npm install`, the
        // command is only arguments.
        let candidates = if trail.doubt.is_some() { trail.programs.len() } else { 1 };
        let ends_in_wrapper = trail.programs.iter().rev().take(candidates).any(|path| self.is_wrapper(path, context));
        let first_word = self.process.command.first();
        let names_a_program = first_word.is_some_and(|name| context.which(self.tree, name).is_some());
        if !entrypoint.is_empty() && ends_in_wrapper && names_a_program {
            let rest = self.run(&command, context)?;
            trail.programs.extend(rest.programs);
            trail.doubt = rest.doubt;
        }
        Ok(trail)
    }

    /// Adds a program, a file or all of a directory. Returns whether it is there.
    pub fn keep(&mut self, path: &str, context: &Context) -> io::Result<bool> {
        let on_search_path = || context.which(self.tree, path).map(|(node, _)| node);
        let Some(top) = context.lookup(self.tree, path.as_bytes()).or_else(on_search_path) else {
            self.findings.missing.insert(path.to_owned());
            return Ok(false);
        };
        for (node, _) in self.tree.names_under(top) {
            self.tree.check_effort()?;
            if let Some(script) = self.load(node, context)?
                && self.kept_lines.insert(script.line.clone())
            {
                let line: Vec<_> = script.interpreter().map(Word::from).collect();
                self.follow(&line, context, Role::Interpreter)?;
            }
        }
        Ok(true)
    }

    fn is_wrapper(&self, path: &str, context: &Context) -> bool {
        let program = context.file(self.tree, path).and_then(|node| self.tree.program(node).ok()?);
        let is_shell_script = matches!(program.as_deref(), Some(Program::Script(script)) if script.is_for_a_shell());
        is_shell_script || path.ends_with(".sh") || path.contains("entrypoint")
    }

    /// Counts a file and its libraries. Returns it if it is a script.
    fn load(&mut self, node: NodeId, context: &Context) -> io::Result<Option<Script>> {
        self.findings.reached.insert(node);
        match self.tree.program(node)?.as_deref() {
            Some(Program::Script(script)) => return Ok(Some(script.clone())),
            Some(Program::Elf(elf)) if self.loaded.insert(node) => {
                loader::load(self.tree, node, elf, context, self.glibc_cache, &mut self.findings)?;
            }
            _ => {}
        }
        Ok(None)
    }

    /// The trail of a name that leads to no file.
    fn not_found(&mut self, name: &str, context: &Context) -> Trail {
        if !context.proves_absent(name) {
            return Trail::lost("a program or its file lies where only running the start-up would tell");
        }
        self.findings.missing.insert(name.to_owned());
        Trail::default()
    }

    fn follow(&mut self, words: &[Word], context: &Context, role: Role) -> io::Result<Trail> {
        self.tree.check_effort()?;
        self.budget.draw(words.iter().map(Word::cost).sum())?;
        let Some((name, arguments)) = words.split_first() else { return Ok(Trail::default()) };
        let Some(name) = name.text() else { return Ok(Trail::lost("the program's name is known only when it runs")) };
        let Some((node, found_at)) = context.which(self.tree, name) else { return Ok(self.not_found(name, context)) };
        if self.depth >= DEEPEST {
            return Ok(Trail::lost("its programs hand over to one another too many times"));
        }

        self.depth += 1;
        let trail = self.enter(node, &found_at, arguments, context, role);
        self.depth -= 1;
        Ok(if role == Role::Command { trail?.preceded_by(found_at) } else { trail? })
    }

    /// What the program at `node` goes on to run.
    fn enter(
        &mut self,
        node: NodeId,
        found_at: &str,
        arguments: &[Word],
        context: &Context,
        role: Role,
    ) -> io::Result<Trail> {
        let script = self.load(node, context)?;
        let real_path = self.tree.path(node);
        if real_path == buildpacks::LAUNCHER {
            return self.follow_buildpacks(file_name(found_at), arguments, context);
        }
        // BusyBox acts on the name that it is called by, whereas `/init` may be a link to tini.
        let real_name = path::text(path::split(&real_path).1);
        let (name, arguments) = match (file_name(found_at), arguments) {
            ("busybox", [Word::Known(applet), rest @ ..]) => (applet.as_str(), rest),
            called => called,
        };
        let names = [name, &real_name];

        if let Some(launcher) = names.into_iter().find_map(launchers::named) {
            if let Some(script) = &script {
                let line: Vec<_> = script.interpreter().map(Word::from).collect();
                self.follow(&line, context, Role::Interpreter)?;
            }
            let mut context = context.fork(self.budget)?;
            return match launcher.command(arguments, &mut context) {
                Ok(command) => self.follow(&command, &context, role),
                Err(doubt) => Ok(Trail::lost(format!("{found_at:.200} {doubt}"))),
            };
        }
        let trail = if let Some(script) = script {
            let mut line: Vec<_> = script.interpreter().map(Word::from).collect();
            if !line.is_empty() {
                line.push(found_at.into());
                line.extend_from_slice(arguments);
            }
            self.follow(&line, context, Role::Interpreter)?
        } else if names.into_iter().any(is_shell) {
            self.follow_shell(arguments, context, role)?
        } else if let Some(interpreter) = names.into_iter().find_map(interpreters::named) {
            self.follow_interpreter(interpreter, arguments, context)?
        } else {
            Trail::default()
        };
        if names.into_iter().any(launchers::is_supervisor) || found_at.ends_with("sbin/init") {
            return Ok(Trail::lost(format!("{found_at:.200} starts programs by rules that isoprof does not read")));
        }
        Ok(trail)
    }

    fn follow_shell(&mut self, arguments: &[Word], context: &Context, role: Role) -> io::Result<Trail> {
        let (request, reads_profile) = shell::request(arguments);
        let mut context = context.fork(self.budget)?;
        context.is_certain &= !reads_profile;
        let budget = self.budget;
        let (path, arguments) = match request {
            Request::Interactive => return Ok(Trail::default()),
            Request::Line(Word::Known(line), arguments) => {
                return shell::follow(line, arguments, context, budget, self);
            }
            Request::File(arguments @ [Word::Known(path), ..]) => (path, arguments),
            _ => return Ok(Trail::lost("a shell's commands are known only when it runs")),
        };
        let on_search_path = || context.which(self.tree, path).map(|(node, _)| node);
        let Some(node) = context.file(self.tree, path).or_else(on_search_path) else {
            return Ok(self.not_found(path, &context));
        };
        self.findings.reached.insert(node);
        let program = self.tree.program(node)?;
        let trail = match program.as_deref() {
            _ if self.open_scripts.contains(&node) => Trail::lost(format!("the script {path:.200} runs itself")),
            Some(Program::Script(Script { commands: Some(commands), .. })) => {
                self.open_scripts.push(node);
                let trail = shell::follow(commands, arguments, context, budget, self);
                self.open_scripts.pop();
                trail?
            }
            _ => Trail::lost(format!("the script {path:.200} is too long, or has no #! line that names a shell")),
        };
        Ok(if role == Role::Command { trail.preceded_by(path.clone()) } else { trail })
    }

    fn follow_interpreter(
        &mut self,
        interpreter: &Interpreter,
        arguments: &[Word],
        context: &Context,
    ) -> io::Result<Trail> {
        let mut trail = Trail::default();
        for input in interpreter.inputs(arguments) {
            match input {
                Input::Required(path) => match context.file(self.tree, &path) {
                    Some(node) => {
                        self.findings.reached.insert(node);
                    }
                    None => trail = self.not_found(&path, context),
                },
                Input::Possible(path) => self.findings.reached.extend(context.file(self.tree, &path)),
                Input::Jars(directory) => self.add_jars(&directory, context)?,
                Input::Unknown => trail = Trail::lost("the file that an interpreter runs is known only when it starts"),
            }
        }
        Ok(trail)
    }

    fn add_jars(&mut self, directory: &str, context: &Context) -> io::Result<()> {
        let Some(node) = context.lookup(self.tree, directory.as_bytes()) else { return Ok(()) };
        let directory = path::text(&self.tree.path(node)).into_owned();
        for name in self.tree.list(&directory)? {
            self.tree.spend(name.len())?;
            if name.ends_with(".jar") || name.ends_with(".JAR") {
                self.findings.reached.extend(context.file(self.tree, &format!("{directory}/{name}")));
            }
        }
        Ok(())
    }

    fn follow_buildpacks(&mut self, name: &str, arguments: &[Word], context: &Context) -> io::Result<Trail> {
        let label = self.process.buildpacks_label.as_deref().unwrap_or_default();
        self.budget.draw(label.len() as u64)?;
        let Some(metadata) = Metadata::parse(label) else {
            return Ok(Trail::lost("the buildpacks' label, which names the process, is absent or damaged"));
        };
        let mut context = context.fork(self.budget)?;
        metadata.prepare(&mut context, self.tree, self.budget)?;
        match metadata.command(name, arguments, &mut context) {
            Some(command) => self.run(&command, &context),
            None => Ok(Trail::lost("the buildpacks' launcher is given no process to start")),
        }
    }
}

impl System for Search<'_> {
    fn run(&mut self, words: &[Word], context: &Context) -> io::Result<Trail> {
        self.follow(words, context, Role::Command)
    }

    fn include(&mut self, path: &str, context: &Context) {
        self.findings.reached.extend(context.file(self.tree, path));
    }
}
