//! What becomes of a jail's writes to protected files: the broker's refusals are stored as
//! proposals, or with no broker the files are swept away. Either way the user is told.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use skilljail_core::denial::Denial;
use skilljail_core::host_env::HostEnv;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::packages::INERT_SUFFIX;
use skilljail_core::text::{listed, shell_line, shell_word};
use skilljail_store::Store;
use skilljail_store::proposal::Proposal;

use crate::auditor::{Auditor, MAX_SHOWN};
use crate::sweep::{SweepReport, Sweeper};

/// The most proposals that one command can store. Each may be 2 MiB.
const MAX_PROPOSALS: usize = 100;
/// The most paths or alerts that the notes spell out.
const MAX_NAMED: usize = 8;
const MAX_REMEMBERED_PATHS: usize = 10_000;

pub struct ProtectedFiles {
    host: HostEnv,
    project: PathBuf,
    session_id: Option<String>,
    /// Only a jail with no broker has one.
    sweeper: Option<Mutex<Sweeper>>,
    auditor: Arc<Auditor>,
    unreported: Mutex<Unreported>,
    has_told_of_stand_ins: AtomicBool,
}

/// What has happened since the notes were last taken.
#[derive(Default)]
struct Unreported {
    proposed: BTreeSet<PathBuf>,
    /// The paths whose proposal has replaced an earlier one.
    replaced: BTreeSet<PathBuf>,
    /// Staged writes that were refused after the writer's syscalls had succeeded.
    refused_late: BTreeSet<PathBuf>,
    /// Packages' files that were stored under a name that no agent loads.
    inert: BTreeSet<PathBuf>,
    sweep_alerts: Vec<String>,
    stand_ins: BTreeSet<PathBuf>,
}

impl ProtectedFiles {
    pub fn new(
        host: &HostEnv,
        project: &Path,
        session_id: Option<&str>,
        sweeper: Option<Sweeper>,
        auditor: Arc<Auditor>,
    ) -> Self {
        Self {
            host: host.clone(),
            project: project.into(),
            session_id: session_id.map(String::from),
            sweeper: sweeper.map(Mutex::new),
            auditor,
            unreported: Mutex::default(),
            has_told_of_stand_ins: AtomicBool::new(false),
        }
    }

