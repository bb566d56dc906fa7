//! `chdir`, `execve` and `O_PATH` in the `/tmp` of a jail that has no mounts.
//!
//! No broker can make those calls for another process, so the kernel must find the name in the
//! host's `/tmp`. It is given a link there, for the length of the call, that leads through one of the
//! caller's own descriptors. For every other process the link leads nowhere.

use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags};
use skilljail_core::policy::Refusal;
use skilljail_core::policy::system::TMP;

use super::locate::open_plain;
use super::{Broker, Caller, Outcome};
use crate::message::Attempt;

/// Just below the usual limit, where programs seldom have one.
const DESCRIPTOR: i32 = 1021;
const MAX_STANDING: usize = 256;

/// Each link that stands, with the thread whose call needs it.
#[derive(Default)]
pub struct Signposts(Vec<(u32, PathBuf)>);

fn target_of(link: &Path) -> PathBuf {
    Path::new(&format!("/proc/self/fd/{DESCRIPTOR}")).join(link.file_name().unwrap_or_default())
}

fn is_signpost(at: &Path) -> bool {
    at.read_link().is_ok_and(|target| target == target_of(at))
}

impl Signposts {
    /// Takes down those of one thread, whose call must have ended, or with `None` all.
    pub fn take_down(&mut self, thread: Option<u32>) {
        let ended =
            self.0.extract_if(.., |(owner, _)| thread.is_none_or(|thread| thread == *owner));
        for (_, at) in ended.collect::<Vec<_>>() {
            if self.0.iter().all(|(_, needed)| *needed != at) && is_signpost(&at) {
                let _ = std::fs::remove_file(at);
            }
        }
    }
}

impl Broker {
    /// Lets the kernel find `path`, which the view has redirected, for this one call.
    pub(super) fn show_the_way(&mut self, caller: &Caller, path: &Path) -> Outcome<()> {
        let name = path.strip_prefix(TMP).ok().and_then(|rest| rest.iter().next());
        let Some((view, name)) = caller.view().zip(name) else { return Ok(()) };
        let at = Path::new(TMP).join(name);
        let folder = open_plain(&view.places.tmp, OFlags::DIRECTORY, Mode::empty())?;
        let inode = |file| fs::fstat(file).map(|stat| (stat.st_dev, stat.st_ino));
        let held = caller.handle_of(DESCRIPTOR);
        if held.as_ref().is_ok_and(|held| inode(held) != inode(&folder)) {
            return Err(rustix::io::Errno::BUSY);
        }
        caller.replace(DESCRIPTOR, &folder, true)?;
        if self.signposts.0.len() >= MAX_STANDING {
            self.signposts.take_down(Some(self.signposts.0[0].0));
        }
        if std::os::unix::fs::symlink(target_of(&at), &at).is_err() && !is_signpost(&at) {
            let reason = "the host's /tmp has this name too, so this jail cannot enter or run it; use another";
            return Err(self.refuse(None, Attempt::Read(at), &Refusal::Content(reason.into())));
        }
        self.signposts.0.push((caller.thread(), at));
        Ok(())
    }
}
