//! The loads that isoprof can send.

use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// What cannot stand in a request line.
const UNFIT: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'#');
/// A request is written in one call.
const LONGEST_PATH: usize = 2000;
const REDIS_PORT: u16 = 6379;

/// What one request is. It is written as `http[:PATH]`, `redis` or `connect`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Load {
    /// A GET of this path.
    Http(String),
    /// A GET of one key.
    Redis,
    /// A connection that is opened and shut, and that the service then closes.
    Connect,
}

/// Text that names no [`Load`].
#[derive(Debug, thiserror::Error)]
#[error("write http, http:/PATH with a path of at most {LONGEST_PATH} bytes, redis or connect")]
#[non_exhaustive]
pub struct InvalidLoad;

impl Load {
    pub(in crate::service) fn usual_on(port: Option<u16>) -> Self {
        if port == Some(REDIS_PORT) { Self::Redis } else { Self::Http("/".to_owned()) }
    }

    pub(super) fn request(&self, keepalive: bool) -> Vec<u8> {
        match self {
            Self::Http(path) => {
                let path = utf8_percent_encode(path, UNFIT);
                let closing = if keepalive { "" } else { "Connection: close\r\n" };
                format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{closing}\r\n").into_bytes()
            }
            Self::Redis => b"*2\r\n$3\r\nGET\r\n$7\r\nisoprof\r\n".to_vec(),
            Self::Connect => Vec::new(),
        }
    }
}

impl FromStr for Load {
    type Err = InvalidLoad;

    fn from_str(text: &str) -> Result<Self, InvalidLoad> {
        let (name, path) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        match name.to_ascii_lowercase().as_str() {
            // With two slashes it is a URL, whose host would not be the one that is asked.
            "http" if path.len() <= LONGEST_PATH && !path.starts_with("//") => {
                Ok(Self::Http(format!("/{}", path.strip_prefix('/').unwrap_or(path))))
            }
            "redis" if path.is_empty() => Ok(Self::Redis),
            "connect" if path.is_empty() => Ok(Self::Connect),
            _ => Err(InvalidLoad),
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Http(path) => write!(f, "http:{path}"),
            Self::Redis => f.write_str("redis"),
            Self::Connect => f.write_str("connect"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_is_read_as_people_type_it() {
        let read = |text: &str| text.parse::<Load>().map(|load| load.to_string()).ok();
        assert_eq!(["HTTP", "http:", "http:/"].map(read), [(); 3].map(|()| Some("http:/".to_owned())));
        assert_eq!(read(" http:health?a=b:c").unwrap(), "http:/health?a=b:c");
        assert_eq!(["http://example.org/", "https", "redis:GET", ""].map(read), [const { None }; 4]);
    }

    #[test]
    fn a_path_cannot_add_a_header() {
        let request = Load::Http("/a b\r\nX: é".to_owned()).request(false);
        assert_eq!(request, b"GET /a%20b%0D%0AX:%20%C3%A9 HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    }
}