    fn store(&self) -> Store<'_> {
        Store { machine: &self.host }
    }

    fn unreported(&self) -> MutexGuard<'_, Unreported> {
        lock_ignoring_poison(&self.unreported)
    }

    fn sweeper(&self) -> Option<MutexGuard<'_, Sweeper>> {
        self.sweeper.as_ref().map(lock_ignoring_poison)
    }

    /// Stores a refused change, which the user can then apply. `content` is `None` for a removal.
    pub fn propose(&self, path: PathBuf, content: Option<String>, is_executable: bool) {
        let (store, mut unreported) = (self.store(), self.unreported());
        if unreported.proposed.len() >= MAX_PROPOSALS {
            return;
        }
        let session_id = self.session_id.as_deref();
        let proposal = Proposal::new(
            path,
            &self.project,
            &self.auditor.skill(),
            session_id,
            content,
            is_executable,
        );
        if store.proposal_for(&proposal.path).is_some_and(|old| proposal.discards(&old)) {
            unreported.replaced.insert(proposal.path.clone());
        }
        match store.propose(&proposal) {
            Ok(()) => _ = unreported.proposed.insert(proposal.path),
            Err(error) => log::warn!("cannot store a proposal: {error}"),
        }
    }

    pub fn is_proposed(&self, path: &Path) -> bool {
        self.unreported().proposed.contains(path)
    }

    pub fn add_late_refusal(&self, path: PathBuf) {
        insert_capped(&mut self.unreported().refused_late, path);
    }

    pub fn add_stand_in(&self, path: PathBuf) {
        insert_capped(&mut self.unreported().stand_ins, path);
    }

    pub fn add_inert(&self, path: PathBuf) {
        insert_capped(&mut self.unreported().inert, path);
    }

    /// Whether a write seemed to a program to succeed, and was then refused or swept away.
    pub fn has_late_refusal(&self) -> bool {
        let unreported = self.unreported();
        !unreported.refused_late.is_empty() || !unreported.sweep_alerts.is_empty()
    }

    pub fn has_sweeper(&self) -> bool {
        self.sweeper.is_some()
    }

    /// Takes the sweeper's baseline, then calls `spawn`, which sends one command to the jail. The
    /// sweeper stays locked meanwhile, so that it and init count the same commands.
    pub fn around_spawn<T>(&self, spawn: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(mut sweeper) = self.sweeper() else { return spawn() };
        let report = sweeper.before_command();
        self.report(report.context("cannot put the repository's history on record")?);
        spawn().inspect(|_| sweeper.count_command())
    }

    /// Init has reported that the jail has no process left, after this many commands.
    pub fn set_empty_after(&self, commands: u64) {
        if let Some(mut sweeper) = self.sweeper() {
            sweeper.set_empty_after(commands);
        }
    }

    /// `is_empty` says whether the caller knows, without init's report, that the jail has no process.
    /// It is called with the sweeper locked, so that no command can start in between.
    pub fn sweep(&self, is_empty: impl FnOnce() -> bool) {
        let Some(mut sweeper) = self.sweeper() else { return };
        if is_empty() {
            sweeper.set_empty();
        }
        self.report(sweeper.sweep());
    }

    fn report(&self, report: SweepReport) {
        report.inert.iter().for_each(|path| self.add_inert(path.clone()));
        let Some(alert) = report.alert(&self.host, &self.auditor.skill().name) else { return };
        log::debug!("swept: {} moved, {} stuck", report.moved.len(), report.stuck.len());
        for path in report.moved.iter().take(MAX_SHOWN) {
            let action = format!("write {}", self.host.show(path));
            let denial = Denial::new(action, "it is protected, and was moved away", None);
            self.auditor.audit_denial(&denial);
        }
        if self.unreported().sweep_alerts.len() < MAX_NAMED {
            self.unreported().sweep_alerts.push(format!("skilljail: {alert}"));
        }
        if let Some(Ok(session)) = self.session_id.as_ref().map(|id| self.store().session(id)) {
            let _ = session.alert(format!("SkillJail: {alert}"));
        }
    }

    /// `may_request` is false where strict mode has turned the agent's requests off.
    pub fn take_notes(&self, may_request: bool) -> Vec<String> {
        let Unreported { proposed, replaced, refused_late, inert, sweep_alerts, stand_ins } =
            std::mem::take(&mut *self.unreported());
        let shown =
            |paths: &BTreeSet<PathBuf>| listed(paths.iter().map(|path| self.host.show(path)), 3);
        let mut notes = sweep_alerts;
        if !refused_late.is_empty() {
            notes.push(format!(
                "skilljail: the command failed, because it went on as if it had changed {}, which it has not.",
                shown(&refused_late)
            ));
        }
        if may_request && !replaced.is_empty() {
            notes.push(format!(
                "skilljail: only the last change to {} is kept, without the one before it. To keep both, make them in one write.",
                shown(&replaced)
            ));
        }
        if may_request && !proposed.is_empty() {
            notes.push(format!(
                "skilljail: the refused change is kept. To have it shown as a diff, and written on a yes, run: skilljail request apply {}",
                apply_arguments(&proposed)
            ));
        }
        if !stand_ins.is_empty() && !self.has_told_of_stand_ins.swap(true, Ordering::Relaxed) {
            notes.push(format!(
                "skilljail: {} {} here: numbers, switches and loopback addresses are real, and other values and passwords are placeholders. Do not copy it anywhere as if it were the real file. To have a value sent to one host, the user can type: /skilljail grant SKILL secret NAME@HOST",
                shown(&stand_ins),
                if stand_ins.len() == 1 { "is a stand-in" } else { "are stand-ins" }
            ));
        }
        if !inert.is_empty() {
            notes.push(format!(
                "skilljail: a package's files for agents are stored with the ending {INERT_SUFFIX}, so that none is loaded: {}.",
                shown(&inert)
            ));
        }
        notes
    }
}

fn insert_capped(paths: &mut BTreeSet<PathBuf>, path: PathBuf) {
    if paths.len() < MAX_REMEMBERED_PATHS {
        paths.insert(path);
    }
}

/// Each path as a shell word, or if there are many, the one directory that contains them all.
fn apply_arguments(paths: &BTreeSet<PathBuf>) -> String {
    let contains_all = |directory: &&Path| paths.iter().all(|path| path.starts_with(directory));
    match paths.first().and_then(|first| first.ancestors().find(contains_all)) {
        Some(directory) if paths.len() > MAX_NAMED => shell_word(directory.display()),
        _ => shell_line(paths.iter().map(|path| path.display())),
    }
}
