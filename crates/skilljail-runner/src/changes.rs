//! Feeds a jail's changes to host files into undo and the audit log.
//!
//! With a broker, each change is announced before it is made, and [`BrokerChanges`] records it.
//! Without one, the writable directories are compared before and after each command.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use skilljail_core::host_env::HostEnv;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;
use skilljail_jail::plan::Plan;
use skilljail_jail::{BackendConfig, Change, ChangeObserver, Source};
use skilljail_store::Store;
use skilljail_store::audit::{Audit, Event};
use skilljail_store::undo::{journal_owner, not_saved_note};
pub use skilljail_undo::TreeSnapshot as Snapshot;
use skilljail_undo::journal::FileOp;
use skilljail_undo::{CurrentJournal, HasWriter, JournalOwner, NotSaved, Recorder, RootDirs};

use crate::change_marks::ChangeMarks;

/// Tells undo whether a file is open for writing.
#[cfg(target_os = "linux")]
pub const HAS_WRITER: HasWriter = skilljail_jail::has_writer;
/// Only Linux has file leases, which tell whether a file is open for writing.
#[cfg(not(target_os = "linux"))]
pub const HAS_WRITER: HasWriter = |_| None;

/// The changes of one jail. Its clones share their state.
#[derive(Clone)]
pub struct Changes(Arc<Shared>);

struct Shared {
    host: HostEnv,
    /// Whose journal is written. It changes with each command of a jail that several skills share.
    owner: Mutex<JournalOwner>,
    audit: Audit,
    /// The host paths that are mounted writable. Undo reaches nothing outside them.
    writable: Vec<PathBuf>,
    marks: ChangeMarks,
    /// The jail cannot remove or rename a writable path itself, since that is a mount point.
    has_mount_namespace: bool,
    /// False with a broker, and after a snapshot has failed, so that no later command waits for one.
    takes_snapshots: AtomicBool,
    snapshot_journal: Mutex<CurrentJournal>,
    /// Warnings that the user has not been shown yet.
    notes: Mutex<Vec<String>>,
    /// Paths whose writes the caller puts in the audit log itself.
    logged_elsewhere: Mutex<HashSet<PathBuf>>,
}

impl Changes {
    /// With no session, all that the jail does is one activation.
    pub fn new(
        host: &HostEnv,
        skill: &Skill,
        backend: &BackendConfig,
        plan: &Plan,
        audit: Audit,
        session: Option<&str>,
    ) -> Self {
        let writable = plan.mounts.iter().filter(|it| it.writable && it.source == Source::Host);
        let writable: Vec<_> = writable.map(|mount| mount.at.to_path_buf()).collect();
        let owner = journal_owner(skill, plan.files.project(), session);
        Self(Arc::new(Shared {
            host: host.clone(),
            audit,
            has_mount_namespace: plan.private_dirs.is_none(),
            takes_snapshots: AtomicBool::new(!backend.broker && !writable.is_empty()),
            snapshot_journal: Mutex::new(CurrentJournal::new(owner.clone())),
            owner: Mutex::new(owner),
            marks: ChangeMarks::new(&writable),
            writable,
            notes: Mutex::default(),
            logged_elsewhere: Mutex::default(),
        }))
    }

    pub fn host(&self) -> &HostEnv {
        &self.0.host
    }

    fn owner(&self) -> JournalOwner {
        lock_ignoring_poison(&self.0.owner).clone()
    }

    /// The changes from now on go into the journal of `skill`.
    pub fn switch_skill(&self, skill: &Skill) {
        let last = self.owner();
        if last.skill_id != skill.id {
            let next = journal_owner(skill, &last.project, last.session.as_deref());
            *lock_ignoring_poison(&self.0.snapshot_journal) = CurrentJournal::new(next.clone());
            *lock_ignoring_poison(&self.0.owner) = next;
        }
    }

