//! One request whose answer is noted, so that it can be compared with another service's. It is not timed.

use std::fmt;
use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;

use anyhow::Result;
use ring::digest::{Context, SHA256};
use socket2::Socket;

use super::answer::{Progress, Wrong};
use super::generator::{Endpoint, LONGEST_ANSWER};
use super::http::HttpReader;
use super::kind::Load;
use super::redis::RedisReader;
use crate::Watch;
use crate::sys::wait::{STOP_CHECK, Wait};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub status: Status,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    Http(u16),
    /// In a protocol that has no statuses.
    Good,
    Wrong(Wrong),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Body {
    pub length: u64,
    digest: Vec<u8>,
}

#[cfg(test)]
impl Body {
    pub fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len() as u64, digest: ring::digest::digest(&SHA256, bytes).as_ref().to_vec() }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Http(status) | Self::Wrong(Wrong::Status(status)) => write!(f, "status {status}"),
            Self::Good => f.write_str("a good answer"),
            Self::Wrong(wrong) => write!(f, "an error ({wrong})"),
        }
    }
}

/// An answer that is being read.
struct Hearing<'a> {
    load: &'a Load,
    http: HttpReader,
    redis: RedisReader,
    hash: Context,
    length: u64,
}

pub fn ask(endpoint: &dyn Endpoint, load: &Load, watch: &dyn Watch) -> Result<Answer> {
    let mut socket = endpoint.socket()?;
    let (http, redis) = (HttpReader::keeping_the_body(), RedisReader::default());
    let mut hearing = Hearing { load, http, redis, hash: Context::new(&SHA256), length: 0 };
    let mut progress = send(&mut socket, endpoint, load).map(|()| Progress::More);
    let mut wait = Wait::new(watch, LONGEST_ANSWER);
    let mut buffer = vec![0; 1 << 16];
    while progress == Ok(Progress::More) {
        wait.check()?;
        progress = match socket.read(&mut buffer) {
            Ok(count) => hearing.feed(&buffer[..count]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => continue,
            Err(error) => Err(error.into()),
        };
    }
    let status = match (progress, load) {
        (Err(wrong), _) => Status::Wrong(wrong),
        (Ok(_), Load::Http(_)) => Status::Http(hearing.http.status),
        (Ok(_), _) => Status::Good,
    };
    Ok(Answer { status, body: Body { length: hearing.length, digest: hearing.hash.finish().as_ref().to_vec() } })
}

fn send(socket: &mut Socket, endpoint: &dyn Endpoint, load: &Load) -> Result<(), Wrong> {
    socket.connect_timeout(&endpoint.address().into(), LONGEST_ANSWER)?;
    socket.set_read_timeout(Some(STOP_CHECK))?;
    match load {
        // A service that was quick to close has answered already.
        Load::Connect => drop(socket.shutdown(Shutdown::Write)),
        _ => socket.write_all(&load.request(true))?,
    }
    Ok(())
}

impl Hearing<'_> {
    /// No bytes stand for the end of the connection.
    fn feed(&mut self, bytes: &[u8]) -> Result<Progress, Wrong> {
        let progress = match self.load {
            Load::Connect if bytes.is_empty() => Progress::Last,
            Load::Connect => Progress::More,
            Load::Http(_) if bytes.is_empty() && self.http.ends_at_close() => Progress::Last,
            _ if bytes.is_empty() => return Err(Wrong::Short),
            Load::Http(_) => self.http.feed(bytes)?,
            Load::Redis => self.redis.feed(bytes)?,
        };
        let of_http = self.http.body.as_mut().map(std::mem::take).unwrap_or_default();
        let body = if let Load::Http(_) = self.load { &of_http } else { bytes };
        self.hash.update(body);
        self.length += body.len() as u64;
        Ok(progress)
    }
}
