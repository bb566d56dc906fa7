//! Typed messages over a Unix stream socket: a length, then JSON, with descriptors as `SCM_RIGHTS`.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The kernel's `SCM_MAX_FD`.
const MAX_DESCRIPTORS: usize = 253;
/// Well above the kernel's own bound on arguments and environment.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// macOS lacks `MSG_NOSIGNAL` and `MSG_CMSG_CLOEXEC`. Rust ignores `SIGPIPE` anyway, and `receive`
/// sets `FD_CLOEXEC` itself.
#[cfg(target_os = "macos")]
const FLAGS: (SendFlags, RecvFlags) = (SendFlags::empty(), RecvFlags::empty());
#[cfg(not(target_os = "macos"))]
const FLAGS: (SendFlags, RecvFlags) = (SendFlags::NOSIGNAL, RecvFlags::CMSG_CLOEXEC);

#[derive(Debug)]
pub struct Channel(UnixStream);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        UnixStream::pair().map(|(a, b)| (Self(a), Self(b)))
    }

    /// Not atomic: threads that share a channel must hold a lock around this.
    pub fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut frame = vec![0; 4];
        serde_json::to_writer(&mut frame, message)?;
        let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
        frame[..4].copy_from_slice(&length.to_le_bytes());
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
            return Err(io::Error::other("too many descriptors"));
        }
        let sent = retry_on_intr(|| {
            net::sendmsg(&self.0, &[IoSlice::new(&frame)], &mut control, FLAGS.0)
        })?;
        (&self.0).write_all(&frame[sent..])
    }

    /// The next message; `None` once the other end is closed.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
        let mut length = [0; 4];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut length)], &mut control, FLAGS.1)
        });
        let count = match received {
            Err(rustix::io::Errno::CONNRESET) => 0,
            other => other?.bytes,
        };
        if count == 0 {
            return Ok(None);
        }
        let mut descriptors = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(passed) = message {
                descriptors.extend(passed);
            }
        }
        #[cfg(target_os = "macos")]
        for descriptor in &descriptors {
            rustix::io::fcntl_setfd(descriptor, rustix::io::FdFlags::CLOEXEC)?;
        }
        (&self.0).read_exact(&mut length[count..])?;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(io::Error::other("a message is larger than the limit of 32 MiB"));
        }
        let mut body = vec![0; length];
        (&self.0).read_exact(&mut body)?;
        Ok(Some((serde_json::from_slice(&body)?, descriptors)))
    }

    /// Busy-waits until a message is there, for at most 200 µs.
    ///
    /// Two threads that exchange messages in quick succession call this before they block, since
    /// waking an idle CPU can take longer than the exchange, above all in a virtual machine.
    pub fn spin_for_message(&self) {
        let (start, no_wait) = (Instant::now(), Timespec::default());
        while poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&no_wait)) == Ok(0)
            && start.elapsed() < Duration::from_micros(200)
        {
            std::thread::yield_now();
        }
    }

    /// Shuts the socket down for every process that has it, and wakes any that is blocked on it.
    pub fn close(&self) {
        let _ = self.0.shutdown(std::net::Shutdown::Both);
    }
}

impl From<UnixStream> for Channel {
    fn from(stream: UnixStream) -> Self {
        Self(stream)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
