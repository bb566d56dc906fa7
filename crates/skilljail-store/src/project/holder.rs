//! Who holds a grant: the project, a plugin, or one skill.

use serde::{Deserialize, Serialize};
use skilljail_core::manifest::Grant;
use skilljail_core::profile::is_project_need;
use skilljail_core::skill::Skill;

use crate::effective::Confinement;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holder {
    /// `*`, a plugin's ID and `/*`, or a skill's ID.
    pub id: String,
    /// As `revoke` takes it: `*`, `PLUGIN:*`, or a skill's name.
    pub name: String,
}

impl PartialEq for Holder {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Holder {
    pub fn project() -> Self {
        Self { id: "*".into(), name: "*".into() }
    }

    pub fn plugin(skill: &Skill) -> Option<Self> {
        let (name, _) = skill.name.split_once(':')?;
        Some(Self { id: skill.plugin_id()? + "/*", name: format!("{name}:*") })
    }

    pub fn skill(skill: &Skill) -> Self {
        Self { id: skill.id.clone(), name: skill.name.clone() }
    }

    /// Those whose grants `skill` has. A tight skill has only its own.
    pub fn all_of(skill: &Skill, is_tight: bool) -> Vec<Self> {
        let shared = Self::plugin(skill).into_iter().chain([Self::project()]);
        [Self::skill(skill)].into_iter().chain(shared.filter(|_| !is_tight)).collect()
    }

    /// Who gets `grant` when the user says yes to it under `skill`.
    pub fn of_request(skill: &Skill, confinement: &Confinement, grant: &Grant) -> Self {
        if !confinement.takes_profile() {
            Self::skill(skill)
        } else if is_project_need(grant) {
            Self::project()
        } else {
            Self::plugin(skill).unwrap_or_else(|| Self::skill(skill))
        }
    }

    /// Who it is, in a question that has just named `skill`.
    pub fn describe(&self, skill: &Skill) -> &'static str {
        if *self == Self::project() {
            "skills in this project"
        } else if *self == Self::skill(skill) {
            "it"
        } else {
            "its plugin's skills"
        }
    }
}
