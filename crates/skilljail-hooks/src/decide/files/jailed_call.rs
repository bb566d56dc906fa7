//! One file tool call under a jailed or sealed skill, and the steps that its checks share.

use std::path::Path;

use anyhow::Result;
use skilljail_core::alert::{Actor, RefusedAccess};
use skilljail_core::denial::Denial;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Refusal;
use skilljail_core::skill::Skill;
use skilljail_store::effective::SealReason;
use skilljail_store::session_state::SessionState;

use super::jail_view::JailView;
use crate::decide::context::HookContext;
use crate::decision::Decision;
use crate::event::FileAccess;

pub struct JailedCall<'a> {
    pub context: &'a HookContext<'a>,
    pub state: &'a SessionState,
    pub skill: &'a Skill,
    /// Why the skill is sealed, if it is.
    pub seal: Option<SealReason>,
    pub view: JailView<'a>,
    pub file: &'a FileAccess,
}

impl JailedCall<'_> {
    /// Saves the file for undo. If that fails the write still goes ahead, and the user is told.
    pub fn back_up(&self, path: &Path, decision: Decision) -> Result<Decision> {
        let (call, project) = (&self.context.origin.call_id, self.view.files.project());
        Ok(decision.tell_user(self.context.session.before_write(call, self.skill, project, path)?))
    }

    pub fn refuse(&self, path: &Path, refusal: &Refusal) -> Result<Decision> {
        let why = self.view.files.explain(&CanonicalPath::lexical(path), refusal);
        let project = &self.state.client().project;
        let denial = Denial::of_path(self.context.host(), project, self.file.access(), path, &why);
        self.alert(path, refusal);
        match &self.seal {
            Some(seal) => self.context.deny_sealed(self.state, self.skill, seal, denial.action),
            None => self.context.deny(self.skill, denial),
        }
    }

    /// Leaves an alert for the user, if the refusal is of a credential or of a place that persists.
    pub fn alert(&self, path: &Path, refusal: &Refusal) {
        let (host, files, skill) = (self.context.host(), self.view.files, self.skill);
        let (access, class, actor) = (self.file.access(), refusal.class(), Actor::Deliberate);
        if let Some(alert) =
            (RefusedAccess { host, files, skill, access, path, class, actor }).alert()
        {
            self.context.session.raise_alert(&skill.name, alert);
        }
    }

    /// Refuses a path that no rule could grant, with `explanation` as the reason.
    pub fn refuse_because(&self, path: &Path, explanation: impl Into<String>) -> Result<Decision> {
        self.refuse(path, &Refusal::Content(explanation.into()))
    }
}
