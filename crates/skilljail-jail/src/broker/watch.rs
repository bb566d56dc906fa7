//! Calls that the kernel judges by itself. The broker only looks, so that a refusal can be explained.

use std::path::{Component, Path};

use rustix::io::Errno;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, Kind, Refusal};

use super::locate::{Located, locate};
use super::request::At;
use super::{Broker, Caller, Outcome};
use crate::message::Attempt;

/// They begin with `lstat`, which is not watched because `git status` makes one for every file.
const STARTING_WITH_LSTAT: [&str; 6] = ["find", "du", "tar", "stat", "rsync", "tree"];
const LISTING: [&str; 4] = ["ls", "find", "du", "tree"];
/// Their handler for a child's end does not restart calls.
const INTERRUPTIBLE_SHELLS: [&str; 4] = ["sh", "dash", "ash", "zsh"];

impl Broker {
    pub(super) fn watch_run(&mut self, caller: &Caller, at: &At, arguments: u64) -> Outcome<()> {
        let Ok(program) = locate(caller, at, true) else { return Ok(()) };
        if let Some(path) = caller.redirected.take().filter(|_| program.found.is_ok()) {
            self.show_the_way(caller, &path)?;
        }
        if !self.plan.programs.may_run(&program.path) {
            let attempt = Attempt::Run(program.path.to_path_buf());
            let errno = self.refuse(Some(caller), attempt, &Refusal::NotGranted);
            // Only a mount can make an exception to a folder. One that slips by gains no right.
            if self.plan.programs.barred.contains(&program.path) {
                return Err(errno);
            }
        } else if program.path.ends_with("mkdir") {
            let operands = caller.arguments(arguments).into_iter().skip(1);
            let absolute = operands.filter(|operand| operand.is_absolute());
            self.mkdir_operands =
                absolute.map(|path| CanonicalPath::assume(path).to_path_buf()).collect();
        } else if STARTING_WITH_LSTAT
            .iter()
            .chain(&LISTING)
            .any(|name| program.path.ends_with(name))
        {
            // What follows the first option is a pattern as often as a place.
            let operands = caller.arguments(arguments).into_iter().skip(1);
            let is_find = program.path.ends_with("find");
            for path in operands.take_while(|operand| {
                !is_find || !operand.as_os_str().as_encoded_bytes().starts_with(b"-")
            }) {
                let at = At { fd: libc::AT_FDCWD, path: Some(path) };
                self.watch_look(caller, &at, true);
                if LISTING.iter().any(|name| program.path.ends_with(name)) {
                    self.watch_listing(caller, &at);
                }
            }
        }
        Ok(())
    }

    /// A folder on the way to a granted place shows only that way, and so seems all but empty.
    fn watch_listing(&mut self, caller: &Caller, at: &At) {
        if let Ok(Located { path, found: Ok(found), .. }) = locate(caller, at, true)
            && found.kind() == Kind::Folder
            && !self.plan.shows(&path)
            && let Err(refusal) = self.plan.files.decide(Access::Read, &path)
        {
            self.refuse(None, Attempt::List(path.to_path_buf()), &refusal);
        }
    }

    /// A place that is out of view looks missing, and a program may take that for the answer.
    pub(super) fn watch_look(&mut self, caller: &Caller, at: &At, named: bool) {
        let Some(written) = &at.path else { return };
        let start: &Path = if written.is_absolute() { written } else { self.plan.files.project() };
        if !written.components().any(|part| part == Component::ParentDir)
            && self.plan.shows(&CanonicalPath::assume(start))
        {
            return;
        }
        if let Ok(located) = locate(caller, at, true)
            && matches!(located.found, Err(Errno::NOENT))
            && !self.plan.shows(&located.path)
            && let Err(refusal) = self.plan.files.decide(Access::Read, &located.path)
        {
            self.refuse(
                (!named).then_some(caller),
                Attempt::Look(located.path.to_path_buf()),
                &refusal,
            );
        }
    }
}

/// A signal can interrupt a call that waits for the broker, which no local `stat` or `open` expects.
///
/// For a shell with background jobs that would turn `test -f` false now and then. It waits for its
/// children with calls that never restart, so making the others restart changes nothing else.
pub fn restart_calls_after_child_signal(caller: &Caller, action: u64) {
    // The flags follow the handler's address.
    let Some(flags_at) = action.checked_add(8).filter(|_| action != 0) else { return };
    let Ok(Ok(flags)) = caller.bytes(flags_at, 4).map(<[u8; 4]>::try_from) else { return };
    let flags = i32::from_ne_bytes(flags);
    if flags & libc::SA_RESTART == 0 && INTERRUPTIBLE_SHELLS.contains(&&*caller.program_name()) {
        let _ = caller.write(flags_at, &(flags | libc::SA_RESTART).to_ne_bytes());
    }
}
