//! Asking for an approval: the lock that a yes would save, and exports of saved locks.

mod offer;
mod summary;

use std::path::Path;

use serde::{Deserialize, Serialize};
use skilljail_core::skill::Skill;

pub use offer::{Offer, default_manifest, hash};
pub(crate) use summary::describe_declaration;
pub use summary::{abilities, indented, notes_on_added_rules, secrets_in_words};

use crate::lock::Lock;
use crate::{Result, stored};

/// The skills of one dialog, as `skilljail risk-flags` reads them. It fails on a path that is not UTF-8.
pub fn encode_skills(skills: &[&Skill]) -> std::io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(skills)?)
}

/// What `approve --export` writes, to carry approvals to a team or to CI.
#[derive(Serialize, Deserialize)]
pub struct Export {
    pub approvals: Vec<Lock>,
}

impl Export {
    pub fn to_json(&self) -> String {
        stored::to_json(self)
    }

    /// The result is untrusted: an export often lies in a project, where a skill can edit it.
    pub fn load(file: &Path) -> Result<Self> {
        stored::load_user_file(file, "make it with `skilljail approve --export`")
    }
}

/// What `skilljail risk-flags` prints for a hook's dialog.
#[derive(Serialize, Deserialize)]
pub struct RiskFlags {
    /// Empty if nothing is flagged.
    pub lines: String,
    pub has_high: bool,
}

impl RiskFlags {
    pub fn decode(printed: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(printed)
    }
}
