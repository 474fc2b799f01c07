//! Tar streams, written without the checks that would keep odd ones out.

use std::io::Write;

use tar::{EntryType, Header};

#[derive(Clone, Default)]
pub struct Tar(pub Vec<u8>);

pub fn header(kind: EntryType, path: &str, link: &str, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    let fill = |field: &mut [u8], text: &str| field.iter_mut().zip(text.bytes()).for_each(|(to, byte)| *to = byte);
    fill(&mut header.as_old_mut().name, path);
    fill(&mut header.as_old_mut().linkname, link);
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_cksum();
    header
}

impl Tar {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn raw(mut self, header: &Header, data: &[u8]) -> Self {
        self.0.extend(header.as_bytes());
        self.0.extend(data);
        self.0.resize(self.0.len().next_multiple_of(512), 0);
        self
    }

    pub fn entry(mut self, kind: EntryType, path: &str, link: &str, mode: u32, data: &[u8]) -> Self {
        for (long, text) in [(EntryType::GNULongName, path), (EntryType::GNULongLink, link)] {
            if text.len() > 100 {
                self = self.raw(&header(long, "././@LongLink", "", 0, text.len() as u64), text.as_bytes());
            }
        }
        self.raw(&header(kind, path, link, mode, data.len() as u64), data)
    }

    /// An extended header for the next entry.
    pub fn pax(self, records: &[(&str, &[u8])]) -> Self {
        let mut data = Vec::new();
        for (key, value) in records {
            let rest = key.len() + value.len() + " =\n".len();
            let length = (rest..).find(|length| rest + length.to_string().len() == *length).unwrap();
            data.extend([format!("{length} {key}=").as_bytes(), value, b"\n"].concat());
        }
        self.entry(EntryType::XHeader, "pax", "", 0, &data)
    }

    pub fn file(self, path: &str, data: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, "", 0o644, data.as_ref())
    }

    pub fn sized(self, path: &str, size: usize) -> Self {
        self.file(path, vec![b'x'; size])
    }

    /// A file that does not compress.
    pub fn noise(self, path: &str, size: usize) -> Self {
        let mut data = vec![0; size];
        fastrand::Rng::with_seed(size as u64).fill(&mut data);
        self.file(path, data)
    }

    pub fn program(self, path: &str, data: impl AsRef<[u8]>) -> Self {
        self.entry(EntryType::Regular, path, "", 0o755, data.as_ref())
    }

    pub fn directory(self, path: &str) -> Self {
        self.entry(EntryType::Directory, path, "", 0o755, &[])
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Symlink, path, target, 0o777, &[])
    }

    pub fn hard_link(self, path: &str, target: &str) -> Self {
        self.entry(EntryType::Link, path, target, 0o644, &[])
    }

    /// A dpkg database of these packages, each with the paths that it owns.
    pub fn dpkg(self, packages: &[(&str, &[&str])]) -> Self {
        let stanza = |(name, _): &(&str, _)| {
            format!("Package: {name}\nStatus: install ok installed\nArchitecture: all\nVersion: 1.0\n\n")
        };
        let status = self.file("var/lib/dpkg/status", packages.iter().map(stanza).collect::<String>());
        packages.iter().fold(status, |tar, (name, paths)| {
            tar.file(&format!("var/lib/dpkg/info/{name}.list"), paths.join("\n") + "\n")
        })
    }

    /// With the end marker.
    pub fn plain(&self) -> Vec<u8> {
        [&self.0[..], &[0; 1024]].concat()
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}
