//! The little of UCL that meta files and key fingerprints use: a `key = "value";` or `key: "value"` a line.

pub(super) fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let bare = |part: &'a str| part.trim_matches(|it: char| it.is_whitespace() || "\u{feff}\";,".contains(it));
    let mut pairs = text.lines().filter_map(|line| line.split('#').next()?.split_once(['=', ':']));
    pairs.find(|(name, _)| bare(name) == key).map(|(_, value)| bare(value))
}
