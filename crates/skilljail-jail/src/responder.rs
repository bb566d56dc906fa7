//! Answers the broker's queries in the supervisor.
//!
//! The answers take the host's settings, SkillJail's state or a parser for git's files, none of
//! which the broker has. No answer gives the broker a file's content, other than of a given stream.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::OFlags;
use skilljail_broker::protocol::{Query, Verdict};
use skilljail_core::git::history::{Entry, History};
use skilljail_core::host_env::HostEnv;
use skilljail_core::net::NetPolicy;
use skilljail_core::path::CanonicalPath;
use skilljail_core::pins::Pins;
use skilljail_core::policy::{Access, FsPolicy};
use skilljail_core::text::{listed, printable, shell_word};
use skilljail_sys::Channel;

use crate::plan::Plan;
use crate::streams::GivenStreams;

pub struct Responder {
    files: FsPolicy,
    net: NetPolicy,
    history: History,
    pins: Option<PathBuf>,
    streams: Arc<GivenStreams>,
}

impl Responder {
    pub fn new(plan: &Plan, host: &HostEnv, pins: Option<PathBuf>) -> Self {
        let (files, net, history) = (plan.files.clone(), plan.net.clone(), History::of(host));
        Self { files, net, history, pins, streams: Arc::default() }
    }

    pub fn streams(&self) -> Arc<GivenStreams> {
        Arc::clone(&self.streams)
    }

    pub fn end_command(&mut self) {
        self.history.end_writing();
        self.files.forget_references();
    }

    pub fn answer(
        &mut self,
        query: Query,
        attached: Option<OwnedFd>,
        broker: &Channel,
    ) -> io::Result<()> {
        let Self { files, net, history, .. } = self;
        let send_file =
            |file: Option<OwnedFd>| broker.send(&(), file.as_ref().map(AsFd::as_fd).as_slice());
        let acknowledge = || send_file(None);
        match query {
            Query::References => {
                files.forget_references();
                broker.send(&*files.references(), &[])
            }
            Query::BeginGitWrite(git_dir) => {
                broker.send(&verdict(history.begin_writing(files, &git_dir)), &[])
            }
            Query::IsTracked(path) => {
                let path = CanonicalPath::assume(path);
                broker.send(&history.was_committed(files, &path, Entry::Anything), &[])
            }
            Query::WasCommitted { path, content, in_head } => {
                let (path, entry) = (CanonicalPath::assume(path), Entry::File(&content));
                // The first test spares an untracked file the search. Content is compared with
                // `HEAD` last, or a jail could commit a guess at a secret and time the answer.
                let is_committed = (!in_head || history.is_in_head(files, &path, Entry::Anything))
                    && history.was_committed(files, &path, entry)
                    && (!in_head || history.is_in_head(files, &path, entry));
                broker.send(&is_committed, &[])
            }
            Query::IsInHead(path) => {
                broker.send(&history.is_in_head(files, &path, Entry::Anything), &[])
            }
            Query::MayRestore { path, content, is_symlink } => {
                let entry = if is_symlink { Entry::Link(&content) } else { Entry::File(&content) };
                broker.send(&self.may_restore(&CanonicalPath::assume(path), entry), &[])
            }
            Query::MayRemove(path) => {
                broker.send(&self.may_remove(&CanonicalPath::assume(path)), &[])
            }
            Query::MissedUpdate(path) => {
                history.note_missed_update(files, &CanonicalPath::assume(path));
                acknowledge()
            }
            Query::MayMoveRef { path, commit } => {
                broker.send(&self.may_move_ref(&CanonicalPath::assume(path), &commit), &[])
            }
            Query::CheckGitFile { check, path, old, new } => {
                broker.send(&verdict(check.validate_at(Some(&path), files, net, &old, &new)), &[])
            }
            Query::RemovingPointer(pointer) => {
                history.before_removing_pointer(&pointer);
                acknowledge()
            }
            Query::Pins => {
                // `Pins::open` creates the file. The broker gets it read-only.
                let created = self.pins.as_deref().filter(|pins| Pins::open(pins).is_ok());
                send_file(created.and_then(|pins| Some(File::open(pins).ok()?.into())))
            }
            Query::ReopenStream { flags } => {
                let flags = OFlags::from_bits_retain(flags);
                send_file(attached.and_then(|file| self.streams.reopen(file.as_fd(), flags)))
            }
        }
    }

    fn may_restore(&mut self, path: &CanonicalPath, entry: Entry) -> Verdict {
        let Self { files, history, .. } = self;
        verdict(history.verify_committed(files, path, entry))?;
        // The restored version may import a file that today's does not. A jail could have written
        // that file, so it must match trusted history too.
        let mut untrusted = files.newly_referenced_by(path, entry);
        untrusted.retain(|file| !history.matches_committed(files, file) || has_other_writer(file));
        if untrusted.is_empty() {
            history.forget_missed_update(files, path);
            return Ok(());
        }
        let show =
            |file: &CanonicalPath| printable(file.below(files.project()).unwrap_or(file).display());
        let names = listed(untrusted.iter().map(show), 3);
        Err(format!("that version refers to {names}, which a jail may have written"))
    }

    fn may_move_ref(&self, path: &CanonicalPath, commit: &str) -> Verdict {
        let undone = self.history.updates_undone_by(&self.files, path, commit);
        if undone.is_empty() {
            return Ok(());
        }
        let words: Vec<_> = undone.iter().map(|file| shell_word(file.display())).collect();
        Err(format!(
            "the commit would undo an update that git could not make to a protected file; leave that out, or \
             run `skilljail request apply {}` and stage it",
            words.join(" ")
        ))
    }

    fn may_remove(&mut self, path: &CanonicalPath) -> bool {
        let Self { files, history, .. } = self;
        if files.decide(Access::Read, path).is_err() && path.is_file() && !path.is_symlink() {
            // A secret is removed only if history can bring that very content back.
            return history.matches_committed(files, path);
        }
        let is_tracked = history.was_committed(files, path, Entry::Anything);
        if is_tracked {
            history.note_version(files, path);
            history.forget_missed_update(files, path);
        }
        is_tracked
    }
}

fn verdict(result: Result<(), impl ToString>) -> Verdict {
    result.map_err(|error| error.to_string())
}

/// Whether the jail could still change a file once it is protected: through a hard link, or through
/// a descriptor that it has open.
fn has_other_writer(path: &CanonicalPath) -> bool {
    let Ok(file) = path.symlink_metadata() else { return false };
    if file.is_dir() {
        let entries = skilljail_core::input::list_dir(path);
        return entries.into_iter().any(|entry| has_other_writer(&CanonicalPath::assume(entry)));
    }
    #[cfg(target_os = "linux")]
    let is_open = |file: File| skilljail_sys::has_writer(&file) == Some(true);
    #[cfg(not(target_os = "linux"))]
    let is_open = |_: File| false;
    file.is_file() && (file.nlink() > 1 || File::open(path).is_ok_and(is_open))
}
