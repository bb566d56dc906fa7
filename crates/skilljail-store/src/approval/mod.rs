//! Asking for an approval: the lock that a yes would save, and exports of saved locks.

mod offer;
mod summary;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use offer::{Offer, default_manifest, hash};
pub use summary::{abilities, indented, secrets_in_words};

use crate::lock::Lock;
use crate::{Result, stored};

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
