//! Locks: an approval, pinned to every file of a skill (R5).

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skilljail_core::input::consult;
use skilljail_core::manifest::{Declaration, Grant, Manifest};
use skilljail_core::policy::Risk;
use skilljail_core::skill::{Digest, Skill, sha256};

use crate::audit::Event;
use crate::{Result, Store, stored};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub id: String,
    pub name: String,
    pub approved_at: String,
    pub tree_sha256: String,
    pub manifest_sha256: String,
    pub files: Digest,
    /// A running skill's policy comes from here, and not from its folder.
    pub manifest: Manifest,
    pub risk_summary: Risk,
    /// The hash of the user's own manifest for it, which is not among `files`.
    pub users_manifest: Option<String>,
    /// It runs with no jail.
    pub trusted: bool,
    /// What it may do as it loads, outside any tool call.
    pub outside: Vec<String>,
    /// Rules that the user added. They outlast the skill's updates.
    pub grants: Vec<Granted>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Granted {
    #[serde(flatten)]
    pub grant: Grant,
    /// The one project in which it holds.
    pub here: Option<PathBuf>,
    pub declare: Vec<Declaration>,
}

/// A skill's files against its lock.
#[derive(Debug)]
pub enum Standing {
    Unapproved,
    Approved(Lock),
    /// With what has changed.
    Changed(Lock, Vec<String>),
}

impl Standing {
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
    /// The approved manifest with the user's grants, for one project.
    pub fn manifest_in(&self, project: &Path) -> Manifest {
        let mut manifest = self.manifest.clone();
        for granted in self
            .grants
            .iter()
            .filter(|granted| granted.here.as_ref().is_none_or(|here| here == project))
        {
            manifest.add(&granted.grant);
            manifest.declare.extend_from_slice(&granted.declare);
        }
        manifest
    }
}

impl Store<'_> {
    fn lock_file(&self, skill: &Skill) -> PathBuf {
        self.path("locks").join(skill.key() + ".json")
    }

    pub fn lock(&self, skill: &Skill) -> Result<Option<Lock>> {
        stored::load(
            &self.lock_file(skill),
            "run `skilljail revoke` for this skill, and approve it again",
        )
    }

    pub fn save_lock(&self, skill: &Skill, lock: &Lock) -> Result<()> {
        stored::save(&self.lock_file(skill), lock)
    }

    /// Saves a lock that a person has agreed to, and logs that.
    pub fn approve(&self, session: Option<&str>, skill: &Skill, lock: &Lock) -> Result<()> {
        self.audit(session).record(
            &skill.name,
            Event::Approval { tree_sha256: lock.tree_sha256.clone(), trusted: lock.trusted },
        )?;
        self.save_lock(skill, lock)
    }

    /// Whether there was an approval to withdraw.
    pub fn revoke(&self, session: Option<&str>, skill: &Skill) -> Result<bool> {
        let tree = self.lock(skill).ok().flatten().map(|lock| lock.tree_sha256);
        let existed = stored::remove(&self.lock_file(skill))?;
        if existed {
            self.stop_jails_of(skill);
            self.audit(session)
                .about(&tree.unwrap_or_default())
                .record(&skill.name, Event::Revocation)?;
        }
        Ok(existed)
    }

    pub fn users_manifest_hash(&self, skill: &Skill) -> Option<String> {
        consult(skill.users_manifest(self.machine)).map(|text| sha256(text.as_bytes()))
    }

    pub fn standing(&self, skill: &Skill, files: &Digest) -> Result<Standing> {
        let Some(lock) = self.lock(skill)? else { return Ok(Standing::Unapproved) };
        let mut changes = files.changes_since(&lock.files);
        if self.users_manifest_hash(skill) != lock.users_manifest {
            changes.push("your own manifest for it (changed)".into());
        }
        Ok(if changes.is_empty() {
            Standing::Approved(lock)
        } else {
            Standing::Changed(lock, changes)
        })
    }
}
