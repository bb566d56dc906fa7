//! Making and removing folders, links and FIFOs.

use rustix::fs::{self, AtFlags, FileType};
use rustix::io::Errno;
use skilljail_core::journal::Step;
use skilljail_core::policy::system::PRIVATE_STORE;
use skilljail_core::policy::{Access, Kind, Refusal};

use super::history::Entry;
use super::locate::{ends_in_dots, entry, kind_of, locate_entry};
use super::request::{At, Made};
use super::{Broker, Caller, Outcome};

/// By its name, or by way of a jailed process's entry in `/proc`, which `/dev/fd` also leads to.
/// Links can be chained, so each is judged by its text alone.
fn may_lead_to_private_storage(target: &std::path::Path) -> bool {
    target.to_string_lossy().to_lowercase().contains(PRIVATE_STORE)
        || target.iter().any(|part| part == "proc" || part == "fd")
}

impl Broker {
    pub(super) fn make(&mut self, caller: &Caller, at: &At, what: &Made) -> Outcome<()> {
        let located = locate_entry(caller, at)?;
        let path = &located.path;
        match located.found {
            Err(Errno::NOENT) => {}
            Err(errno) if !located.must_be_folder => return Err(errno),
            _ => return Err(Errno::EXIST),
        }
        let (kind, tracked) = match what {
            Made::Folder(_) => (Kind::Folder, Some(Entry::Folder)),
            Made::Node(kind @ (FileType::RegularFile | FileType::Fifo), _) => {
                (kind_of(*kind), None)
            }
            Made::Node(..) => return Err(Errno::PERM),
            // No names are protected in private storage, so nothing on the host may lead there.
            Made::Link(target)
                if may_lead_to_private_storage(target) && !self.plan.files.is_private(path) =>
            {
                return Err(self.refuse_access(caller, Access::Write, path, &Refusal::SkillJail));
            }
            Made::Link(target) => {
                (Kind::Special, Some(Entry::Link(target.as_os_str().as_encoded_bytes())))
            }
        };
        if let Err(refusal) = self.judge_write(path, kind)
            && !tracked.is_some_and(|entry| self.git_may_restore(caller, path, &refusal, entry))
        {
            // `mkdir -p` stops at the first folder that is out of view, but wants only the last.
            let wanted =
                self.mkdir_operands.iter().find(|operand| operand.starts_with(path)).cloned();
            let wanted = wanted
                .filter(|_| refusal == Refusal::NotGranted && caller.program_name() == "mkdir");
            return Err(self.refuse_access(
                caller,
                Access::Write,
                wanted.as_deref().unwrap_or(path),
                &refusal,
            ));
        }
        let (parent, name) = entry(path)?;
        caller.lend_umask();
        self.journalled(Step::Touch(path), || match what {
            Made::Folder(mode) => fs::mkdirat(parent, name, *mode),
            Made::Link(target) => fs::symlinkat(target, parent, name),
            Made::Node(kind, mode) => fs::mknodat(parent, name, *kind, *mode, 0),
        })?;
        if matches!(what, Made::Node(..)) {
            self.rendezvous.add(&self.plan.files, path);
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, caller: &Caller, at: &At, folder: bool) -> Outcome<()> {
        let located = locate_entry(caller, at)?;
        let (path, found) = (&located.path, located.found?);
        match (folder, found.kind() == Kind::Folder) {
            (true, false) => return Err(Errno::NOTDIR),
            (false, true) => return Err(Errno::ISDIR),
            _ if ends_in_dots(at) => return Err(Errno::INVAL),
            _ => {}
        }
        if let Err(refusal) = self.judge_write(path, if folder { Kind::Folder } else { Kind::File })
            && !self.git_may_remove(caller, path, &refusal, &found)
        {
            return Err(self.refuse_access(caller, Access::Write, path, &refusal));
        }
        let (parent, name) = entry(path)?;
        let flags = if folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        self.journalled(Step::Remove(path), || fs::unlinkat(parent, name, flags))
    }
}
