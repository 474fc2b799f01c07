//! Programs that set something up and then run the rest of their command line. A new one is a row of [`LAUNCHERS`].

use super::context::{Context, Word};

pub(super) struct Launcher {
    /// Separated by spaces.
    names: &'static str,
    /// As for `getopt`: a colon follows each letter that takes a value.
    short: &'static str,
    /// Separated by spaces. `=` follows each that takes a value.
    long: &'static str,
    style: Style,
}

/// What comes between a launcher's options and the command.
#[derive(Clone, Copy)]
enum Style {
    Nothing,
    /// One word, such as a user or a duration.
    Operand,
    /// Variables. Its options may also change the environment and the directory.
    Env,
    /// Variables.
    Sudo,
    /// A new root directory.
    Chroot,
    /// One word, around which options may stand. `-c` hands a line to a shell.
    OperandOrLine,
}

const fn row(names: &'static str, short: &'static str, long: &'static str, style: Style) -> Launcher {
    Launcher { names, short, long, style }
}

const LAUNCHERS: &[Launcher] = &[
    row("tini docker-init", "e:glp:svw", "", Style::Nothing),
    row("dumb-init", "cr:v", "rewrite= single-child verbose", Style::Nothing),
    row("catatonit", "g", "", Style::Nothing),
    row(
        "env",
        "0C:iS:u:v",
        "block-signal chdir= debug default-signal ignore-environment ignore-signal split-string= unset=",
        Style::Env,
    ),
    row("nohup eatmydata with-contenv", "", "", Style::Nothing),
    row("authbind", "", "deep depth=", Style::Nothing),
    row("nice", "0123456789n:", "adjustment=", Style::Nothing),
    row("ionice", "c:n:t", "class= classdata= ignore", Style::Nothing),
    row("setsid", "cfw", "ctty fork wait", Style::Nothing),
    row("stdbuf", "e:i:o:", "error= input= output=", Style::Nothing),
    row("time", "af:o:pv", "append format= output= portability verbose", Style::Nothing),
    row(
        "numactl",
        "C:i:lm:N:p:",
        "cpunodebind= interleave= localalloc membind= physcpubind= preferred=",
        Style::Nothing,
    ),
    row("chpst", "012b:c:d:e:f:L:l:m:n:o:Pp:U:u:v", "", Style::Nothing),
    row("daemon", "cfHl:o:P:p:R:rSs:T:t:u:", "", Style::Nothing),
    row(
        "setpriv",
        "",
        "ambient-caps= apparmor-profile= bounding-set= clear-groups egid= euid= groups= inh-caps= init-groups \
         keep-groups nnp no-new-privs pdeathsig= regid= reset-env reuid= rgid= ruid= securebits= selinux-label=",
        Style::Nothing,
    ),
    row("gosu su-exec setuidgid s6-setuidgid envdir s6-envdir", "", "", Style::Operand),
    row("timeout", "k:s:v", "foreground kill-after= preserve-status signal= verbose", Style::Operand),
    row("taskset", "ac", "all-tasks cpu-list", Style::Operand),
    row("chrt", "bfioRrv", "batch fifo idle other reset-on-fork rr verbose", Style::Operand),
    row("sudo", "bEg:HnPu:", "background group= non-interactive preserve-env set-home user=", Style::Sudo),
    row("chroot", "G:g:u:", "groups= skip-chdir userspec=", Style::Chroot),
    row(
        "su runuser",
        "c:fG:g:lmPps:u:",
        "command= group= login preserve-environment pty shell= supp-group= user=",
        Style::OperandOrLine,
    ),
    row(
        "flock",
        "c:E:Fnosw:x",
        "close command= conflict-exit-code= exclusive no-fork nonblock shared timeout=",
        Style::OperandOrLine,
    ),
];

/// Programs that start others by rules or files which isoprof does not read.
const SUPERVISORS: &str = "circusd execlineb foreman goreman honcho monit multirun my_init nsenter openrc openrc-init \
    pebble pm2 pm2-runtime proot run-parts runit runit-init runsv runsvdir s6-linux-init s6-overlay-suexec s6-svscan \
    service start-stop-daemon supervisord svscan systemd unshare xargs xvfb-run";

/// The launcher of this name. Releases of the init programs add to theirs, as in `tini-static` or `dumb-init_1.2.5`.
pub(super) fn named(name: &str) -> Option<&'static Launcher> {
    let is_build_of = |init: &&str| name.strip_prefix(init).is_some_and(|rest| rest.starts_with(['-', '_', '.']));
    let name = ["tini", "dumb-init", "catatonit"].into_iter().find(is_build_of).unwrap_or(name);
    LAUNCHERS.iter().find(|launcher| launcher.names.split(' ').any(|known| known == name))
}

pub(super) fn is_supervisor(name: &str) -> bool {
    SUPERVISORS.split(' ').any(|known| known == name)
}

/// An option, without its dashes, and its value.
type Setting = (String, Option<Word>);
/// Why a launcher's command is not known, in words that follow its name.
type Doubt = &'static str;

const MOST_OPTIONS: usize = 1000;
const UNKNOWN_OPTION: Doubt = "has an option that isoprof does not know";
const COMPUTED: Doubt = "has an argument that is known only when it runs";

