//! Gives a command a pipe in place of an output file, and copies from the one to the other.
//!
//! Seatbelt judges `fstat` on a write-only descriptor by the file's path. A command's output is
//! often a file outside the grants, as Claude Code's always is. `cat` then fails, and Node aborts.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, Weak};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, OFlags, fcntl_getfl, fstat};
use skilljail_core::mutex::lock_ignoring_poison as lock;

/// The relays of one command. Each lasts until the last process that has its pipe has ended.
#[derive(Default)]
pub struct Output(Vec<Weak<Relay>>);

struct Relay {
    pipe: PipeReader,
    /// The file, and how many more bytes it may take. The lock keeps the output in order.
    sink: Mutex<(File, u64)>,
}

impl Output {
    /// Replaces each of `streams` that is a write-only file. `RLIMIT_FSIZE` does not apply to a pipe,
    /// so the pipe is closed once its file has `max_file_size` bytes.
    pub fn relay(streams: &mut [OwnedFd], max_file_size: Option<u64>) -> io::Result<Self> {
        let (mut output, mut pipes) = (Self::default(), Vec::<(_, OwnedFd)>::new());
        for stream in streams {
            let stat = fstat(&stream)?;
            let is_write_only = fcntl_getfl(&stream)? & OFlags::ACCMODE == OFlags::WRONLY;
            if !is_write_only || !FileType::from_raw_mode(stat.st_mode).is_file() {
                continue;
            }
            // With one pipe for standard output and error, their lines stay in order.
            let id = (stat.st_dev, stat.st_ino);
            if let Some((_, writer)) = pipes.iter().find(|(other, _)| *other == id) {
                *stream = writer.try_clone()?;
                continue;
            }
            let (pipe, writer) = io::pipe()?;
            pipes.push((id, writer.try_clone()?.into()));
            let file = File::from(std::mem::replace(stream, writer.into()));
            let room = max_file_size.unwrap_or(u64::MAX).saturating_sub(stat.st_size as u64);
            let relay = Arc::new(Relay { pipe, sink: Mutex::new((file, room)) });
            output.0.push(Arc::downgrade(&relay));
            std::thread::Builder::new().spawn(move || relay.run())?;
        }
        Ok(output)
    }

    /// Returns once all that has been written so far is in the files.
    pub fn flush(&self) {
        self.0.iter().filter_map(|relay| relay.upgrade()).for_each(|it| _ = it.copy_pending());
    }
}

impl Relay {
    fn run(&self) -> io::Result<()> {
        loop {
            let mut pipe = [PollFd::new(&self.pipe, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut pipe, None))?;
            let is_closed = pipe[0].revents().intersects(PollFlags::HUP | PollFlags::ERR);
            if self.copy_pending()? == 0 && is_closed {
                return Ok(());
            }
        }
    }

    /// Copies what is in the pipe now, and so never waits for more. Returns its length.
    fn copy_pending(&self) -> io::Result<usize> {
        let (file, room) = &mut *lock(&self.sink);
        let mut bytes = vec![0; rustix::io::ioctl_fionread(&self.pipe)? as usize];
        (&self.pipe).read_exact(&mut bytes)?;
        let fitting = (bytes.len() as u64).min(*room) as usize;
        *room -= fitting as u64;
        file.write_all(&bytes[..fitting])?;
        if fitting < bytes.len() { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(fitting) }
    }
}
