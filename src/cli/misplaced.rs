//! A command to time that was given without the `--` before it.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::render::printable;

const SEPARATOR: &str = "--";

/// Adds the corrected line to `error`, if a separator is all that `words` lack.
pub(super) fn with_advice(mut error: clap::Error, words: &[OsString], mut cli: clap::Command) -> clap::Error {
    if error.kind() != ErrorKind::UnknownArgument || words.iter().any(|word| word == SEPARATOR) {
        return error;
    }
    let Some(ContextValue::String(unexpected)) = error.get(ContextKind::InvalidArg).cloned() else { return error };
    // A mistyped option is no program.
    if unexpected.starts_with('-') {
        return error;
    }
    // The same word may have come earlier, as an option's value.
    for place in (1..words.len()).filter(|&place| words[place] == *unexpected) {
        let corrected = [&words[..place], &[SEPARATOR.into()], &words[place..]].concat();
        if cli.try_get_matches_from_mut(&corrected).is_ok() {
            let arguments = shell_words::join(corrected[1..].iter().map(|word| word.to_string_lossy()));
            let advice = format!("put -- before the command to time: isoprof {}", printable(&arguments));
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![advice.into()]));
            break;
        }
    }
    error
}
