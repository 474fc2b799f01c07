//! One connection, which carries one request at a time and never blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddrV4};
use std::time::Duration;

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use socket2::{SockRef, Socket};

use super::answer::{Progress, Wrong};
use super::http::HttpReader;
use super::kind::Load;
use super::redis::RedisReader;

pub struct Connection {
    stream: TcpStream,
    reader: Reader,
    is_established: bool,
    has_heard: bool,
    answers: u64,
}

enum Reader {
    Http(HttpReader),
    Redis(RedisReader),
    /// The answer is the service's closing.
    Connect,
}

impl Connection {
    pub fn open(
        socket: Socket,
        address: SocketAddrV4,
        load: &Load,
        registry: &Registry,
        token: Token,
    ) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_tcp_nodelay(true)?;
        match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {}
            outcome => outcome?,
        }
        let mut stream = TcpStream::from_std(socket.into());
        registry.register(&mut stream, token, Interest::READABLE | Interest::WRITABLE)?;
        let reader = match load {
            Load::Http(_) => Reader::Http(HttpReader::default()),
            Load::Redis => Reader::Redis(RedisReader::default()),
            Load::Connect => Reader::Connect,
        };
        Ok(Self { stream, reader, is_established: false, has_heard: false, answers: 0 })
    }

    pub fn is_established(&self) -> bool {
        self.is_established
    }

    /// A server that closes after every answer, and does not say so, looks like this when the next request fails.
    pub fn may_have_been_spent(&self) -> bool {
        self.answers == 1 && !self.has_heard
    }

    /// On a connection that is not yet established, call it again at each event until it is.
    pub fn send(&mut self, request: &[u8]) -> Result<(), Wrong> {
        self.has_heard = false;
        if !self.is_established {
            if let Some(error) = self.stream.take_error()? {
                return Err(error.into());
            }
            if self.stream.peer_addr().is_err() {
                return Ok(());
            }
            self.is_established = true;
        }
        match self.reader {
            // A service that was quick to close has answered already.
            Reader::Connect => drop(self.stream.shutdown(Shutdown::Write)),
            _ => self.stream.write_all(request)?,
        }
        Ok(())
    }

    /// Reads what has come. With `peer_has_closed` it reads to the end, for which there will be no further event.
    pub fn receive(&mut self, buffer: &mut [u8], peer_has_closed: bool) -> Result<Heard, Wrong> {
        for _ in 0..MOST_READS {
            let count = match self.stream.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Heard::Part),
                count => count?,
            };
            let progress = match &mut self.reader {
                Reader::Connect if count == 0 => Progress::Last,
                Reader::Connect => Progress::More,
                Reader::Http(reader) if count == 0 && reader.ends_at_close() => Progress::Last,
                _ if count == 0 => return Err(if self.has_heard { Wrong::Short } else { Wrong::Closed }),
                Reader::Http(reader) => reader.feed(&buffer[..count])?,
                Reader::Redis(reader) => reader.feed(&buffer[..count])?,
            };
            self.has_heard = true;
            if progress != Progress::More {
                self.answers += 1;
                return Ok(Heard::Answer { is_last: progress == Progress::Last || peer_has_closed });
            }
            if count < buffer.len() && !peer_has_closed {
                return Ok(Heard::Part);
            }
        }
        Ok(Heard::Flood)
    }

    /// Has the next poll report what [`Heard::Flood`] left unread.
    pub fn remind(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        registry.reregister(&mut self.stream, token, Interest::READABLE | Interest::WRITABLE)
    }
}

/// An answer without end must not keep the generator from its other work.
const MOST_READS: usize = 64;

pub enum Heard {
    Part,
    /// A part, and there is more to read at once.
    Flood,
    Answer {
        is_last: bool,
    },
}

impl Drop for Connection {
    /// It closes with a reset. In the usual way, its port would be out of use for a minute.
    fn drop(&mut self) {
        let _ = SockRef::from(&self.stream).set_linger(Some(Duration::ZERO));
    }
}
