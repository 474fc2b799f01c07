//! The socket between isoprof and a keeper. It carries messages, and descriptors after them.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::messages::MOST_SOCKETS;

pub struct Channel(pub UnixStream);

impl Channel {
    /// Each message has its length in front, so that a reader never takes the byte that carries descriptors.
    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_vec(message)?;
        (&self.0).write_all(&[&json.len().to_ne_bytes()[..], &json].concat())
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        let mut length = [0; size_of::<usize>()];
        (&self.0).read_exact(&mut length)?;
        let mut json = vec![0; usize::from_ne_bytes(length)];
        (&self.0).read_exact(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }

    pub fn send_descriptors(&self, descriptors: &[OwnedFd]) -> io::Result<()> {
        let numbers: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
        let rights = [ControlMessage::ScmRights(&numbers)];
        sendmsg::<()>(self.0.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
        Ok(())
    }

    pub fn receive_descriptors(&self) -> io::Result<Vec<OwnedFd>> {
        let mut room = nix::cmsg_space!([RawFd; MOST_SOCKETS]);
        let mut byte = [0];
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let message = recvmsg::<()>(self.0.as_raw_fd(), &mut buffers, Some(&mut room), MsgFlags::empty())?;
        let mut descriptors = Vec::new();
        for control in message.cmsgs()? {
            let ControlMessageOwned::ScmRights(numbers) = control else { continue };
            // SAFETY: the kernel has just made these descriptors, and nothing else owns them.
            descriptors.extend(numbers.into_iter().map(|number| unsafe { OwnedFd::from_raw_fd(number) }));
        }
        for descriptor in &descriptors {
            fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        Ok(descriptors)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
