//! Where a repository is, and how its files are opened.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::HeaderMap;
use reqwest::{StatusCode, Url};

use crate::Watch;
use crate::weigh::io::confined::Confined;
use crate::weigh::io::http::{Http, Response, strip_login};
use crate::weigh::io::interruptible::Stoppable;

pub(super) enum Location {
    Directory(PathBuf),
    Remote(Url),
}

/// What came of asking for a file.
pub(super) enum Opened<'a> {
    File(std::fs::File),
    Download(Box<Response<'a>>),
    /// The server says that the copy which the request described is current.
    Unchanged,
    Missing(anyhow::Error),
}

impl Location {
    /// A directory or a URL.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if !text.contains("://") && !text.starts_with("file:/") {
            // It is not repeated, since it may hold a login or a token.
            let is_address = text.contains(['@', '?']) && !text.starts_with(['/', '.']) && !Path::new(text).exists();
            ensure!(!is_address, "there is no such directory, and a URL must begin with https:// or http://");
            return Ok(Self::Directory(text.into()));
        }
        let url = Url::parse(text).context("it is not a valid URL")?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Remote(url)),
            "file" => url.to_file_path().map(Self::Directory).map_err(|()| anyhow!("a file: URL must begin file:///")),
            other => bail!("a repository is read over https or http, or from a directory, not over {other}"),
        }
    }

    pub fn check_directory(&self) -> Result<()> {
        let Self::Directory(path) = self else { return Ok(()) };
        let found = path.metadata().with_context(|| format!("cannot open the repository {}", path.display()))?;
        ensure!(found.is_dir(), "{} is a file; name the directory that holds its index", path.display());
        Ok(())
    }

    /// The name of its server.
    pub fn host(&self) -> Option<&str> {
        match self {
            Self::Directory(_) => None,
            Self::Remote(url) => Some(host_name(url)),
        }
    }

    /// The scheme, a login and a closing slash make no difference.
    pub fn is_same_place(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Remote(one), Self::Remote(other)) => {
                let same_path = one.path().trim_end_matches('/') == other.path().trim_end_matches('/');
                host_name(one) == host_name(other) && one.port() == other.port() && same_path
            }
            (Self::Directory(one), Self::Directory(other)) => {
                matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
            }
            _ => false,
        }
    }

    /// Opens a file beneath the repository. `path` may come from its meta file or its catalogue.
    pub fn open<'a>(&self, path: &str, http: &'a Http, conditions: HeaderMap) -> Result<Opened<'a>> {
        let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        ensure!(!path.starts_with('/') && !names.contains(&".."), "the path {path:.200} leads out of the repository");
        match self {
            Self::Directory(root) => match open_beneath(root, path) {
                Ok(file) => Ok(Opened::File(file)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Opened::Missing(error.into())),
                Err(error) => Err(error.into()),
            },
            Self::Remote(base) => {
                // A URL drops tabs and line ends, which could leave `..` behind.
                ensure!(!path.contains(char::is_control), "the path {path:.200} holds a control character");
                download(&beneath(base, &names)?, http, conditions)
            }
        }
    }
}

fn beneath(base: &Url, names: &[&str]) -> Result<Url> {
    let mut url = base.clone();
    let mut segments = url.path_segments_mut().map_err(|()| anyhow!("the URL has no path"))?;
    segments.pop_if_empty().extend(names);
    drop(segments);
    Ok(url)
}

fn download<'a>(url: &Url, http: &'a Http, conditions: HeaderMap) -> Result<Opened<'a>> {
    let is_conditional = !conditions.is_empty();
    let response = http.get(url, conditions)?;
    match response.status() {
        StatusCode::NOT_MODIFIED if is_conditional => Ok(Opened::Unchanged),
        // Object stores answer 403 for what they do not have.
        StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::FORBIDDEN => Ok(Opened::Missing(response.refusal())),
        _ => Ok(Opened::Download(Box::new(response.success()?))),
    }
}

fn host_name(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

/// Follows symlinks, of which poudriere's repositories are made, but only to what lies beneath `root`.
pub(super) fn open_beneath(root: &Path, path: &str) -> io::Result<std::fs::File> {
    let root = root.canonicalize()?;
    let target = root.join(path).canonicalize()?;
    let inside = target.strip_prefix(&root).map_err(|_| io::Error::other("a symlink leads out of the repository"))?;
    Confined::open(&root)?.open_file(inside.as_os_str().as_bytes())
}

impl<'a> Opened<'a> {
    pub fn contents(self, watch: &'a dyn Watch) -> Result<impl Read + 'a> {
        let stream: Box<dyn Read> = match self {
            Self::File(file) => Box::new(file),
            Self::Download(response) => response,
            Self::Unchanged => bail!("the server sent nothing"),
            Self::Missing(cause) => return Err(cause),
        };
        let mut contents = BufReader::new(Stoppable { stream, watch });
        let is_markup = contents.fill_buf()?.trim_ascii_start().starts_with(b"<");
        ensure!(!is_markup, "it is a web page, so this is not a package repository or a login is in the way");
        Ok(contents)
    }
}

/// Without a login or a query, either of which may be a secret.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => path.display().fmt(f),
            Self::Remote(url) => {
                let mut url = url.clone();
                strip_login(&mut url);
                url.set_query(None);
                url.set_fragment(None);
                f.write_str(url.as_str().trim_end_matches('/'))
            }
        }
    }
}
