//! Saves, loads and revokes locks. Each is a file in `locks/`, named by its skill's key.

use std::path::PathBuf;

use skilljail_core::ceiling::Ceiling;
use skilljail_core::input::read_optional;
use skilljail_core::skill::{Digest, Skill, sha256};

use super::{ApprovalStatus, Lock, USERS_MANIFEST_CHANGED};
use crate::audit::Event;
use crate::project::Holder;
use crate::{Result, Store, StoreError, stored};

impl Store<'_> {
    fn lock_file(&self, skill: &Skill) -> PathBuf {
        self.path("locks").join(skill.key() + ".json")
    }

    /// The saved lock, which may be out of date. [`Self::approval_status`] checks that.
    ///
    /// Under a ceiling that lets nothing run unjailed, it is never a trusted one.
    pub fn lock(&self, skill: &Skill) -> Result<Option<Lock>> {
        let allows_trust = || Ceiling::in_force().allows_unjailed();
        let capped = |lock: Lock| Lock { trusted: lock.trusted && allows_trust(), ..lock };
        Ok(self.saved_lock(skill)?.map(capped))
    }

    /// Whether the user has trusted `skill`, and the ceiling jails it all the same.
    pub fn is_trust_overruled(&self, skill: &Skill) -> bool {
        !Ceiling::in_force().allows_unjailed()
            && self.saved_lock(skill).is_ok_and(|lock| lock.is_some_and(|it| it.trusted))
    }

    fn saved_lock(&self, skill: &Skill) -> Result<Option<Lock>> {
        let hint = "run `skilljail revoke` for this skill, and approve it again";
        stored::load(&self.lock_file(skill), hint)
    }

    /// Writes no audit entry. The caller logs the change that it made to the lock.
    pub fn save_lock(&self, skill: &Skill, lock: &Lock) -> Result<()> {
        stored::save(&self.lock_file(skill), lock)
    }

    /// Saves a lock that the user has agreed to. It is logged first, so no approval goes unrecorded.
    pub fn approve(&self, session: Option<&str>, skill: &Skill, lock: &Lock) -> Result<()> {
        if !lock.trusted {
            lock.files.require_complete(skill)?;
        }
        log::debug!("approving {} at {}, trusted {}", skill.name, lock.tree_sha256, lock.trusted);
        self.audit(session).record(
            &skill.name,
            Event::Approval { tree_sha256: lock.tree_sha256.clone(), trusted: lock.trusted },
        )?;
        self.disown(skill)?;
        if let Err(error) = self.keep_text(skill, lock) {
            log::warn!("the approved text of {} is not kept: {error}", skill.name);
        }
        self.save_lock(skill, lock)
    }

    fn own_mark(&self, skill: &Skill) -> PathBuf {
        self.path("locks").join(skill.key() + ".own")
    }

    /// Marks an approved, trusted skill as the user's own work, so that its edits need no approval.
    pub fn mark_own(&self, skill: &Skill) -> Result<()> {
        let mark = self.own_mark(skill);
        std::fs::write(&mark, "").map_err(StoreError::io(&mark))
    }

    /// From now on the skill is trusted only while its files are those of its lock.
    pub(crate) fn disown(&self, skill: &Skill) -> Result<()> {
        stored::remove(&self.own_mark(skill)).map(drop)
    }

    pub fn is_own(&self, skill: &Skill, lock: &Lock) -> bool {
        lock.trusted && skill.plugin.is_none() && self.own_mark(skill).exists()
    }

    /// Removes the lock, and stops the skill's jail in every session. Returns whether it had a lock.
    pub fn revoke(&self, session: Option<&str>, skill: &Skill) -> Result<bool> {
        let tree = self.lock(skill).ok().flatten().map(|lock| lock.tree_sha256);
        let existed = stored::remove(&self.lock_file(skill))?;
        self.disown(skill)?;
        self.withdraw(&Holder::skill(skill), None, None)?;
        let _ = self.forget_text(skill);
        if existed {
            log::debug!("revoked {}", skill.name);
            self.sessions().iter().for_each(|session| session.stop_jail(&skill.key()));
            self.audit(session)
                .with_skill_hash(&tree.unwrap_or_default())
                .record(&skill.name, Event::Revocation)?;
        }
        Ok(existed)
    }

    /// The hash of the manifest that the user wrote for `skill`, if there is one.
    pub fn users_manifest_hash(&self, skill: &Skill) -> Option<String> {
        read_optional(skill.users_manifest(self.machine)).map(|text| sha256(text.as_bytes()))
    }

    /// Compares `files`, and the user's own manifest, with the skill's lock.
    pub fn approval_status(&self, skill: &Skill, files: &Digest) -> Result<ApprovalStatus> {
        let Some(lock) = self.lock(skill)? else { return Ok(ApprovalStatus::Unapproved) };
        let mut changes = Vec::from_iter(files.diff(&lock.files).iter().map(ToString::to_string));
        if self.users_manifest_hash(skill) != lock.users_manifest {
            changes.push(USERS_MANIFEST_CHANGED.into());
        }
        Ok(if changes.is_empty() || self.is_own(skill, &lock) {
            ApprovalStatus::Approved(lock)
        } else {
            ApprovalStatus::Changed(lock, changes)
        })
    }
}
