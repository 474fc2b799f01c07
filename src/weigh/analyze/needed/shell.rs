//! Follows a shell through the commands that it runs whatever happens. The last of them is the one that matters.

use std::io;
use std::ops::ControlFlow;

use super::context::{Context, WORD_OVERHEAD, Word};
use super::findings::Trail;
use super::shell_syntax::{self, Command, Part, Runs, Script, is_name, literal};
use crate::weigh::fs::program::is_shell;
use crate::weigh::io::limits::Allowance;

/// Linux passes no longer argument to a program.
const LONGEST_LINE: usize = 128 << 10;
/// Commands of the shell's own that start no program and change nothing that is followed here.
const INERT: [&str; 22] = [
    ":", "[", "[[", "alias", "break", "continue", "echo", "false", "hash", "kill", "let", "printf", "pwd", "return",
    "shopt", "test", "trap", "true", "type", "ulimit", "umask", "wait",
];
/// Programs that follow the real one without taking its place. They keep the container alive, pass on the real one's
/// output, or tidy up after it.
const BYSTANDERS: [&str; 11] =
    ["awk", "cat", "grep", "logger", "rm", "rotatelogs", "sed", "sleep", "tail", "tee", "ts"];

/// What a shell hands its work to.
pub(super) trait System {
    fn run(&mut self, words: &[Word], context: &Context) -> io::Result<Trail>;

    /// Counts a file that the shell reads.
    fn include(&mut self, path: &str, context: &Context);
}

/// What a shell's own arguments ask of it.
pub(super) enum Request<'a> {
    /// It reads commands from its input.
    Interactive,
    /// The line of `-c`, and then `$0` and the other arguments.
    Line(&'a Word, &'a [Word]),
    /// A script's path and its arguments.
    File(&'a [Word]),
}

/// The request, and whether the shell first reads a profile.
pub(super) fn request(mut arguments: &[Word]) -> (Request<'_>, bool) {
    let mut letters = String::new();
    while let Some(option) = arguments.first().and_then(Word::text).filter(|word| word.starts_with(['-', '+'])) {
        let values = match option {
            "--rcfile" | "--init-file" => 1,
            _ if option.starts_with("--") => 0,
            _ => option.matches(['o', 'O']).count(),
        };
        arguments = arguments.get(1 + values..).unwrap_or_default();
        match option {
            "-" | "--" => break,
            "--login" => letters.push('l'),
            _ if option.starts_with("--") => {}
            _ => letters.push_str(option),
        }
    }
    let request = match arguments.split_first() {
        Some((line, rest)) if letters.contains('c') => Request::Line(line, rest),
        Some(_) if !letters.contains('s') => Request::File(arguments),
        _ => Request::Interactive,
    };
    (request, letters.contains(['l', 'i']))
}

/// Follows `text`, whose `arguments` begin with `$0`. `context` is the shell's own to change.
pub(super) fn follow(
    text: &str,
    arguments: &[Word],
    context: Context,
    budget: &Allowance,
    system: &mut dyn System,
) -> io::Result<Trail> {
    if text.len() > LONGEST_LINE {
        return Ok(Trail::lost("a shell's line is too long to run"));
    }
    budget.draw(text.len() as u64)?;
    let Some(script) = shell_syntax::parse(text) else {
        return Ok(Trail::lost("isoprof does not understand the syntax of its shell commands"));
    };
    let mut shell =
        Shell { script: &script, arguments: arguments.to_vec(), context, budget, system, last: Trail::default() };
    for command in &script.commands {
        match command.runs {
            Runs::Always if shell.execute(command)?.is_break() => break,
            Runs::Always | Runs::OnFailure => {}
            Runs::Perhaps => shell.allow_for(command),
        }
    }
    Ok(shell.last)
}

struct Shell<'a> {
    script: &'a Script,
    /// `$0`, `$1` and so on.
    arguments: Vec<Word>,
    context: Context,
    budget: &'a Allowance,
    system: &'a mut dyn System,
    /// Where the latest command that starts a program leads.
    last: Trail,
}

/// The variable that a word of the form `NAME=VALUE` sets.
fn assigned_name(word: &[Part]) -> Option<&str> {
    let Some(Part::Text(text)) = word.first() else { return None };
    let (name, _) = text.split_once('=')?;
    Some(name.strip_suffix('+').unwrap_or(name)).filter(|name| is_name(name))
}