    fn store(&self) -> Store<'_> {
        Store { machine: &self.0.host }
    }

    fn open_roots(&self) -> io::Result<RootDirs> {
        let Shared { host, writable, has_mount_namespace, .. } = &*self.0;
        let roots = match has_mount_namespace {
            true => RootDirs::open(writable),
            false => RootDirs::open_replaceable(writable),
        };
        // A writable directory such as `~` can contain the state directory, which the jail cannot see.
        Ok(roots?.excluding(&host.state))
    }

    /// Marks every writable directory as changed. Call it before a jail with no broker runs anything.
    pub fn expect_unseen_changes(&self) -> skilljail_store::Result<()> {
        self.0.marks.before_any(self.store())
    }

    /// The observer for the jail's broker. `alive` is dropped once it has recorded the jail's end.
    pub fn observer(&self, alive: mpsc::Sender<()>) -> BrokerChanges {
        BrokerChanges {
            changes: self.clone(),
            recorder: None,
            skill_id: String::new(),
            _alive: alive,
        }
    }

    /// Takes a snapshot, if the jail has no broker. Give it to [`Self::after_command`].
    pub fn before_command(&self) -> Option<Snapshot> {
        if !self.0.takes_snapshots.load(Ordering::Relaxed) {
            return None;
        }
        let roots = self.open_roots().map_err(Into::into);
        roots.and_then(|roots| Snapshot::take(&self.store(), roots)).unwrap_or_else(|error| {
            self.0.takes_snapshots.store(false, Ordering::Relaxed);
            self.note_no_snapshot(error);
            None
        })
    }

    pub fn after_command(&self, snapshot: Option<Snapshot>) {
        let Some(snapshot) = snapshot else { return };
        match snapshot.finish(&self.store(), &mut lock_ignoring_poison(&self.0.snapshot_journal)) {
            Ok((written, not_saved)) => {
                self.log_writes(written);
                self.note_not_saved(&not_saved);
            }
            Err(error) => self.note_no_snapshot(error),
        }
    }

    /// Keeps `path` out of the audit log's write entries, for a caller that logs its writes itself.
    pub fn leave_out(&self, path: &Path) {
        lock_ignoring_poison(&self.0.logged_elsewhere).insert(path.into());
    }

    fn log_writes(&self, mut paths: Vec<PathBuf>) {
        paths.retain(|path| !lock_ignoring_poison(&self.0.logged_elsewhere).contains(path));
        if paths.is_empty() {
            return;
        }
        let paths = paths.iter().map(|path| path.to_string_lossy().into()).collect();
        if let Err(error) = self.0.audit.record(&self.owner().skill, Event::Write { paths }) {
            self.add_note(format!("skilljail: writes were not logged: {error}"));
        }
    }

    fn note_no_snapshot(&self, error: skilljail_undo::SnapshotError) {
        let cause = printable(error);
        self.add_note(format!(
            "skilljail: there is no undo in this jail, and its writes are not logged: {cause}"
        ));
    }

    fn note_not_saved(&self, not_saved: &NotSaved) {
        if let Some(note) = not_saved_note(not_saved) {
            self.add_note(note);
        }
    }

    fn add_note(&self, note: String) {
        let mut notes = lock_ignoring_poison(&self.0.notes);
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// The warnings that the user has not been shown yet.
    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut lock_ignoring_poison(&self.0.notes))
    }
}

/// Records the changes that a broker announces.
pub struct BrokerChanges {
    changes: Changes,
    /// Made at the first change. The jail has been forked by then, so it cannot inherit the
    /// recorder's descriptors, and a jail that changes nothing costs nothing.
    recorder: Option<Recorder>,
    /// The skill whose journal the recorder writes.
    skill_id: String,
    _alive: mpsc::Sender<()>,
}

impl BrokerChanges {
    /// Calls `step` on the recorder, if there is one, and logs the writes that are then due.
    fn drive<T>(&mut self, step: impl FnOnce(&mut Recorder, &Store) -> T) -> Option<T> {
        let recorder = self.recorder.as_mut()?;
        let result = step(recorder, &self.changes.store());
        self.changes.log_writes(recorder.take_written());
        Some(result)
    }

    /// Starts a recorder, unless there is one for the skill whose command is running.
    fn follow_skill(&mut self) {
        if lock_ignoring_poison(&self.changes.0.owner).skill_id == self.skill_id {
            return;
        }
        self.end_jail();
        let roots = self.changes.open_roots().unwrap_or_else(|error| {
            self.changes.add_note(format!("skilljail: there is no undo in this jail: {error}"));
            RootDirs::default()
        });
        let owner = self.changes.owner();
        self.skill_id.clone_from(&owner.skill_id);
        self.recorder = Some(Recorder::new(CurrentJournal::new(owner), roots, HAS_WRITER));
    }
}

fn file_op(change: &Change) -> FileOp<'_> {
    match change {
        Change::Touch(path) => FileOp::Touch(path),
        Change::Write(path) => FileOp::Write(path),
        Change::Remove(path) => FileOp::Remove(path),
        Change::Link { from, to } => FileOp::Link { from, to },
        Change::Move { from, to, exchange } => FileOp::Move { from, to, exchange: *exchange },
    }
}

impl ChangeObserver for BrokerChanges {
    fn is_ready_for(&mut self, change: &Change) -> bool {
        self.follow_skill();
        self.drive(|recorder, store| recorder.is_ready_for(store, file_op(change))).unwrap_or(true)
    }

    fn around(&mut self, change: &Change, make: &mut dyn FnMut() -> bool) {
        if let Err(error) = self.changes.0.marks.before(self.changes.store(), change) {
            self.changes.add_note(format!("skilljail: your hooks may not be jailed here: {error}"));
        }
        self.follow_skill();
        self.drive(|recorder, store| recorder.around(store, file_op(change), make));
    }

    fn tick(&mut self) -> bool {
        self.drive(|recorder, _| recorder.tick()).unwrap_or(false)
    }

    fn end_command(&mut self) {
        let not_saved = self.drive(|recorder, store| recorder.end_command(store));
        self.changes.note_not_saved(&not_saved.unwrap_or_default());
    }

    fn end_jail(&mut self) {
        let not_saved = self.drive(|recorder, store| recorder.end_jail(store));
        self.changes.note_not_saved(&not_saved.unwrap_or_default());
    }
}
