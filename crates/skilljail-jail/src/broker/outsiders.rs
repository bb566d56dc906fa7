//! Processes and terminals that are not the jail's, where no namespace keeps them out of reach.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, FileType};
use rustix::io::Errno;
use skilljail_core::input::entries;

use super::locate::Found;
use super::{Broker, Outcome, Reply};
use crate::linux::parent_and_group;

/// The other ends of the pseudo-terminals that the jail has made.
#[derive(Default)]
pub struct Terminals(Vec<Found>);

impl Broker {
    /// Init is left out. It is a copy of the supervisor, and the jail would end with it.
    fn is_inmate(&self, id: i32) -> bool {
        let init = self.init.as_raw_pid();
        let parent = |id: &i32| parent_and_group(*id).map(|(parent, _)| parent);
        let descends = || std::iter::successors(parent(&id), parent).any(|above| above == init);
        // The line breaks for a moment when a process on it ends.
        descends() || descends()
    }

    /// The target is a number in a register, which no other thread can change after this check.
    pub(super) fn aim(&self, target: i32) -> Outcome {
        let is_allowed = match target.checked_neg() {
            // Every process that the user has.
            None | Some(1) => return Err(Errno::PERM),
            // A group lies within one session, and the jail shares no session with the host.
            Some(group @ 2..) => {
                let all = std::iter::once_with(|| entries("/proc")).flatten();
                let all = all.filter_map(|entry| entry.file_name()?.to_str()?.parse().ok());
                let is_member =
                    |id: &i32| parent_and_group(*id).is_some_and(|(_, its)| its == group);
                std::iter::once(group)
                    .chain(all)
                    .find(is_member)
                    .is_some_and(|id| self.is_inmate(id))
            }
            Some(_) => self.is_inmate(target),
        };
        if is_allowed { Ok(Reply::PassOn) } else { Err(Errno::SRCH) }
    }

    /// The broker could open what its caller must not: its own memory, and the user's terminals.
    pub(super) fn keep_from_outsiders(&mut self, path: &Path, found: &Found) -> Outcome<()> {
        if self.plan.walls.is_native() {
            return Ok(());
        }
        let process = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next());
        let is_foreign = match (process.and_then(|id| id.to_str()?.parse().ok()), found.file_type())
        {
            (Some(id), _) => !self.is_inmate(id),
            (_, FileType::BlockDevice) => true,
            (_, FileType::CharacterDevice) if self.plan.walls.has_namespaces() => false,
            (_, FileType::CharacterDevice) if path.starts_with("/dev/pts") => {
                // A terminal's number is given to the next as soon as it is closed.
                let own = &mut self.terminals.0;
                own.retain(|own| fs::fstat(&own.handle).is_ok_and(|stat| stat.st_nlink != 0));
                !own.iter().any(|own| own.inode() == found.inode()) && !path.ends_with("ptmx")
            }
            (_, FileType::CharacterDevice) => !path.starts_with("/dev"),
            _ => false,
        };
        if is_foreign { Err(Errno::NOENT) } else { Ok(()) }
    }

    /// For any device that the jail has opened.
    pub(super) fn note_terminal(&mut self, device: &OwnedFd) {
        if !self.plan.walls.has_namespaces()
            && let Ok(name) = rustix::pty::ptsname(device, Vec::new())
        {
            self.terminals.0.extend(Found::at(Path::new(&*name.to_string_lossy())));
        }
    }
}
