//! `pipe`, `unix-socket` and `tcp`: one byte to a second process and back.
//!
//! The second process is forked inside the fence, so it has the same confinement and the same CPU.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use super::peer::Peer;
use super::timed::{Prepared, repeating};
use super::workspace::Workspace;

/// One process's descriptors. Both are used with plain `read` and `write`, whatever they are.
struct End {
    input: std::fs::File,
    output: std::fs::File,
}

impl End {
    fn new(input: impl Into<OwnedFd>, output: impl Into<OwnedFd>) -> Self {
        Self { input: input.into().into(), output: output.into().into() }
    }

    fn of_socket(socket: impl Into<OwnedFd>) -> io::Result<Self> {
        let socket = socket.into();
        Ok(Self::new(socket.try_clone()?, socket))
    }
}

fn echoed(ours: End, mut theirs: End) -> Prepared {
    let mut byte = [0];
    let (peer, mut ours) = Peer::fork(ours, move || {
        loop {
            theirs.input.read_exact(&mut byte)?;
            theirs.output.write_all(&byte)?;
        }
    })?;
    repeating(move || {
        let _lives_as_long_as_the_probe = &peer;
        ours.output.write_all(&byte)?;
        ours.input.read_exact(&mut byte)
    })
}

pub fn prepare_pipe(_: &mut Workspace) -> Prepared {
    let (our_input, their_output) = io::pipe()?;
    let (their_input, our_output) = io::pipe()?;
    echoed(End::new(our_input, our_output), End::new(their_input, their_output))
}

pub fn prepare_unix_socket(_: &mut Workspace) -> Prepared {
    let (ours, theirs) = UnixStream::pair()?;
    echoed(End::of_socket(ours)?, End::of_socket(theirs)?)
}

pub fn prepare_tcp(_: &mut Workspace) -> Prepared {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let ours = TcpStream::connect(listener.local_addr()?)?;
    let (theirs, caller) = listener.accept()?;
    drop(listener);
    if caller != ours.local_addr()? {
        return Err(io::Error::other("another program connected to the probe's port"));
    }
    ours.set_nodelay(true)?;
    theirs.set_nodelay(true)?;
    echoed(End::of_socket(ours)?, End::of_socket(theirs)?)
}
