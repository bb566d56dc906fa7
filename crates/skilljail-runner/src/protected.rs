//! The supervisor's side of protected files: it keeps proposals, and says what became of a write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skilljail_core::denial::Denial;
use skilljail_core::machine::Machine;
use skilljail_core::packages::INERT_SUFFIX;
use skilljail_core::skill::Skill;
use skilljail_core::text::{listed, word};
use skilljail_jail::Notice;
use skilljail_store::Store;
use skilljail_store::proposal::Proposal;

/// For one command. Each may be 2 MiB.
const MAX_PROPOSALS: usize = 100;
/// Past this many, the advice names their folder.
const MAX_NAMED: usize = 8;
const MAX_REMEMBERED: usize = 10_000;

/// What has happened since a command last ended.
#[derive(Default)]
pub struct ProtectedWrites {
    proposed: BTreeSet<PathBuf>,
    /// Those whose proposal has taken the place of another.
    replaced: BTreeSet<PathBuf>,
    refused_late: BTreeSet<PathBuf>,
    inert: BTreeSet<PathBuf>,
    /// What each sweep has had to say.
    swept: Vec<String>,
}

impl ProtectedWrites {
    pub fn record(
        &mut self,
        store: Store,
        project: &Path,
        skill: &Skill,
        session: Option<&str>,
        notice: Notice,
    ) {
        match notice {
            Notice::Proposal { path, content, is_executable }
                if self.proposed.len() < MAX_PROPOSALS =>
            {
                let proposal = Proposal::new(path, project, skill, session, content, is_executable);
                if store.proposal_for(&proposal.path).is_some_and(|it| proposal.discards(&it)) {
                    self.replaced.insert(proposal.path.clone());
                }
                self.proposed.extend(store.propose(&proposal).is_ok().then_some(proposal.path));
            }
            Notice::RefusedLate(path) if self.refused_late.len() < MAX_REMEMBERED => {
                _ = self.refused_late.insert(path)
            }
            Notice::Inert(path) => self.note_inert(path),
            _ => {}
        }
    }

    pub fn note_inert(&mut self, path: PathBuf) {
        self.inert.extend((self.inert.len() < MAX_REMEMBERED).then_some(path));
    }

    pub fn note_swept(&mut self, note: String) {
        self.swept.extend((self.swept.len() < MAX_NAMED).then_some(note));
    }

    pub fn has_proposals(&self) -> bool {
        !self.proposed.is_empty()
    }

    /// Whether a program was let believe in a write that was then refused.
    pub fn has_late_refusal(&self) -> bool {
        !self.refused_late.is_empty() || !self.swept.is_empty()
    }

    /// One yes to a diff is a narrower way out than a lasting grant, so only that is advised.
    pub fn prefer_proposal(&self, machine: &Machine, denial: &mut Denial) {
        if self.proposed.iter().any(|path| denial.action == format!("write {}", machine.show(path)))
        {
            denial.grant = None;
        }
    }

    /// `may_request` unless strict mode has turned the agent's requests off.
    pub fn take_notes(&mut self, machine: &Machine, may_request: bool) -> Vec<String> {
        let Self { proposed, replaced, refused_late, inert, swept } = std::mem::take(self);
        let shown =
            |paths: &BTreeSet<PathBuf>| listed(paths.iter().map(|path| machine.show(path)), 3);
        let mut notes = swept;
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
        if may_request && let Some(first) = proposed.first() {
            let holds_all = |folder: &&Path| proposed.iter().all(|path| path.starts_with(folder));
            let folder = first.ancestors().find(holds_all).filter(|_| proposed.len() > MAX_NAMED);
            let paths =
                folder.map_or_else(|| proposed.iter().map(|it| &**it).collect(), |it| vec![it]);
            let words: Vec<_> = paths.iter().map(|path| word(path.display())).collect();
            notes.push(format!(
                "skilljail: the refused change is kept. To have it shown as a diff, and written on a yes, run: skilljail request apply {}",
                words.join(" ")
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
