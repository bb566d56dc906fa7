//! Builds the lock that approving a skill would save, and says how carefully to ask for it.

use skilljail_core::client::{names, plugin_state, unprompted_tools};
use skilljail_core::load_effects::LoadEffect;
use skilljail_core::manifest::Manifest;
use skilljail_core::policy::{PLUGIN_STATE, Policy, Scope};
use skilljail_core::skill::{Digest, Skill, sha256};
use skilljail_core::workspace::Workspace;

use crate::lock::{ApprovalStatus, Lock, UserGrant};
use crate::{Result, Store, stored};

pub struct Offer {
    pub skill: Skill,
    /// It has not been saved.
    pub lock: Lock,
    /// How the skill compares with the lock that is saved.
    pub standing: ApprovalStatus,
}

/// The value of [`Lock::manifest_sha256`].
pub fn hash(manifest: &Manifest) -> String {
    sha256(stored::to_json(manifest).as_bytes())
}

impl Store<'_> {
    /// Reads the skill as it is. One with no manifest is offered `uses: [workspace]`.
    pub fn offer(&self, skill: &Skill, workspace: &Workspace) -> Result<Offer> {
        let offer = self.offer_to_trust(skill, workspace)?;
        if !matches!(&offer.standing, ApprovalStatus::Approved(lock) if lock.trusted) {
            offer.lock.files.require_complete(skill)?;
        }
        Ok(offer)
    }

    /// As [`Self::offer`], and also for a skill that is too large to be approved for a jail.
    pub fn offer_to_trust(&self, skill: &Skill, workspace: &Workspace) -> Result<Offer> {
        let files = Digest::of(skill)?;
        let standing = self.approval_status(skill, &files)?;
        let (mut manifest, file) = match skill.manifest(self.machine)? {
            Some(written) => (written.manifest, written.file),
            None => (default_manifest(skill), Default::default()),
        };
        files.shared_dir_rules(skill, self.machine).iter().for_each(|rule| manifest.add(rule));
        let policy = Policy::resolve(&manifest, Scope::new(self.machine, workspace, skill))
            .map_err(|error| error.in_file(&file))?;
        let grants = match &standing {
            ApprovalStatus::Unapproved => Vec::new(),
            ApprovalStatus::Approved(old) | ApprovalStatus::Changed(old, _) => old.grants.clone(),
        };
        let mut risk_summary = policy.risk.clone();
        if let Some(tools) = unprompted_tools(skill)? {
            let client = names::PRODUCT;
            risk_summary.notes.push(format!("it turns off {client}'s own prompts for {tools}"));
        }
        let project = workspace.project();
        let effects = skill.load_effects(self.machine, project, project, || Some(policy))?;
        let lock = Lock {
            id: skill.id.clone(),
            name: skill.name.clone(),
            approved_at: stored::now(),
            tree_sha256: files.tree(),
            manifest_sha256: hash(&manifest),
            files,
            manifest,
            risk_summary,
            users_manifest: self.users_manifest_hash(skill),
            trusted: false,
            outside: effects.iter().map(LoadEffect::to_stored).collect(),
            grants,
        };
        Ok(Offer { skill: skill.clone(), lock, standing })
    }
}

/// What a skill, or a plugin's code, gets if it has no manifest.
pub fn default_manifest(skill: &Skill) -> Manifest {
    let mut manifest = Manifest::workspace_only();
    manifest.uses.extend(plugin_state::is_used_by(skill).then(|| PLUGIN_STATE.into()));
    manifest
}

impl Offer {
    /// Whether this is a new version of an approved skill, and asks for nothing new.
    pub fn is_plain_update(&self) -> bool {
        matches!(self.standing, ApprovalStatus::Changed(..)) && !self.gains_permissions()
    }

    /// Whether `approve --own` may mark it: it is a personal or a project skill.
    pub fn may_be_own(&self) -> bool {
        self.skill.plugin.is_none() && !self.skill.name.starts_with(names::SYNCED_PREFIX)
    }

    /// Whether only `approve NAME` can approve it, and no dialog, `--all` or `PLUGIN:*`.
    pub fn needs_explicit_approval(&self) -> bool {
        let Lock { manifest, risk_summary, outside, grants, .. } = &self.lock;
        let is_sensitive = |it: &UserGrant| !it.declare.is_empty() || it.grant.is_secret();
        // A rule that opens nothing in this project may, in another, name a file that a hook runs.
        let declares_persistence = manifest.declare.iter().any(|it| it.class.is_persistence());
        risk_summary.needs_typed_approval()
            || !outside.is_empty()
            || grants.iter().any(is_sensitive)
            || declares_persistence
    }

    /// Whether it would have the whole home directory, the whole disk or any host (R4).
    pub fn is_over_broad(&self) -> bool {
        !self.lock.risk_summary.over_broad.is_empty()
    }

    /// Whether the skill has changed, and has a manifest entry or a load effect that its lock lacks.
    pub fn gains_permissions(&self) -> bool {
        let ApprovalStatus::Changed(old, _) = &self.standing else { return false };
        let approved = old.manifest.lines();
        self.lock.manifest.lines().iter().any(|entry| !approved.contains(entry))
            || self.lock.load_effects().iter().any(|effect| !old.allows_outside(effect))
    }
}
