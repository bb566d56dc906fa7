//! Keeps symlinks off the [paths that the client opens by itself](skilljail_core::pins).

use std::path::Path;

use skilljail_core::path::CanonicalPath;
use skilljail_core::pins::{Pin, Pins};
use skilljail_core::policy::{FileKind, Refusal};

use super::access::AccessControl;
use crate::caller::Caller;
use crate::path_fd::PathFd;
use crate::protocol::{Message, Query};
use crate::reply::SyscallResult;

const PINNED: Refusal = Refusal::RunsOutside(
    "on the way to a file that Claude Code reads by itself, so it cannot become a link; use a copy",
);

#[derive(Default)]
pub struct PinGuard {
    has_asked: bool,
    /// `None` outside a session.
    pins: Option<Pins>,
    is_locked: bool,
}

impl PinGuard {
    /// To be called once the syscall that needed the pins has been made.
    pub fn unlock(&mut self) {
        if std::mem::take(&mut self.is_locked) {
            self.pins.iter().for_each(Pins::release);
        }
    }

    /// For a new symlink at `path`.
    pub fn require_unpinned(
        &mut self,
        access: &AccessControl,
        caller: &Caller,
        path: &CanonicalPath,
    ) -> SyscallResult<()> {
        match self.lock_pins_through(access, path) {
            Some(pins) if pins.is_empty() => Ok(()),
            _ => Err(access.deny_write(caller, path, &PINNED)),
        }
    }

    /// For `rename` and `link`, which can bring a symlink, or a hard link to a secret, onto a pin.
    pub fn require_no_link_onto_pin(
        &mut self,
        access: &AccessControl,
        caller: &Caller,
        from: &CanonicalPath,
        to: &CanonicalPath,
    ) -> SyscallResult<()> {
        let pins = self.lock_pins_through(access, to);
        let is_harmless = |pin: &Pin| {
            let replaces_symlink =
                pin.links.iter().any(|link| to.starts_with(link) || link.starts_with(to));
            let moved = pin.steps.iter().filter_map(|step| step.strip_prefix(to).ok());
            moved.chain([Path::new("")]).all(|rest| {
                let path = CanonicalPath::lexical(from.join(rest));
                match PathFd::open(&path) {
                    Ok(file) if file.kind() == FileKind::File => {
                        access.check_read(&path, &file).is_ok()
                    }
                    // Where a symlink stood, a directory's entries are not among the pin's steps.
                    Ok(file) => file.kind() == FileKind::Folder && !replaces_symlink,
                    Err(_) => true,
                }
            })
        };
        if pins.is_some_and(|pins| pins.iter().all(is_harmless)) {
            return Ok(());
        }
        Err(access.deny_write(caller, to, &PINNED))
    }

    /// The pins that a symlink at `path` could redirect. No hook can add one until [`Self::unlock`].
    fn lock_pins_through(&mut self, access: &AccessControl, path: &Path) -> Option<Vec<Pin>> {
        if !self.has_asked {
            let ((), file) = access.supervisor.exchange(&Message::Query(Query::Pins), &[])?;
            (self.pins, self.has_asked) = (file.map(Pins::from), true);
        }
        let Some(pins) = &mut self.pins else { return Some(Vec::new()) };
        self.is_locked = true;
        Some(pins.hold().ok()?.iter().filter(|pin| pin.is_redirected_by(path)).cloned().collect())
    }
}
