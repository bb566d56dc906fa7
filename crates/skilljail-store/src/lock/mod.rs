//! Locks: the record of an approval, pinned to the hash of every file of the skill (R5).

mod approved_text;
mod storage;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::load_effects::LoadEffect;
use skilljail_core::manifest::{Declaration, Grant, Manifest};
use skilljail_core::policy::Risk;
use skilljail_core::skill::Digest;

pub use approved_text::{Changes, MAX_KEPT_FILE_BYTES, MAX_KEPT_SKILL_BYTES};

#[allow(deprecated)]
pub use crate::compat::lock::*;

/// How a change to the user's own manifest is shown among a skill's changed files.
pub(crate) const USERS_MANIFEST_CHANGED: &str = "your own manifest for it (changed)";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub id: String,
    pub name: String,
    /// In RFC 3339.
    pub approved_at: String,
    /// One hash over all of `files`.
    pub tree_sha256: String,
    pub manifest_sha256: String,
    pub files: Digest,
    /// A skill's policy comes from this copy, and never from the manifest in its directory.
    pub manifest: Manifest,
    /// What the user was shown. It is for display, and grants nothing.
    pub risk_summary: Risk,
    /// The hash of the manifest that the user wrote for the skill, which is not among `files`.
    pub users_manifest: Option<String>,
    /// The skill runs with no jail.
    pub trusted: bool,
    /// What the skill may make the client do as it loads, where no jail applies. Each is a
    /// [`LoadEffect::to_stored`], which is a fixed encoding and not the text that users are shown.
    pub outside: Vec<String>,
    /// Rules that the user added. They are kept when a new version of the skill is approved.
    pub grants: Vec<UserGrant>,
}

/// A rule from `skilljail grant`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserGrant {
    #[serde(flatten)]
    pub grant: Grant,
    /// The one project in which the rule holds. With `None` it holds in all.
    pub here: Option<PathBuf>,
    /// The sensitive classes that the rule opens, each with the user's reason.
    pub declare: Vec<Declaration>,
}

/// How a skill's files compare with its lock.
#[derive(Debug)]
pub enum ApprovalStatus {
    Unapproved,
    Approved(Lock),
    /// The lock that is out of date, and the differences, for display.
    Changed(Lock, Vec<String>),
}

impl ApprovalStatus {
    /// The word for it in `skilljail status`, and in JSON output.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unapproved => "unapproved",
            Self::Approved(lock) if lock.trusted => "trusted",
            Self::Approved(_) => "approved",
            Self::Changed(..) => "changed",
        }
    }
}

impl Lock {
    /// The entries of `outside`. One that this version does not know approves nothing.
    pub fn load_effects(&self) -> Vec<LoadEffect> {
        self.outside.iter().filter_map(|stored| LoadEffect::from_stored(stored)).collect()
    }

    /// Whether the user approved `effect` with this lock.
    pub fn allows_outside(&self, effect: &LoadEffect) -> bool {
        self.load_effects().contains(effect)
    }

    /// Whether the skill's frontmatter has hooks that the client starts as they are written.
    pub fn runs_own_hooks(&self) -> bool {
        self.allows_outside(&LoadEffect::RunHooks)
    }

    /// The approved manifest, with those of the user's grants that hold in `project`.
    pub fn manifest_in(&self, project: &Path) -> Manifest {
        let mut manifest = self.manifest.clone();
        let holds = |granted: &&UserGrant| granted.here.as_ref().is_none_or(|here| here == project);
        for granted in self.grants.iter().filter(holds) {
            manifest.add(&granted.grant);
            manifest.declare.extend_from_slice(&granted.declare);
        }
        manifest
    }
}
