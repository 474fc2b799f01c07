//! Where a repository is, and how its files are opened.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::HeaderMap;
use reqwest::{StatusCode, Url};

use super::abi::Abi;
use crate::weigh::confined::Confined;
use crate::weigh::http::{Http, Response, strip_login};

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
    /// A directory, or a URL as it stands in pkg's configuration.
    pub fn parse(text: &str, abi: &Abi) -> Result<Self> {
        let release = abi.release.map(|release| release.to_string()).unwrap_or_default();
        let text = text.trim().replace("${ABI}", &abi.to_string()).replace("${VERSION_MAJOR}", &release);
        if !text.contains("://") {
            return Self::directory(text.into());
        }
        // The prefix asks for a look-up of mirrors, which pkg does without when it fails.
        let url = Url::parse(text.strip_prefix("pkg+").unwrap_or(&text)).context("--pkg-repo is not a valid URL")?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Remote(url)),
            "file" => Self::directory(url.to_file_path().map_err(|()| anyhow!("a file: URL must begin file:///"))?),
            other => bail!("a repository is read over https or http, or from a directory, not over {other}"),
        }
    }

    fn directory(path: PathBuf) -> Result<Self> {
        let found = path.metadata().with_context(|| format!("cannot open the repository {}", path.display()))?;
        ensure!(found.is_dir(), "{} is a file; name the directory that holds the catalogue", path.display());
        Ok(Self::Directory(path))
    }

    /// Opens a file beneath the repository. `path` may come from its meta file or its catalogue.
    pub fn open<'a>(&self, path: &str, http: &'a Http, conditions: HeaderMap) -> Result<Opened<'a>> {
        let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
        ensure!(!path.starts_with('/') && !names.contains(&".."), "the path {path:.200} leads out of the repository");
        match self {
            Self::Directory(root) => match open_beneath(root, path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Opened::Missing(error.into())),
                file => Ok(Opened::File(file?)),
            },
            Self::Remote(base) => {
                // A URL drops tabs and line ends, which could leave `..` behind.
                ensure!(!path.contains(char::is_control), "the path {path:.200} holds a control character");
                let mut url = base.clone();
                url.path_segments_mut().map_err(|()| anyhow!("the URL has no path"))?.pop_if_empty().extend(names);
                let conditional = !conditions.is_empty();
                let response = http.get(&url, conditions)?;
                Ok(match response.status() {
                    StatusCode::NOT_MODIFIED if conditional => Opened::Unchanged,
                    // Object stores answer 403 for what they do not have.
                    StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::FORBIDDEN => {
                        Opened::Missing(response.refusal())
                    }
                    _ => Opened::Download(Box::new(response.success()?)),
                })
            }
        }
    }
}

/// Follows symlinks, of which poudriere's repositories are made, but only to what lies beneath `root`.
pub(super) fn open_beneath(root: &Path, path: &str) -> io::Result<std::fs::File> {
    let root = root.canonicalize()?;
    let target = root.join(path).canonicalize()?;
    let inside = target.strip_prefix(&root).map_err(|_| io::Error::other("a symlink leads out of the repository"))?;
    Confined::open(&root)?.open_file(inside.as_os_str().as_bytes())
}

impl<'a> Opened<'a> {
    pub fn contents(self) -> Result<impl Read + 'a> {
        let mut contents = BufReader::new(match self {
            Self::File(file) => Box::new(file) as Box<dyn Read>,
            Self::Download(response) => response,
            Self::Unchanged => bail!("the server sent nothing"),
            Self::Missing(cause) => return Err(cause),
        });
        let is_markup = contents.fill_buf()?.trim_ascii_start().starts_with(b"<");
        ensure!(!is_markup, "it is a web page, so this is not a pkg repository or a login is in the way");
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
