//! Questions that wait for the user's answer, each with the change that a yes makes.
//!
//! A client does not report the answer to a dialog. It runs the tool call after a yes and never
//! after a no, so a change is applied once its tool call is seen to run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::manifest::Grant;
use skilljail_core::skill::Skill;

use super::question::QuestionId;
use super::skills::LoadedSkill;
use crate::lock::Lock;
use crate::project::{ApprovedProfile, Holder};

/// A change to a session, which [`Session::apply_change`](crate::session::Session::apply_change) makes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PendingChange {
    /// Locks to save.
    pub approve: Vec<SkillApproval>,
    pub load: Vec<LoadedSkill>,
    /// The skills in `load` count as the oldest, so that they do not come to govern.
    pub beneath: bool,
    /// The questions that the yes answers.
    pub agree: Vec<QuestionId>,
    /// A rule for one skill, for the rest of the session.
    pub grant: Option<SkillGrant>,
    /// Every skill is released.
    pub release: bool,
    pub widen: Vec<Widening>,
}

/// What else a yes can allow. `root` is that of a [project](crate::project::ProjectRecord::root).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Widening {
    ApproveProfile {
        root: PathBuf,
        profile: Box<ApprovedProfile>,
    },
    GrantForSession {
        holder: Holder,
        grant: Grant,
    },
    GrantAlways {
        root: PathBuf,
        holder: Holder,
        grant: Grant,
    },
    /// The skill, which need not exist yet, may be written for the rest of the session.
    Develop(Skill),
    /// This shell command runs once, with no jail.
    RunOutside(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SkillApproval {
    pub skill: Skill,
    pub lock: Lock,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SkillGrant {
    pub skill: Skill,
    pub grant: Grant,
}

impl PendingChange {
    pub fn loading(load: Vec<LoadedSkill>) -> Self {
        Self { load, ..Self::default() }
    }

    pub fn granting(skill: Skill, grant: Grant) -> Self {
        Self { grant: Some(SkillGrant { skill, grant }), ..Self::default() }
    }

    pub fn widening(widening: Widening) -> Self {
        Self { widen: vec![widening], ..Self::default() }
    }

    pub fn approves(&self, skill: &Skill) -> bool {
        self.approve.iter().any(|approval| approval.skill.id == skill.id)
    }

    /// Adds the approvals, skills and questions of `other`, for one dialog about several skills.
    pub fn merge(&mut self, other: Self) {
        self.approve.extend(other.approve);
        if !other.load.is_empty() {
            self.beneath = other.beneath;
        }
        self.load.extend(other.load);
        self.agree.extend(other.agree);
        self.widen.extend(other.widen);
    }
}

/// A dialog that the agent can bring up with `skilljail request approve NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct OfferedApproval {
    pub name: String,
    /// The dialog's text. It is kept with the change that it describes, and only ever shown.
    pub question: String,
    pub change: PendingChange,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct OpenDialog {
    pub call_id: String,
    pub change: PendingChange,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialogs {
    pub(super) open: Vec<OpenDialog>,
    pub(super) offered: Vec<OfferedApproval>,
}

impl Dialogs {
    /// Records that the user is being asked about the tool call `call_id`.
    pub fn open(&mut self, call_id: &str, change: PendingChange) {
        self.open.push(OpenDialog { call_id: call_id.into(), change });
    }

    pub fn is_open(&self, call_id: &str) -> bool {
        self.open.iter().any(|dialog| dialog.call_id == call_id)
    }

    pub fn any_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Closes the dialog about a tool call that has run, and returns what the user said yes to.
    pub fn take(&mut self, call_id: &str) -> Option<PendingChange> {
        let dialogs = self.open.extract_if(.., |dialog| dialog.call_id == call_id);
        dialogs.last().map(|dialog| dialog.change)
    }

    /// Replaces any earlier offer of the same name.
    pub fn offer(&mut self, offer: OfferedApproval) {
        self.offered.retain(|other| other.name != offer.name);
        self.offered.push(offer);
    }

    pub fn offered(&self, name: &str) -> Option<&OfferedApproval> {
        self.offered.iter().find(|offer| offer.name == name)
    }

    pub(super) fn close_all(&mut self) {
        self.open.clear();
    }

    pub(super) fn withdraw_offers(&mut self) {
        self.offered.clear();
    }
}
