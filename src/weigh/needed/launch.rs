//! How a container starts, and which programs a command line plainly runs.

/// Docker's and Podman's, for an image that sets none.
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ash", "zsh"];
/// Programs that run their first plain argument.
const LAUNCHERS: [&str; 6] = ["env", "tini", "tini-static", "dumb-init", "catatonit", "nohup"];
/// Programs that take a user and then run the next argument.
const USER_SWITCHERS: [&str; 2] = ["gosu", "su-exec"];

/// From an image's configuration. A directory has the default, which starts nothing.
#[derive(Default)]
pub(in crate::weigh) struct Launch {
    pub entrypoint: Vec<String>,
    pub command: Vec<String>,
    /// `NAME=VALUE`.
    pub environment: Vec<String>,
    pub directory: String,
}

impl Launch {
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.environment.iter().rev().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub(super) fn search_path(&self) -> impl Iterator<Item = &str> {
        self.variable("PATH").unwrap_or(DEFAULT_PATH).split(':')
    }
}

pub(super) fn is_shell(program: &str) -> bool {
    program.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name))
}

/// The command line that this one hands over to, if its program is a shell with `-c` or a mere launcher.
pub(super) fn handed_over(words: &[String]) -> Option<Vec<String>> {
    let (program, arguments) = words.split_first()?;
    let name = program.rsplit('/').next()?;
    let is_setting = |word: &&String| word.starts_with('-') || word.contains('=');
    if is_shell(name) {
        let options = arguments.iter().take_while(|word| word.starts_with('-'));
        if !options.clone().any(|option| !option.starts_with("--") && option.contains('c')) {
            return Some(arguments[options.count()..].to_vec());
        }
        let line = shell_words::split(arguments.get(options.count())?).ok()?;
        let command = line.iter().skip_while(|word| *word == "exec" || is_setting(word));
        return Some(command.map(|word| word.trim_end_matches(';').to_owned()).collect());
    }
    let plain = arguments.iter().skip_while(is_setting).cloned();
    if LAUNCHERS.contains(&name) {
        Some(plain.collect())
    } else {
        USER_SWITCHERS.contains(&name).then(|| plain.skip(1).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shells_and_launchers_hand_over_and_other_programs_do_not() {
        let next = |line| handed_over(&shell_words::split(line).unwrap()).map(|words| words.join(" "));
        assert_eq!(next("/bin/sh -ec 'A=1 exec nginx -g x'").unwrap(), "nginx -g x");
        assert_eq!(next("bash /start.sh").unwrap(), "/start.sh");
        assert_eq!(next("/sbin/tini -g -- redis-server").unwrap(), "redis-server");
        assert_eq!(next("/usr/bin/env -S A=1 python3 -u").unwrap(), "python3 -u");
        assert_eq!(next("gosu www nginx").unwrap(), "nginx");
        assert_eq!(next("git status"), None);
    }
}
