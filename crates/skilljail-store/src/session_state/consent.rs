//! What the user has been asked in this session, and what they have allowed for its length.

use skilljail_core::manifest::{Grant, Manifest};
use skilljail_core::path::CanonicalPath;
use skilljail_core::skill::Skill;

use super::question::QuestionId;
use crate::bounded::push_unique;
use crate::project::Holder;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Consent {
    /// Rules that would have prevented a real denial. The agent can request no others.
    pub(super) denied: Vec<SkillRule>,
    pub(super) granted: Vec<SkillRule>,
    /// Questions that were put to the user and got no yes. They are not put again.
    pub(super) asked: Vec<QuestionId>,
    pub(super) agreed: Vec<QuestionId>,
    pub(super) in_development: Vec<Development>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct SkillRule {
    /// Of a granted rule, this is its [holder's](Holder::id).
    pub skill_id: String,
    pub grant: Grant,
}

/// A skill that its author is editing (`/skilljail dev`).
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Development {
    pub skill_id: String,
    /// A copy from when editing began, since the jail can write the manifest in the skill's directory.
    pub manifest: Manifest,
}

impl Consent {
    /// Whether the question was put to the user, who has not said yes.
    pub fn was_asked(&self, question: &QuestionId) -> bool {
        self.asked.contains(question)
    }

    pub fn record_asked(&mut self, question: QuestionId) {
        push_unique(&mut self.asked, question);
    }

    pub fn has_agreed(&self, question: &QuestionId) -> bool {
        self.agreed.contains(question)
    }

    /// How many requests for a grant or for a proposal got no yes.
    pub fn declined_requests(&self) -> usize {
        self.asked.iter().filter(|question| question.is_provokable()).count()
    }

    /// Lets `skill` be edited for the rest of the session, jailed by `manifest`.
    pub fn develop(&mut self, skill: &Skill, manifest: Manifest) {
        self.in_development.retain(|other| other.skill_id != skill.id);
        self.in_development.push(Development { skill_id: skill.id.clone(), manifest });
    }

    pub fn is_developing(&self, skill: &Skill) -> bool {
        self.development_manifest(skill).is_some()
    }

    /// Lets a question be put again, and not count as declined.
    pub fn forget_asked(&mut self, questions: &[QuestionId]) {
        self.asked.retain(|asked| !questions.contains(asked));
    }

    pub(crate) fn development_manifest(&self, skill: &Skill) -> Option<&Manifest> {
        self.in_development.iter().find(|it| it.skill_id == skill.id).map(|it| &it.manifest)
    }

    /// The directories of the skills in development, but for installed plugins', whose IDs are no paths.
    pub fn editable_directories(&self) -> impl Iterator<Item = CanonicalPath> {
        let ids = self.in_development.iter().map(|it| &it.skill_id);
        ids.filter(|id| id.starts_with('/')).map(CanonicalPath::lexical)
    }

    pub fn grants_of(&self, holders: &[Holder]) -> impl Iterator<Item = &Grant> {
        let is_held = |rule: &&SkillRule| holders.iter().any(|holder| holder.id == rule.skill_id);
        self.granted.iter().filter(is_held).map(|rule| &rule.grant)
    }

    /// Withdraws `grant` from `holder`, or with `None` all of its grants. Returns whether it had any.
    pub fn withdraw(&mut self, holder: &Holder, grant: Option<&Grant>) -> bool {
        let is_meant = |rule: &mut SkillRule| {
            rule.skill_id == holder.id && grant.is_none_or(|grant| rule.grant == *grant)
        };
        self.granted.extract_if(.., is_meant).count() > 0
    }

    /// Makes `grant` something that the agent can request for `skill`.
    pub(crate) fn record_denied(&mut self, skill: &Skill, grant: Grant) {
        push_unique(&mut self.denied, SkillRule { skill_id: skill.id.clone(), grant });
    }

    /// The ids of the skills that were denied for want of `grant`, the latest first.
    pub(super) fn skills_denied(&self, grant: &Grant) -> impl Iterator<Item = &str> {
        self.denied.iter().rev().filter(|rule| rule.grant == *grant).map(|rule| &*rule.skill_id)
    }

    pub(super) fn agree(&mut self, question: QuestionId) {
        self.asked.retain(|asked| *asked != question);
        push_unique(&mut self.agreed, question);
    }

    pub(super) fn grant(&mut self, holder: &Holder, grant: Grant) {
        self.denied.retain(|rule| rule.grant != grant);
        push_unique(&mut self.granted, SkillRule { skill_id: holder.id.clone(), grant });
    }
}
