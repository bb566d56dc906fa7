//! For a jail with no mounts: the broker shows it the same files that the mounts would have.
//!
//! What is out of view looks missing, so that programs pass over optional settings, and `/tmp` is
//! the jail's own. Opens and changes are held to this. A look can get round it, and learn that a
//! file exists.

use std::collections::HashSet;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Access};
use rustix::io::Errno;
use skilljail_core::path::{CanonicalPath, name_matches};
use skilljail_core::policy::system::{PRIVATE_STORE, TMP};
use skilljail_core::policy::{self, Places};

use super::locate::locate;
use super::request::{Asked, At};
use super::{Broker, Caller, Outcome, Reply};
use crate::message::Attempt;
use crate::plan::{DEVICES, Plan, Source};
use crate::sys;

const ALSO_IN_VIEW: [&str; 7] =
    ["/proc", "/dev/pts", "/dev/ptmx", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

/// The host's programs look for these in `/tmp`, and trust what they find if it is the user's.
#[rustfmt::skip]
const NO_SIGNPOST: [&str; 14] = [
    ".*", "claude*", "tmux-*", "ssh-*", "systemd-*", "vscode*", "node_modules", "__pycache__",
    "*.py", "*.so", "*js", "*.json", "*.md", "*.toml",
];
const MAX_SIGNPOSTS: usize = 4096;

pub struct View {
    places: Places,
    /// Entries of `/tmp` that are the host's.
    in_tmp: Vec<CanonicalPath>,
    shown: Vec<CanonicalPath>,
    /// The links and folders that lead to what is shown.
    ways: HashSet<PathBuf>,
}

impl View {
    pub fn of(plan: &Plan) -> Option<Self> {
        let places = plan.places.clone()?;
        let on_host = plan.mounts.iter().filter(|mount| mount.source == Source::Host);
        let mut shown: Vec<_> = on_host.map(|mount| mount.at.clone()).collect();
        shown.extend(places.pairs().map(|(_, real)| real.clone()));
        shown.extend(DEVICES.iter().chain(&ALSO_IN_VIEW).map(CanonicalPath::assume));
        let ends = shown.iter().chain(&plan.folders).map(|place| &**place);
        let ends = ends.chain(plan.links.iter().map(|link| &*link.at));
        let ways = ends.flat_map(Path::ancestors).map(Into::into).collect();
        Some(Self { places, in_tmp: plan.files.host_in_tmp().into(), shown, ways })
    }

    /// The real path of one that is in the jail's own folders.
    pub fn behind(&self, path: &Path) -> Option<CanonicalPath> {
        let is_hosts = || self.in_tmp.iter().any(|entry| path.starts_with(entry));
        self.places.behind(path).filter(|_| !is_hosts())
    }

    pub fn hides(&self, path: &CanonicalPath) -> bool {
        !path.is_within_any(&self.shown) && !self.ways.contains(&**path)
    }
}

/// Links in the host's `/tmp`, for `chdir` and `execve`, which no broker can make for another process.
#[derive(Default)]
pub struct Signposts(Vec<(PathBuf, CanonicalPath)>);

impl Signposts {
    pub fn take_down(&mut self) {
        for (at, target) in self.0.drain(..) {
            if at.read_link().is_ok_and(|found| found == *target) {
                let _ = std::fs::remove_file(at);
            }
        }
    }
}

impl Broker {
    /// After a call that named `/tmp/NAME`, where that is a folder or a program.
    pub(super) fn put_up_signpost(&mut self, caller: &Caller) {
        let Some((view, path)) = caller.view().zip(caller.redirected.take()) else { return };
        let Some(name) = path.strip_prefix(TMP).ok().and_then(|rest| rest.iter().next()) else {
            return;
        };
        let (at, target) = (Path::new(TMP).join(name), view.places.tmp.join(name));
        let is_wanted = target.symlink_metadata().is_ok_and(|found| {
            (found.is_dir() || skilljail_core::programs::is_program(&target))
                && !NO_SIGNPOST
                    .iter()
                    .any(|barred| name_matches(barred, &name.to_string_lossy().to_lowercase()))
        });
        let standing = at.read_link();
        if !is_wanted || standing.as_ref().is_ok_and(|found| *found == target) {
            return;
        }
        // One that another jail put up gives way. That jail puts it back when it next needs it.
        if standing.is_ok_and(|found| found.iter().any(|part| part == PRIVATE_STORE)) {
            let _ = std::fs::remove_file(&at);
        }
        let signposts = &mut self.signposts.0;
        signposts.retain(|(at, target)| {
            let is_stale = target.symlink_metadata().is_err();
            let is_ours = || at.read_link().is_ok_and(|found| found == **target);
            !is_stale || (is_ours() && std::fs::remove_file(at).is_err())
        });
        if signposts.len() < MAX_SIGNPOSTS && std::os::unix::fs::symlink(&target, &at).is_ok() {
            signposts.push((at, CanonicalPath::assume(target)));
        }
    }

    /// Answers `stat` and its kin wherever the kernel's answer would differ from the view's.
    pub(super) fn look_through_view(&mut self, caller: &Caller, at: &At, asked: Asked) -> Outcome {
        let follow = match asked {
            Asked::Stat { follow, .. }
            | Asked::Statx { follow, .. }
            | Asked::Access { follow, .. } => follow,
            Asked::Target { .. } => false,
            Asked::Enter => true,
        };
        let (Some(view), Ok(located)) = (caller.view(), locate(caller, at, follow)) else {
            return Ok(Reply::PassOn);
        };
        if located.descriptor.is_none() && view.hides(&located.path) {
            if let Err(refusal) = self.plan.files.decide(policy::Access::Read, &located.path) {
                self.refuse(Some(caller), Attempt::Look(located.path.to_path_buf()), &refusal);
            }
            return Err(Errno::NOENT);
        }
        let redirected = caller.redirected.take();
        let is_hosts = redirected.is_none();
        caller.redirected.set(redirected);
        if is_hosts {
            // pip, for one, asks this before it decides where to install.
            let asks_to_write =
                matches!(asked, Asked::Access { mode, .. } if mode & libc::W_OK as u32 != 0);
            let mount = self.plan.mounts.iter().rfind(|mount| located.path.is_within(&mount.at));
            let is_read_only = mount.is_some_and(|mount| !mount.writable)
                && !self.plan.files.is_private(&located.path);
            if asks_to_write && is_read_only && located.found.is_ok() {
                return Err(Errno::ROFS);
            }
            return Ok(Reply::PassOn);
        }
        let found = located.found?;
        let done = |()| Reply::Done;
        match asked {
            Asked::Enter => Ok(Reply::PassOn),
            Asked::Stat { into, .. } => {
                caller.write(into, &sys::stat_bytes(found.handle.as_fd())?).map(done)
            }
            Asked::Statx { wanted, into, .. } => {
                caller.write(into, &sys::statx_bytes(found.handle.as_fd(), wanted)?).map(done)
            }
            Asked::Access { mode, .. } => {
                fs::access(found.alias(), Access::from_bits_truncate(mode)).map(done)
            }
            Asked::Target { into, room: room @ 1.. } if found.file_type().is_symlink() => {
                let mut target = fs::readlinkat(&found.handle, "", Vec::new())?.into_bytes();
                target.truncate(room as usize);
                caller.write(into, &target).map(|()| Reply::Count(target.len()))
            }
            Asked::Target { .. } => Err(Errno::INVAL),
        }
    }
}
