//! The command that made a record, as a report may show it to anyone.

const MASK: &str = "***";
/// An option or a variable whose name holds one of these has a secret for its value.
const SECRET_NAMES: [&str; 9] =
    ["pass", "secret", "token", "credential", "auth", "cookie", "apikey", "api_key", "api-key"];
/// Each sets a variable, which may be a secret whatever it is called.
const SETS_A_VARIABLE: [&str; 2] = ["--env", "-e"];
/// Each takes `NAME:PASSWORD`, unless both are numbers.
const TAKES_A_LOGIN: [&str; 2] = ["--user", "-u"];
/// Each takes words that the report shows anyway.
const TAKES_PROSE: [&str; 2] = ["--title", "--label"];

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

/// `previous` is the word before it, which may be its option.
fn masked_after(previous: &str, word: &str) -> String {
    if TAKES_PROSE.contains(&previous) {
        return word.to_owned();
    }
    let is_secret_option = previous.starts_with('-') && !previous.contains('=') && is_secret_name(previous);
    if (is_secret_option && !word.starts_with('-')) || previous.eq_ignore_ascii_case("bearer") {
        return MASK.to_owned();
    }
    if let Some((name, value)) = word.split_once('=').filter(|(name, _)| !name.contains([' ', '/', ':'])) {
        let is_secret = SETS_A_VARIABLE.contains(&previous) || is_secret_name(name);
        return format!("{name}={}", if is_secret { MASK.to_owned() } else { masked_value(name, value) });
    }
    if let Some((name, value)) = word.split_once(':').filter(|(name, _)| !name.contains([' ', '/'])) {
        let is_header = value.starts_with(' ') || matches!(previous, "-H" | "--header");
        if is_header && is_secret_name(name) {
            return format!("{name}: {MASK}");
        }
        if TAKES_A_LOGIN.contains(&previous) && value.parse::<u32>().is_err() {
            return format!("{name}:{MASK}");
        }
    }
    if word.contains(' ') { masked_line(word) } else { without_login(word) }
}

/// What follows `NAME=`. It may be an assignment itself, as in `--env=A=B`, but these do not nest for ever.
fn masked_value(name: &str, value: &str) -> String {
    const DEEPEST: usize = 64;
    if value.matches('=').count() > DEEPEST { MASK.to_owned() } else { masked_after(name, value) }
}

/// A whole command, or a repository's line. Its spacing and quotes are kept.
fn masked_line(line: &str) -> String {
    let words = shell_words::split(line).unwrap_or_else(|_| line.split(' ').map(str::to_owned).collect());
    let mut shown = line.to_owned();
    for (word, masked) in words.iter().zip(masked(words.iter().cloned())).filter(|(word, masked)| *word != masked) {
        if !line.contains(word) {
            return MASK.to_owned();
        }
        shown = shown.replace(word, &masked);
    }
    shown
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_NAMES.iter().any(|part| name.contains(part)) || name.ends_with("_key")
}

/// Masks what stands before a host, and a URL's query.
fn without_login(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else {
        let (place, query) = split_query(word);
        let image = crate::weigh::without_secrets(place);
        return if image == place.trim() { format!("{place}{query}") } else { format!("{MASK}@{image}{query}") };
    };
    let is_digest = |at: usize| rest[at..].starts_with("@sha256:") || rest[at..].starts_with("@sha512:");
    let end_of_login = rest.rmatch_indices('@').map(|(at, _)| at).find(|&at| !is_digest(at));
    let rest = end_of_login.map_or(rest.to_owned(), |at| format!("{MASK}{}", &rest[at..]));
    let (place, query) = split_query(&rest);
    format!("{scheme}://{place}{query}")
}

/// The address, and a mask for its query if it has one.
fn split_query(address: &str) -> (&str, String) {
    match address.split_once(['?', '#']) {
        Some((place, _)) if place.contains(['/', ':', '.']) => (place, format!("?{MASK}")),
        _ => (address, String::new()),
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
                "-- curl -H Authorization: *** --api-key=***",
            ),
            ("'--env=K=hunter2 b' --load 'http:/x?token=hunter2'", "--env=K=*** --load http:/x?***"),
            ("-- curl -u me:hunter2 -H X-Api-Key:hunter2", "-- curl -u me:*** -H X-Api-Key: ***"),
            (
                r#"--prepare 'a --password "hunter2 b" | c -H "Cookie: hunter2"'"#,
                r#"--prepare a --password "***" | c -H "Cookie: ***""#,
            ),
            (r"--prepare 'a --password hunter2\ b'", "--prepare ***"),
            ("--apk-repo me:hunter2@a.test/main", "--apk-repo ***@a.test/main"),
        ] {
            assert_eq!(shown(line), expected);
        }
    }

    #[test]
    fn the_rest_stays_as_it_was_typed() {
        let line = "weigh a.test/app@sha256:00 app.tar:@0 dir:/a@b/c --pkg-keys keys --zfs tank/jails@clean --budget download=5MB";
        assert_eq!(shown(line), line);
        let line = "weigh apt:passwd=1 --title 'Basic auth: a=b' --wrap 'box=box -u 1:1'";
        assert_eq!(shown(line), line.replace('\'', ""));
    }
}
