//! The command that made a record, as a report may show it to anyone.

const MASK: &str = "***";
/// An option or a variable whose name holds one of these has a secret for its value.
const SECRET_NAMES: [&str; 8] = ["pass", "secret", "token", "credential", "auth", "apikey", "api_key", "api-key"];
/// Each sets a variable, which may be a secret whatever it is called.
const SETS_A_VARIABLE: [&str; 2] = ["--env", "-e"];
/// Each stands in front of a credential in a header.
const SCHEMES: [&str; 2] = ["Bearer", "Basic"];

pub(super) fn of_this_process() -> Vec<String> {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = vec!["isoprof".to_owned()];
    words.extend(masked(arguments));
    words
}

fn masked(words: impl Iterator<Item = String>) -> Vec<String> {
    let mut previous = String::new();
    let mut shown = Vec::new();
    for word in words {
        if word.is_empty() {
            shown.push(word);
            continue;
        }
        shown.push(masked_after(&previous, &word));
        previous = word;
    }
    shown
}

fn masked_after(previous: &str, word: &str) -> String {
    let is_secret_option = previous.starts_with('-') && !previous.contains('=') && is_secret_name(previous);
    if (is_secret_option && !word.starts_with('-')) || SCHEMES.contains(&previous) {
        return MASK.to_owned();
    }
    if let Some((name, value)) = word.split_once('=').filter(|(name, _)| !name.contains([' ', '/', ':'])) {
        let is_secret = SETS_A_VARIABLE.contains(&previous) || is_secret_name(name);
        return format!("{name}={}", if is_secret { MASK.to_owned() } else { masked_text(name, value) });
    }
    masked_text("", word)
}

/// `text` may be a whole command or a repository's line.
fn masked_text(option: &str, text: &str) -> String {
    if text.contains(' ') {
        return masked(text.split(' ').map(str::to_owned)).join(" ");
    }
    match text.split_once('=') {
        Some((variable, _))
            if SETS_A_VARIABLE.contains(&option) || is_secret_name(variable) && !variable.contains('/') =>
        {
            format!("{variable}={MASK}")
        }
        _ => without_login(text),
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|part| name.contains(part)) || name.ends_with("_key")
}

/// Masks what stands before a host, and a URL's query.
fn without_login(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else {
        let image = crate::weigh::without_secrets(word);
        return if image == word.trim() { word.to_owned() } else { format!("{MASK}@{image}") };
    };
    let is_digest = |at: usize| rest[at..].starts_with("@sha256:") || rest[at..].starts_with("@sha512:");
    let end_of_login = rest.rmatch_indices('@').map(|(at, _)| at).find(|&at| !is_digest(at));
    let rest = end_of_login.map_or(rest.to_owned(), |at| format!("{MASK}{}", &rest[at..]));
    match rest.find(['?', '#']) {
        Some(at) => format!("{scheme}://{}?{MASK}", &rest[..at]),
        None => format!("{scheme}://{rest}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(line: &str) -> String {
        masked(shell_words::split(line).unwrap().into_iter()).join(" ")
    }

    #[test]
    fn no_secret_is_shown() {
        for (line, expected) in [
            ("me:hunter2@a.test/app@sha256:00", "***@a.test/app@sha256:00"),
            ("--base docker://me:a/b@hunter2@a.test/app", "--base docker://***@a.test/app"),
            ("--pkg-repo=https://hunter2@a.test/x?sig=hunter2", "--pkg-repo=https://***@a.test/x?***"),
            ("--apt-repo 'http://me:hunter2@a.test/d stable main'", "--apt-repo http://***@a.test/d stable main"),
            ("--env A=hunter2 --env=B=hunter2", "--env A=*** --env=B=***"),
            (
                "--prepare 'env PGPASSWORD=hunter2 psql --password  hunter2'",
                "--prepare env PGPASSWORD=*** psql --password  ***",
            ),
            ("--wrap 'box=box -e A=hunter2' --wrap b=TOKEN=hunter2", "--wrap box=box -e A=*** --wrap b=TOKEN=***"),
            (
                "-- curl -H 'Authorization: Bearer hunter2' --api-key=hunter2",
                "-- curl -H Authorization: Bearer *** --api-key=***",
            ),
        ] {
            assert_eq!(shown(line), expected);
        }
    }

    #[test]
    fn the_rest_stays_as_it_was_typed() {
        let line = "weigh a.test/app@sha256:00 app.tar:@0 dir:/a@b/c --pkg-keys keys --zfs tank/jails@clean --budget download=5MB";
        assert_eq!(shown(line), line);
    }
}
