//! All that a tar says of a member beside its contents. Only unpacking needs it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use nix::sys::time::TimeSpec;

use super::tar::{Member, decimal, invalid, number};

const NANOSECONDS: i64 = 1_000_000_000;

#[derive(Clone)]
pub(crate) struct Attributes {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
    pub modified: TimeSpec,
    pub xattrs: Vec<(OsString, Vec<u8>)>,
}

impl Attributes {
    pub(crate) fn of(member: &Member) -> io::Result<Self> {
        let header = member.header.as_old();
        let (mut uid, mut gid) = (number(&header.uid).ok(), number(&header.gid).ok());
        let mut modified = header_time(&header.mtime);
        let mut xattrs = Vec::new();
        for (key, value) in member.pax_records() {
            match key {
                _ if value.is_empty() => {}
                b"uid" => uid = decimal(value),
                b"gid" => gid = decimal(value),
                b"mtime" => modified = pax_time(value),
                _ => {
                    if let Some(name) = key.strip_prefix(b"SCHILY.xattr.") {
                        xattrs.push((OsStr::from_bytes(name).to_owned(), value.to_vec()));
                    }
                }
            }
        }
        let modified = modified.ok_or_else(|| invalid("a time that is not a number"))?;
        Ok(Self { uid: id(uid)?, gid: id(gid)?, mode: member.mode, modified, xattrs })
    }
}

/// The highest number is no id. To `chown` it means "leave it as it is".
fn id(number: Option<u64>) -> io::Result<u32> {
    let id = number.and_then(|number| u32::try_from(number).ok()).filter(|&id| id != u32::MAX);
    id.ok_or_else(|| invalid("an owner that no system has"))
}

/// A time before 1970 is written in two's complement.
fn header_time(field: &[u8; 12]) -> Option<TimeSpec> {
    let seconds = match field {
        [0xff, 0xff, 0xff, 0xff, rest @ ..] => i64::from_be_bytes(*rest),
        _ => number(field).ok()?.try_into().ok()?,
    };
    Some(TimeSpec::new(seconds, 0))
}

/// `[-]SECONDS[.FRACTION]`.
fn pax_time(value: &[u8]) -> Option<TimeSpec> {
    let text = str::from_utf8(value).ok()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let seconds: i64 = whole.parse().ok()?;
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let nanoseconds: i64 = format!("{fraction:0<9.9}").parse().ok()?;
    if whole.starts_with('-') && nanoseconds > 0 {
        return Some(TimeSpec::new(seconds.checked_sub(1)?, NANOSECONDS - nanoseconds));
    }
    Some(TimeSpec::new(seconds, nanoseconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_may_have_a_fraction_and_lie_before_1970() {
        assert_eq!(pax_time(b"12.5"), Some(TimeSpec::new(12, 500_000_000)));
        assert_eq!(pax_time(b"12.0000000019"), Some(TimeSpec::new(12, 1)));
        assert_eq!(pax_time(b"-0.25"), Some(TimeSpec::new(-1, 750_000_000)));
        assert_eq!(pax_time(b"1.-5"), None);
        assert_eq!(header_time(&[0xff; 12]), Some(TimeSpec::new(-1, 0)));
    }
}