/// The assignments that a command begins with, and the rest of its words.
fn split_assignments(command: &Command) -> (&[Vec<Part>], &[Vec<Part>]) {
    let count = command.words.iter().take_while(|word| assigned_name(word).is_some()).count();
    command.words.split_at(count)
}

fn declares_variables(name: &str) -> bool {
    ["declare", "export", "local", "readonly", "typeset"].contains(&name)
}

impl Shell<'_> {
    /// Forgets whatever a command that may or may not run could change.
    fn allow_for(&mut self, command: &Command) {
        let (assignments, words) = split_assignments(command);
        let Some((name, arguments)) = words.split_first() else { return self.forget(assignments) };
        match literal(name) {
            Some(name) if INERT.contains(&name) || name == "exit" => {}
            Some(name) if self.stands_by(name, arguments.len()) => {}
            Some(name) if declares_variables(name) => self.forget(arguments),
            Some("." | "cd" | "getopts" | "read" | "set" | "shift" | "source" | "unset") => {
                self.context.is_certain = false;
            }
            _ => self.last = Trail::lost("a shell chooses the program as it runs"),
        }
    }

    /// A shell without arguments is a bystander too, as in `service nginx start && bash`.
    fn stands_by(&self, name: &str, arguments: usize) -> bool {
        let follows_a_program = self.last.doubt.is_some() || !self.last.programs.is_empty();
        let name = name.rsplit('/').next().unwrap_or(name);
        follows_a_program && (BYSTANDERS.contains(&name) || (is_shell(name) && arguments == 0))
    }

    fn forget(&mut self, assignments: &[Vec<Part>]) {
        for name in assignments.iter().filter_map(|word| assigned_name(word)) {
            self.context.set(name, Word::Unknown);
        }
    }

    /// Breaks if the shell ends here.
    fn execute(&mut self, command: &Command) -> io::Result<ControlFlow<()>> {
        let (assignments, written) = split_assignments(command);
        if written.is_empty() || literal(&written[0]).is_some_and(declares_variables) {
            for word in &command.words {
                if let Some((name, value)) = self.assignment(word)? {
                    self.context.set(name, value);
                }
            }
            return Ok(ControlFlow::Continue(()));
        }
        let mut words = Vec::new();
        for word in written {
            words.extend(self.expand(word)?);
        }
        let is_exec = literal(&written[0]) == Some("exec");
        let names_nothing = words.len() < written.len() && words.len() == usize::from(is_exec);
        if names_nothing && !self.context.is_certain {
            self.last = Trail::lost("a shell sets its arguments as it runs");
        }
        let Some((name, arguments)) = words.split_first() else { return Ok(ControlFlow::Continue(())) };
        match name.text().unwrap_or_default() {
            name if self.script.functions.contains(name) || name == "eval" => {
                self.context.is_certain = false;
                self.last = Trail::lost("a shell function or `eval` chooses the program");
            }
            "exit" => return Ok(ControlFlow::Break(())),
            // With no command, `exec` only redirects.
            "exec" if arguments.is_empty() => {}
            "exec" => {
                self.last = self.start(assignments, after_options_of_exec(arguments))?;
                return Ok(ControlFlow::Break(()));
            }
            "command" if arguments.first().and_then(Word::text).is_some_and(|word| word.starts_with('-')) => {}
            "command" => self.last = self.start(assignments, arguments)?,
            name if INERT.contains(&name) || self.change_state(name, arguments) => {}
            name if self.stands_by(name, arguments.len()) => {
                self.start(assignments, &words)?;
            }
            _ => self.last = self.start(assignments, &words)?,
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Carries out a command of the shell's own. Returns whether `name` is one.
    fn change_state(&mut self, name: &str, arguments: &[Word]) -> bool {
        let is_option = |word: &&Word| word.text().is_some_and(|text| text.starts_with(['-', '+']));
        let mut operands = arguments.iter().skip_while(is_option);
        match name {
            "cd" => self.context.change_directory(operands.next().unwrap_or(&Word::Unknown)),
            "." | "source" => {
                if let Some(path) = operands.next().and_then(Word::text) {
                    self.system.include(path, &self.context);
                }
                self.context.is_certain = false;
                self.last = Trail::lost("a shell ends in a file that it includes");
            }
            "unset" => operands.filter_map(Word::text).for_each(|name| self.context.unset(name)),
            "read" | "getopts" => {
                operands.filter_map(Word::text).for_each(|name| self.context.set(name, Word::Unknown))
            }
            "set" => self.set_arguments(arguments),
            "shift" => {
                let count = operands.next().map_or(Some(1), |count| count.text()?.parse::<usize>().ok());
                match count.filter(|&count| count < self.arguments.len()) {
                    Some(count) => drop(self.arguments.drain(1..1 + count)),
                    None => self.context.is_certain = false,
                }
            }
            _ => return false,
        }
        true
    }

    fn set_arguments(&mut self, given: &[Word]) {
        let arguments = match given.first().map(Word::text) {
            Some(Some("--")) => &given[1..],
            Some(Some(option)) if option.starts_with(['-', '+']) => return,
            Some(_) => given,
            None => return,
        };
        self.arguments.resize(1, Word::Unknown);
        self.arguments.extend_from_slice(arguments);
    }

    fn start(&mut self, assignments: &[Vec<Part>], words: &[Word]) -> io::Result<Trail> {
        if assignments.is_empty() {
            return self.system.run(words, &self.context);
        }
        let mut context = self.context.fork(self.budget)?;
        for word in assignments {
            if let Some((name, value)) = self.assignment(word)? {
                context.set(name, value);
            }
        }
        self.system.run(words, &context)
    }

    /// The name and the value, if the word is an assignment.
    fn assignment<'w>(&self, word: &'w [Part]) -> io::Result<Option<(&'w str, Word)>> {
        let Some(name) = assigned_name(word) else { return Ok(None) };
        let mut whole = String::new();
        for part in word {
            let text = match part {
                // Adding to a list that is not yet set is common, and harmless.
                Part::Variable { name: other, .. } if other == name && !self.context.is_set(name) => Some(""),
                _ => self.value(part),
            };
            let Some(text) = text else { return Ok(Some((name, Word::Unknown))) };
            self.budget.draw(text.len() as u64)?;
            whole.push_str(text);
        }
        // What `NAME+=VALUE` makes is left unknown.
        let value = whole[name.len()..].strip_prefix('=').map_or(Word::Unknown, Word::from);
        Ok(Some((name, value)))
    }

    /// The words that one written word becomes.
    fn expand(&self, word: &[Part]) -> io::Result<Vec<Word>> {
        let arguments = self.arguments.get(1..).unwrap_or_default();
        if let [Part::Variable { name, default, .. }] = word
            && matches!(name.as_str(), "@" | "*")
            && (default.is_none() || !arguments.is_empty())
        {
            self.budget.draw(arguments.iter().map(Word::cost).sum())?;
            return Ok(arguments.to_vec());
        }
        let mut finished = Vec::new();
        let mut current = String::new();
        let mut was_split = false;
        for part in word {
            let Some(text) = self.value(part) else { return Ok(vec![Word::Unknown]) };
            let splits = matches!(part, Part::Variable { is_quoted: false, .. });
            was_split |= splits;
            for (index, piece) in text.split(|it: char| splits && it.is_ascii_whitespace()).enumerate() {
                self.budget.draw((piece.len() + WORD_OVERHEAD) as u64)?;
                if index > 0 && !current.is_empty() {
                    finished.push(Word::Known(std::mem::take(&mut current)));
                }
                current.push_str(piece);
            }
        }
        if !(was_split && current.is_empty()) {
            finished.push(Word::Known(current));
        }
        Ok(finished)
    }

    /// A variable that the image does not set is unknown, since whoever starts the container may set it.
    fn value<'v>(&'v self, part: &'v Part) -> Option<&'v str> {
        let (name, default) = match part {
            Part::Text(text) => return Some(text),
            Part::Computed => return None,
            Part::Variable { name, default, .. } => (name, default.as_deref()),
        };
        let value = match name.parse::<usize>() {
            Ok(index) if index < self.arguments.len() => self.arguments[index].text()?,
            Err(_) if self.context.is_set(name) => self.context.variable(name)?,
            _ => return default,
        };
        Some(default.filter(|_| value.is_empty()).unwrap_or(value))
    }
}

fn after_options_of_exec(mut words: &[Word]) -> &[Word] {
    loop {
        let skipped = match words.first().and_then(Word::text) {
            Some("-a") => 2,
            Some("-c" | "-l" | "--") => 1,
            _ => return words,
        };
        words = words.get(skipped..).unwrap_or_default();
    }
}
