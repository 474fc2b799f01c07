//! Names as a user types them.

/// Stands for every fence, or for every probe.
pub const ALL: &str = "all";
/// A known name that is at least this like an unknown one is suggested in its place.
const LIKE_ENOUGH: f64 = 0.8;

/// The names of a list, without the spaces and empty entries that commas leave.
pub fn trimmed(names: &[String]) -> Vec<&str> {
    names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect()
}

/// The message for a `word` that is none of the `known` names.
pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    let lower_case = word.to_ascii_lowercase();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(name, &lower_case), name));
    match scored.max_by(|(a, _), (b, _)| a.total_cmp(b)) {
        Some((likeness, name)) if likeness > LIKE_ENOUGH => {
            format!("there is no {what} '{word}'; did you mean {name}?")
        }
        _ => format!("there is no {what} '{word}'; choose from {}", known.join(", ")),
    }
}
