//! `mach-port`: an empty message to a second process and back.

use std::ffi::CString;
use std::io;

use mach2::bootstrap::{bootstrap_check_in, bootstrap_look_up, bootstrap_port};
use mach2::kern_return::{KERN_SUCCESS, kern_return_t};
use mach2::mach_port::mach_port_allocate;
use mach2::message::{
    MACH_MSG_TYPE_COPY_SEND, MACH_MSG_TYPE_MAKE_SEND, MACH_MSGH_BITS, MACH_RCV_MSG, MACH_RCV_TIMEOUT, MACH_SEND_MSG,
    mach_msg, mach_msg_header_t, mach_msg_trailer_t,
};
use mach2::port::{MACH_PORT_NULL, MACH_PORT_RIGHT_RECEIVE, mach_port_t};
use mach2::traps::mach_task_self;

use super::peer::Peer;
use super::timed::{Prepared, repeating};
use super::workspace::Workspace;

/// A port does not close when the other side dies, so each side gives up after this long.
const TIMEOUT_MS: u32 = 30_000;

#[repr(C)]
struct Message {
    header: mach_msg_header_t,
    trailer: mach_msg_trailer_t,
}

fn check(code: kern_return_t) -> io::Result<()> {
    if code == KERN_SUCCESS { Ok(()) } else { Err(io::Error::other(format!("a Mach call failed with {code:#x}"))) }
}

/// Sends to `to`, unless it is null, and waits for a message on `own`. With `introduce`, the message carries the
/// right to answer. Returns the right that the received message carried.
fn exchange(to: mach_port_t, own: mach_port_t, introduce: bool) -> io::Result<mach_port_t> {
    let size = size_of::<mach_msg_header_t>() as u32;
    let (reply_right, reply_port) = if introduce { (MACH_MSG_TYPE_MAKE_SEND, own) } else { (0, MACH_PORT_NULL) };
    let header = mach_msg_header_t {
        msgh_bits: MACH_MSGH_BITS(MACH_MSG_TYPE_COPY_SEND, reply_right),
        msgh_size: size,
        msgh_remote_port: to,
        msgh_local_port: reply_port,
        ..mach_msg_header_t::default()
    };
    let mut message = Message { header, trailer: mach_msg_trailer_t::default() };
    let send = if to == MACH_PORT_NULL { 0 } else { MACH_SEND_MSG };
    let options = MACH_RCV_MSG | MACH_RCV_TIMEOUT | send;
    let room = size_of::<Message>() as u32;
    // SAFETY: the buffer begins with a header, and has the room that is claimed for it.
    check(unsafe { mach_msg((&raw mut message).cast(), options, size, room, own, TIMEOUT_MS, MACH_PORT_NULL) })?;
    Ok(message.header.msgh_remote_port)
}

pub fn prepare(_: &mut Workspace) -> Prepared {
    // A child inherits no ports, so the two meet under a name.
    let name = CString::new(format!("isoprof.{}", crate::sys::scratch::random_name(16)))?;
    let mut own = MACH_PORT_NULL;
    // SAFETY: the name is terminated, and the port is written to a live variable.
    check(unsafe { bootstrap_check_in(bootstrap_port, name.as_ptr(), &mut own) })?;
    let (peer, ()) = Peer::fork((), || {
        let mut parent = MACH_PORT_NULL;
        let mut own = MACH_PORT_NULL;
        // SAFETY: as above.
        check(unsafe { bootstrap_look_up(bootstrap_port, name.as_ptr(), &mut parent) })?;
        // SAFETY: the port is written to a live variable.
        check(unsafe { mach_port_allocate(mach_task_self(), MACH_PORT_RIGHT_RECEIVE, &mut own) })?;
        exchange(parent, own, true)?;
        loop {
            exchange(parent, own, false)?;
        }
    })?;
    let child = exchange(MACH_PORT_NULL, own, false)?;
    repeating(move || {
        let _lives_as_long_as_the_probe = &peer;
        exchange(child, own, false).map(drop)
    })
}
