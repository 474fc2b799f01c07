//! The fields of one paragraph of an index, a release file or dpkg's status.

use anyhow::{Result, bail, ensure};

/// The values of the fields called `names`, in that order. One that is absent is empty.
pub(super) fn fields<'a, const N: usize>(paragraph: &'a str, names: [&str; N]) -> Result<[&'a str; N]> {
    let mut values = [""; N];
    let mut rest = paragraph;
    while !rest.is_empty() {
        let (field, after) = rest.split_at(field_length(rest.as_bytes()));
        rest = after;
        if field.starts_with('#') || field.trim_ascii().is_empty() {
            continue;
        }
        let Some((name, value)) = field.split_once(':') else { bail!("`{:.60}` is not a field", field.trim_ascii()) };
        let name = name.trim_ascii();
        if let Some(place) = names.iter().position(|known| known.eq_ignore_ascii_case(name)) {
            ensure!(values[place].is_empty(), "it has the field {name} twice");
            values[place] = value.trim_ascii();
        }
    }
    Ok(values)
}

/// A field goes on over the lines that begin with white space.
fn field_length(text: &[u8]) -> usize {
    let mut line_starts = memchr::memchr_iter(b'\n', text).map(|end| end + 1);
    line_starts.find(|&start| !matches!(text.get(start), Some(b' ' | b'\t'))).unwrap_or(text.len())
}