impl Launcher {
    /// The command that it runs, which may be empty. What it changes for that command is changed in `context`.
    pub fn command(&self, arguments: &[Word], context: &mut Context) -> Result<Vec<Word>, Doubt> {
        let (settings, operands) = self.options(arguments)?;
        let after_first = operands.get(1..).unwrap_or_default();
        match self.style {
            Style::Nothing => Ok(operands.to_vec()),
            Style::Operand => Ok(after_first.to_vec()),
            Style::Env => Ok(after_variables(&[apply_to_env(settings, context)?, operands.to_vec()].concat(), context)),
            Style::Sudo => Ok(after_variables(operands, context)),
            Style::Chroot if operands.first().and_then(Word::text) != Some("/") => Err("changes the root directory"),
            Style::Chroot => {
                if value_of(&settings, ["skip-chdir"]).is_none() {
                    context.change_directory(&"/".into());
                }
                Ok(after_first.to_vec())
            }
            // With `runuser -u USER`, no user follows the options.
            Style::OperandOrLine if value_of(&settings, ["u", "user"]).is_some() => Ok(operands.to_vec()),
            Style::OperandOrLine => {
                let (later_settings, rest) = self.options(after_first)?;
                let settings = [settings, later_settings].concat();
                let Some(line) = value_of(&settings, ["c", "command"]) else { return Ok(rest.to_vec()) };
                let shell = value_of(&settings, ["s", "shell"]).filter(|shell| *shell != Word::Unknown);
                context.is_certain = false;
                Ok([&[shell.unwrap_or("/bin/sh".into()), "-c".into(), line], rest].concat())
            }
        }
    }

    /// The options at the front of `words`, and the words after them.
    fn options<'w>(&self, words: &'w [Word]) -> Result<(Vec<Setting>, &'w [Word]), Doubt> {
        let mut settings = Vec::new();
        let mut rest = words.iter();
        while let Some(option) = rest.as_slice().first().and_then(Word::text).filter(|word| word.starts_with('-')) {
            rest.next();
            if settings.len() > MOST_OPTIONS {
                return Err("has too many options");
            }
            match option.strip_prefix("--") {
                Some("") => break,
                Some(long) => settings.push(self.long_option(long, &mut rest)?),
                None if option == "-" => settings.push(("-".to_owned(), None)),
                None => self.short_options(&option[1..], &mut rest, &mut settings)?,
            }
            // The command begins inside the value of `env -S`.
            if matches!(self.style, Style::Env) && value_of(&settings, ["S", "split-string"]).is_some() {
                break;
            }
        }
        Ok((settings, rest.as_slice()))
    }

    fn long_option(&self, option: &str, rest: &mut std::slice::Iter<Word>) -> Result<Setting, Doubt> {
        let (name, attached) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let known = self.long.split(' ').find(|known| known.trim_end_matches('=') == name).ok_or(UNKNOWN_OPTION)?;
        let value = match attached {
            Some(value) => Some(value.into()),
            None if known.ends_with('=') => rest.next().cloned(),
            None => None,
        };
        Ok((name.to_owned(), value))
    }

    fn short_options(
        &self,
        letters: &str,
        rest: &mut std::slice::Iter<Word>,
        settings: &mut Vec<Setting>,
    ) -> Result<(), Doubt> {
        for (at, letter) in letters.char_indices() {
            if settings.len() > MOST_OPTIONS {
                return Err("has too many options");
            }
            let (_, after) = self.short.split_once(letter).filter(|_| letter != ':').ok_or(UNKNOWN_OPTION)?;
            if after.starts_with(':') {
                let attached = &letters[at + 1..];
                let value = if attached.is_empty() { rest.next().cloned() } else { Some(attached.into()) };
                settings.push((letter.to_string(), value));
                break;
            }
            settings.push((letter.to_string(), None));
        }
        Ok(())
    }
}

/// The value of the last option with one of these names. One that takes no value has an unknown one.
fn value_of<const N: usize>(settings: &[Setting], names: [&str; N]) -> Option<Word> {
    let (_, value) = settings.iter().rfind(|(name, _)| names.contains(&name.as_str()))?;
    Some(value.clone().unwrap_or(Word::Unknown))
}

/// Carries out the options of `env`, and returns the words that `-S` adds.
fn apply_to_env(settings: Vec<Setting>, context: &mut Context) -> Result<Vec<Word>, Doubt> {
    let mut added = Vec::new();
    for (name, value) in settings {
        let value = value.unwrap_or(Word::Unknown);
        match name.as_str() {
            "-" | "i" | "ignore-environment" => context.unset_all(),
            "u" | "unset" => context.unset(value.text().unwrap_or_default()),
            "C" | "chdir" => context.change_directory(&value),
            "S" | "split-string" => {
                let line = value.text().filter(|line| !line.contains('$')).ok_or(COMPUTED)?;
                added.extend(shell_words::split(line).map_err(|_| COMPUTED)?.into_iter().map(Word::Known));
            }
            _ => {}
        }
    }
    let begins_with_option = added.first().and_then(Word::text).is_some_and(|word| word.starts_with('-'));
    if begins_with_option { Err(UNKNOWN_OPTION) } else { Ok(added) }
}

/// Sets each `NAME=VALUE` at the front of `words`, and returns the rest.
fn after_variables(mut words: &[Word], context: &mut Context) -> Vec<Word> {
    while let Some((name, value)) = words.first().and_then(Word::text).and_then(|word| word.split_once('=')) {
        context.set(name, value.into());
        words = &words[1..];
    }
    words.to_vec()
}
