//! Inside: the HTTP server that is measured when the user names no service. It gives one page from memory.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;

use anyhow::{Context, Result};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};

use super::os;

/// The first argument that makes this program that server. The address follows it.
pub const SERVER_ARGUMENT: &str = "__server";
/// A last argument, with which it gives up the file system and the network once it listens.
pub const SANDBOX_ARGUMENT: &str = "sandboxed";
/// As long as the page that nginx is installed with.
const PAGE_BYTES: usize = 615;
const LONGEST_REQUEST: usize = 16 << 10;
const LISTENER: Token = Token(0);

struct Client {
    stream: TcpStream,
    unanswered: Vec<u8>,
}

pub fn serve(arguments: &[OsString]) -> Result<()> {
    let address = arguments.first().and_then(|word| word.to_str()).context("it was given no address")?;
    let mut listener = TcpListener::bind(address.parse::<SocketAddr>()?).context("it cannot listen")?;
    let mut poll = Poll::new()?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    if arguments.get(1).is_some_and(|word| word == SANDBOX_ARGUMENT) {
        os::sandbox_the_server()?;
    }
    let page = "isoprof\n".repeat(PAGE_BYTES)[..PAGE_BYTES].to_owned();
    let response = format!("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: {PAGE_BYTES}\r\n\r\n{page}");

    let mut clients = HashMap::new();
    let mut accepted = LISTENER.0;
    let mut events = Events::with_capacity(256);
    loop {
        match poll.poll(&mut events, None) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            outcome => outcome?,
        }
        for event in &events {
            if event.token() == LISTENER {
                while let Ok((mut stream, _)) = listener.accept() {
                    accepted += 1;
                    poll.registry().register(&mut stream, Token(accepted), Interest::READABLE)?;
                    clients.insert(Token(accepted), Client { stream, unanswered: Vec::new() });
                }
            } else if let Some(client) = clients.get_mut(&event.token()) {
                let stays = client.answer(response.as_bytes()).unwrap_or(false);
                if !stays || event.is_read_closed() {
                    clients.remove(&event.token());
                }
            }
        }
    }
}

impl Client {
    /// Answers what has come, and returns whether the connection stays open.
    fn answer(&mut self, response: &[u8]) -> io::Result<bool> {
        let mut buffer = [0; 4096];
        loop {
            let count = match self.stream.read(&mut buffer) {
                Ok(0) => return Ok(false),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(true),
                count => count?,
            };
            self.unanswered.extend(&buffer[..count]);
            while let Some((length, stays)) = first_request(&self.unanswered)? {
                self.stream.write_all(response)?;
                self.unanswered.drain(..length);
                if !stays {
                    return Ok(false);
                }
            }
            if self.unanswered.len() > LONGEST_REQUEST {
                return Ok(false);
            }
            if count < buffer.len() {
                return Ok(true);
            }
        }
    }
}

/// The length of the first whole request, and whether its sender keeps the connection.
fn first_request(bytes: &[u8]) -> io::Result<Option<(usize, bool)>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = request.parse(bytes).map_err(io::Error::other)? else { return Ok(None) };
    let closes = |header: &httparse::Header| {
        header.name.eq_ignore_ascii_case("connection") && header.value.eq_ignore_ascii_case(b"close")
    };
    Ok(Some((length, request.version == Some(1) && !request.headers.iter().any(closes))))
}
