//! Serves a directory on loopback, with entity tags, and notes what it sent.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tiny_http::{Header, Response};

use crate::repository::sha256;

pub struct Server {
    server: Arc<tiny_http::Server>,
    log: Arc<Mutex<Vec<String>>>,
    pub url: String,
}

impl Server {
    /// `missing` is the status for a file that is not there. A 200 comes with a web page.
    pub fn start(directory: impl Into<PathBuf>, missing: u16) -> Self {
        Self::with_hook(directory, missing, |_| {})
    }

    /// `hook` hears of each path after its file is read and before it is sent.
    pub fn with_hook(directory: impl Into<PathBuf>, missing: u16, hook: impl Fn(&str) + Send + 'static) -> Self {
        let directory = directory.into();
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let log = Arc::new(Mutex::new(Vec::new()));
        let (listener, notes) = (server.clone(), log.clone());
        std::thread::spawn(move || {
            for request in listener.incoming_requests() {
                let header = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
                // As a proxy, it is sent whole URLs.
                let path = request.url().split_once("/repo/").map_or(request.url(), |(_, path)| path);
                let response = match std::fs::read(directory.join(path)) {
                    Ok(contents) => {
                        let tag = format!("\"{}\"", sha256(&contents));
                        let is_current = |it: &Header| it.field.equiv("If-None-Match") && it.value == *tag;
                        let status = if request.headers().iter().any(is_current) { 304 } else { 200 };
                        Response::from_data(contents).with_status_code(status).with_header(header("ETag", &tag))
                    }
                    Err(_) => Response::from_data("<html>Sign in</html>")
                        .with_status_code(missing)
                        .with_header(header("Content-Type", "text/html")),
                };
                hook(path);
                notes.lock().unwrap().push(format!("{path} {}", response.status_code().0));
                let _ = request.respond(response.with_chunked_threshold(usize::MAX));
            }
        });
        Self { url: format!("http://{}/repo", server.server_addr()), server, log }
    }

    pub fn origin(&self) -> &str {
        self.url.trim_end_matches("/repo")
    }

    /// Each path and status since the last call.
    pub fn answers(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    /// [`Self::answers`], as the statuses for one path.
    pub fn answers_for(&self, path: &str) -> Vec<u16> {
        let status = |answer: &String| answer.strip_prefix(path)?.trim().parse().ok();
        self.answers().iter().filter_map(status).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
