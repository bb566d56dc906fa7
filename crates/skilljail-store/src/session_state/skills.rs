//! The skills whose text is in the conversation, and which of them governs a tool call.

use serde::{Deserialize, Serialize};
use skilljail_core::skill::{Digest, Skill, SkillError};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadedSkill {
    pub skill: Skill,
    /// The hash of the skill's files when it was loaded.
    pub tree: String,
    /// An active skill was invoked in this turn. Any other is held: its text is still in the
    /// conversation, so its jail stays, with the workspace added.
    pub active: bool,
    /// The subagent that loaded it.
    pub agent: Option<String>,
}

impl LoadedSkill {
    /// Hashes the skill's files as they are.
    pub fn held(skill: Skill) -> Result<Self, SkillError> {
        Ok(Self { tree: Digest::of(&skill)?.tree(), skill, active: false, agent: None })
    }
}

/// The most recently loaded skill is last.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoadedSkills(pub(super) Vec<LoadedSkill>);

pub(crate) fn governing<'a>(
    skills: &'a [LoadedSkill],
    agent: Option<&str>,
) -> Option<&'a LoadedSkill> {
    let is_own = |loaded: &&LoadedSkill| agent.is_some() && loaded.agent.as_deref() == agent;
    let latest_active = || skills.iter().rfind(|loaded| loaded.active);
    skills.iter().rfind(is_own).or_else(latest_active).or(skills.last())
}

impl LoadedSkills {
    pub fn iter(&self) -> std::slice::Iter<'_, LoadedSkill> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, skill: &Skill) -> Option<&LoadedSkill> {
        self.by_id(&skill.id)
    }

    pub fn by_id(&self, id: &str) -> Option<&LoadedSkill> {
        self.iter().find(|loaded| loaded.skill.id == id)
    }

    /// The one skill whose policy applies to a tool call: the calling subagent's own if it has one,
    /// else the latest that is active, else the latest that is held.
    pub fn governing(&self, agent: Option<&str>) -> Option<&LoadedSkill> {
        governing(&self.0, agent)
    }

    pub fn any_active(&self) -> bool {
        self.iter().any(|loaded| loaded.active)
    }

    /// Adds a skill, or replaces its entry. With `beneath` it counts as the oldest.
    pub(super) fn insert(&mut self, loaded: LoadedSkill, beneath: bool) {
        self.0.retain(|other| other.skill.id != loaded.skill.id);
        self.0.insert(if beneath { 0 } else { self.0.len() }, loaded);
    }

    /// Adds another session's skills as held, beneath this session's own.
    pub(super) fn inherit(&mut self, mut inherited: Vec<LoadedSkill>) {
        inherited.retain(|loaded| self.get(&loaded.skill).is_none());
        let held = |loaded| LoadedSkill { active: false, agent: None, ..loaded };
        self.0.splice(..0, inherited.into_iter().map(held));
    }

    pub(super) fn hold_all(&mut self) {
        self.0.iter_mut().for_each(|loaded| loaded.active = false);
    }

    pub(super) fn take_all(&mut self) -> Vec<LoadedSkill> {
        std::mem::take(&mut self.0)
    }
}
