//! Keeps proposals in `proposals/`, one for each path, and applies those that the user accepts.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::input::list_dir;
use skilljail_core::skill::sha256;
use skilljail_core::text::printable;

use super::Proposal;
use crate::session::Session;
use crate::{Result, Store, StoreError, stored};

/// Beyond this number, the oldest proposal is removed.
const MAX_PROPOSALS: usize = 200;
const RETENTION_DAYS: u64 = 7;

/// A copy of the proposals that one dialog shows. A jail that is still running could otherwise
/// replace one between the question and the answer (TOCTOU).
#[derive(Serialize, Deserialize)]
struct Shown {
    proposals: Vec<Proposal>,
}

fn load(file: PathBuf) -> Option<Proposal> {
    stored::load(&file, "remove it").ok().flatten()
}

impl Store<'_> {
    fn proposal_file(&self, path: &Path) -> PathBuf {
        self.path("proposals")
            .join(format!("{}.json", &sha256(path.as_os_str().as_encoded_bytes())[..24]))
    }

    /// Replaces any earlier proposal for the same path.
    pub fn propose(&self, proposal: &Proposal) -> Result<()> {
        let mut kept = list_dir(self.path("proposals"));
        if kept.len() >= MAX_PROPOSALS {
            kept.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
            stored::remove(&kept[0])?;
        }
        stored::save(&self.proposal_file(&proposal.path), proposal)
    }

    pub fn proposal_for(&self, file: &Path) -> Option<Proposal> {
        load(self.proposal_file(file))
    }

    /// The proposals for the file at `path`, or for the files below it.
    pub fn proposals_at(&self, path: &Path) -> Vec<Proposal> {
        if let Some(own) = self.proposal_for(path) {
            return vec![own];
        }
        let all = list_dir(self.path("proposals")).into_iter().filter_map(load);
        let mut below: Vec<_> = all.filter(|proposal| proposal.path.starts_with(path)).collect();
        below.sort_by(|a, b| a.path.cmp(&b.path));
        below
    }

    /// Writes what the user has accepted. Nothing is written if any file has changed since.
    pub fn apply_proposals(&self, proposals: &[Proposal]) -> Result<()> {
        if let Some(stale) = proposals.iter().find(|proposal| !proposal.is_current()) {
            return Err(StoreError::file(
                &stale.path,
                "it has changed since the diff was made",
                "run the command again",
            ));
        }
        for proposal in proposals {
            proposal.write().map_err(StoreError::io(&proposal.path))?;
            stored::remove(&self.proposal_file(&proposal.path))?;
        }
        Ok(())
    }

    pub(crate) fn forget_old_proposals(&self) {
        let now = self.retention_clock();
        let old = list_dir(self.path("proposals"))
            .into_iter()
            .filter(|it| stored::is_older_than_days(it, RETENTION_DAYS, now));
        old.for_each(|file| drop(stored::remove(&file)));
    }
}

impl Session<'_> {
    fn shown_file(&self, token: &str) -> PathBuf {
        self.dir.join(format!("{}.apply", &sha256(token.as_bytes())[..24]))
    }

    /// Copies the proposals that a dialog is about to show. `token` is that of the request's ticket,
    /// which is redeemed only after a yes.
    pub fn set_aside(&self, token: &str, proposals: Vec<Proposal>) -> Result<()> {
        stored::save(&self.shown_file(token), &Shown { proposals })
    }

    /// Applies what was set aside for `token`, if anything was, and journals it for undo.
    pub fn apply_set_aside(&self, token: &str, project: &Path) -> Result<()> {
        let file = self.shown_file(token);
        let Some(Shown { proposals }) = stored::load(&file, "run the request again")? else {
            return Ok(());
        };
        stored::remove(&file)?;
        let call = |proposal: &Proposal| format!("{token} {}", printable(proposal.path.display()));
        for proposal in &proposals {
            self.before_write(&call(proposal), &proposal.skill, project, &proposal.path)?;
        }
        let applied = self.store.apply_proposals(&proposals);
        for proposal in
            proposals.iter().filter(|proposal| !proposal.is_current() || applied.is_ok())
        {
            self.accept_write(proposal.path.clone())?;
            self.after_write(&call(proposal))?;
        }
        applied
    }
}
