//! Opening a FIFO, which waits for its other end. The broker waits for only as long as its caller does.

use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, OFlags};
use rustix::io::Errno;
use rustix::pipe::{SpliceFlags, pipe, tee};

use super::locate::Found;
use super::open::reopen;
use super::{Caller, Outcome};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub fn open(caller: &Caller, found: &Found, flags: OFlags) -> Outcome<OwnedFd> {
    if flags.intersects(OFlags::NONBLOCK | OFlags::RDWR) {
        return reopen(found, flags);
    }
    let (mut end, mut pause) = (None, Duration::from_micros(100));
    loop {
        // With no reader yet, the writing end cannot even be opened.
        match end.take().map_or_else(|| reopen(found, flags | OFlags::NONBLOCK), Ok) {
            Err(Errno::NXIO) => {}
            Err(errno) => return Err(errno),
            Ok(file) if flags.contains(OFlags::WRONLY) || has_met_writer(&file)? => {
                return fs::fcntl_setfl(&file, flags - OFlags::NONBLOCK).map(|()| file);
            }
            Ok(file) => end = Some(file),
        }
        if caller.is_interrupted() {
            return Err(Errno::INTR);
        }
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// `tee` takes nothing out, and tells an empty pipe with a writer from one with none.
fn has_met_writer(reader: &OwnedFd) -> Outcome<bool> {
    let (_unread, scratch) = pipe()?;
    let has_one_now = tee(reader, &scratch, 1, SpliceFlags::NONBLOCK) != Ok(0);
    Ok(has_one_now
        || poll(&mut [PollFd::new(reader, PollFlags::IN)], Some(&Timespec::default()))? > 0)
}
