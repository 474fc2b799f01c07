//! Writes members as a gzipped tar. Its bytes depend on nothing but them.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use nix::sys::time::TimeSpec;
use tar::{Builder, EntryType, Header};

use super::stage::{Body, Member, Members};
use crate::Watch;
use crate::weigh::io::digest::{Digest, SHA256};
use crate::weigh::io::interruptible::{self, Stoppable};
use crate::weigh::io::path;

const NANOSECONDS: i64 = 1_000_000_000;

pub(super) struct Digests {
    pub stored: Digest,
    pub unpacked: Digest,
}

/// The records of an extended header.
type Records = Vec<(String, Vec<u8>)>;

pub(super) fn write(file: &File, members: &Members, watch: &dyn Watch) -> Result<Digests> {
    let compressed = GzEncoder::new(Hashing::new(BufWriter::new(file)), Compression::default());
    let mut tar = Builder::new(Hashing::new(compressed));
    for (path, member) in members {
        interruptible::check(watch)?;
        append(&mut tar, path, member, watch).with_context(|| format!("cannot write /{:.200}", path::text(path)))?;
    }
    let (compressed, unpacked) = tar.into_inner()?.finish();
    let (mut buffer, stored) = compressed.finish()?.finish();
    buffer.flush()?;
    Ok(Digests { stored, unpacked })
}

fn append(tar: &mut Builder<impl Write>, path: &[u8], member: &Member, watch: &dyn Watch) -> Result<()> {
    ensure!(!path::is_whiteout(path), "in an image, that name would delete a file");
    let (kind, link): (_, &[u8]) = match &member.body {
        Body::Directory => (EntryType::Directory, b""),
        Body::File(_) | Body::Rewritten(_) => (EntryType::Regular, b""),
        Body::HardLink(first) => (EntryType::Link, first),
        Body::Symlink(target) => (EntryType::Symlink, target),
        Body::Fifo => (EntryType::Fifo, b""),
    };
    let (size, contents): (_, Box<dyn Read>) = match &member.body {
        Body::File(staged) => (staged.metadata()?.len(), Box::new(Stoppable { stream: File::open(staged)?, watch })),
        Body::Rewritten(bytes) => (bytes.len() as u64, Box::new(&bytes[..])),
        _ => (0, Box::new(io::empty())),
    };
    let name = if kind.is_dir() { [path, b"/"].concat() } else { path.to_vec() };
    let attributes = &member.attributes;

    let mut records = Records::new();
    let mut header = Header::new_ustar();
    set_text(&mut header.as_old_mut().name, "path", &name, &mut records);
    set_text(&mut header.as_old_mut().linkname, "linkpath", link, &mut records);
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(attributes.mode);
    header.set_uid(attributes.uid.into());
    header.set_gid(attributes.gid.into());
    header.set_mtime(attributes.modified.tv_sec().try_into().unwrap_or(0));
    header.set_cksum();
    records.extend(exact_time(attributes.modified).map(|time| ("mtime".to_owned(), time.into())));
    for (name, value) in &attributes.xattrs {
        let name = name.to_str().context("the name of an extended attribute is not UTF-8")?;
        records.push((format!("SCHILY.xattr.{name}"), value.clone()));
    }
    records.sort();
    if !records.is_empty() {
        tar.append_pax_extensions(records.iter().map(|(key, value)| (key.as_str(), &value[..])))?;
    }
    Ok(tar.append(&header, contents)?)
}

/// The `tar` crate's own setters tidy a path, which would change what a symlink says.
fn set_text(field: &mut [u8], key: &str, text: &[u8], records: &mut Records) {
    let fitting = text.len().min(field.len());
    field[..fitting].copy_from_slice(&text[..fitting]);
    if fitting < text.len() {
        records.push((key.to_owned(), text.to_vec()));
    }
}

/// `None` if the header's whole seconds say it all.
fn exact_time(time: TimeSpec) -> Option<String> {
    match (time.tv_sec(), time.tv_nsec()) {
        (0.., 0) => None,
        (seconds @ ..0, nanoseconds @ 1..) => Some(format!("-{}.{:09}", -(seconds + 1), NANOSECONDS - nanoseconds)),
        (seconds, nanoseconds) => Some(format!("{seconds}.{nanoseconds:09}")),
    }
}

struct Hashing<W> {
    inner: W,
    context: ring::digest::Context,
}

impl<W> Hashing<W> {
    fn new(inner: W) -> Self {
        Self { inner, context: ring::digest::Context::new(SHA256) }
    }

    fn finish(self) -> (W, Digest) {
        (self.inner, self.context.finish().into())
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.context.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_keeps_its_fraction_and_its_sign() {
        let times = [(12, 0), (12, 5), (-1, 750_000_000), (-2, 0)].map(|(s, ns)| exact_time(TimeSpec::new(s, ns)));
        assert_eq!(times.map(Option::unwrap_or_default), ["", "12.000000005", "-0.250000000", "-2.000000000"]);
    }
}
