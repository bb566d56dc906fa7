//! Authorizes a skill that is loaded in a session, where the user's consent for that session counts too.

use std::time::SystemTime;

use skilljail_core::authorize::{Observed, check_approvals_are_the_users};
use skilljail_core::ceiling::Ceiling;
use skilljail_core::compose::{Principal, Privilege};
use skilljail_core::manifest::{Grant, GrantKind, Manifest};
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::skill::Skill;

use super::{Authorization, Confinement, Permissions, SealReason, seal_reason};
use crate::Result;
use crate::permissions::Basis;
use crate::project::{Holder, ProjectRecord};
use crate::session::Session;
use crate::session_state::{LoadedSkill, SessionState};

impl Session<'_> {
    /// Decides how a loaded skill's commands run, and resolves the policy of its jail.
    pub fn authorize(&self, state: &SessionState, loaded: &LoadedSkill) -> Result<Authorization> {
        let (host, client) = (self.store.machine, state.client());
        let workspace = client.workspace(host)?;
        let scope =
            Scope { client_files: &client.files, ..Scope::new(host, &workspace, &loaded.skill) };
        let observed = Observed::AtLoad { tree_sha256: &loaded.tree };
        Ok(match self.confinement(state, loaded)?.authorize(observed, scope)? {
            Authorization::Jailed { policy, permissions } => {
                let policy = policy.with_invocation(self.client_state()?.invocation).into();
                Authorization::Jailed { policy, permissions }
            }
            unjailed => unjailed,
        })
    }

    /// The decision of [`Self::authorize`], for a caller that starts no jail.
    pub fn confinement(&self, state: &SessionState, loaded: &LoadedSkill) -> Result<Confinement> {
        let confinement = self.decide(state, loaded)?;
        log::debug!("session {}: {} is {}", self.id, loaded.skill.name, confinement.describe());
        Ok(confinement)
    }

    fn decide(&self, state: &SessionState, loaded: &LoadedSkill) -> Result<Confinement> {
        let (host, project, skill) = (self.store.machine, &state.client().project, &loaded.skill);
        let ceiling = match Ceiling::admitting(host, skill, Some(&loaded.tree)) {
            Ok(ceiling) => ceiling,
            Err(ban) => return Ok(Confinement::Sealed(SealReason::Banned(ban))),
        };
        if let Err(refusal) = check_approvals_are_the_users(host, project) {
            return Ok(Confinement::Sealed(seal_reason(refusal)?));
        }
        if state.off_for(SystemTime::now()).is_some() && ceiling.allows_off() {
            return Ok(Confinement::Trusted);
        }
        let permissions = if skill.is_project_jail() {
            let manifest = self.store.project_jail_manifest(project)?;
            Permissions::new(Basis::RunOnce, String::new(), manifest)
        } else if let Some(manifest) = state.consent().development_manifest(skill) {
            Permissions::new(Basis::Development, loaded.tree.clone(), manifest.clone())
        } else {
            match self.store.lock(skill)? {
                Some(lock) if self.store.is_own(skill, &lock) => return Ok(Confinement::Trusted),
                Some(lock) => Permissions::of_lock(lock, project),
                None => return Ok(Confinement::Sealed(SealReason::NotApproved)),
            }
        };
        let observed = Observed::AtLoad { tree_sha256: &loaded.tree };
        let mut confinement = permissions.confine(observed, true, host, project, skill)?;
        if let Confinement::Jailed(permissions) = &mut confinement {
            let workspace = state.client().workspace(host)?;
            self.store.add_project(
                permissions,
                skill,
                &workspace,
                &self.store.project_of(&workspace)?,
            );
            add_session(permissions, state, loaded);
        }
        Ok(confinement)
    }

    /// What `loaded` would get in this session from `manifest`, in a project that has `record`.
    pub fn preview(
        &self,
        state: &SessionState,
        loaded: &LoadedSkill,
        manifest: Manifest,
        record: &ProjectRecord,
    ) -> Result<Confinement> {
        let workspace = state.client().workspace(self.store.machine)?;
        let mut permissions = self.store.preview(&loaded.skill, manifest, &workspace, record);
        add_session(&mut permissions, state, loaded);
        Ok(Confinement::Jailed(permissions))
    }

    /// What `confinement` allows, for a hook to judge a tool call or to word a question. No jail can
    /// be started from the result. A trusted skill has no policy, and gets a sealed skill's.
    pub fn resolve_policy(
        &self,
        state: &SessionState,
        skill: &Skill,
        confinement: &Confinement,
    ) -> Result<Policy> {
        let (host, client) = (self.store.machine, state.client());
        let workspace = client.workspace(host)?;
        let scope = Scope::new(host, &workspace, skill);
        let mut policy = match confinement {
            Confinement::Jailed(permissions) => {
                permissions.resolve(Scope { client_files: &client.files, ..scope })
            }
            Confinement::Trusted | Confinement::Sealed(_) => {
                Policy::resolve(&Manifest::default(), scope)
            }
        }?;
        policy.files.set_invocation(self.client_state()?.invocation);
        Ok(policy)
    }

    /// `skill` as the composition rules (R1, R4 and R6) see it.
    pub fn composition_party(
        &self,
        state: &SessionState,
        skill: &Skill,
        confinement: &Confinement,
    ) -> Result<Principal> {
        let extent = match confinement {
            Confinement::Sealed(_) => Privilege::Sealed,
            Confinement::Trusted => Privilege::Trusted,
            Confinement::Jailed(_) => {
                Privilege::Jailed(self.resolve_policy(state, skill, confinement)?.risk)
            }
        };
        Ok(Principal { id: skill.id.clone(), name: skill.name.clone(), extent })
    }
}

/// Adds what the user has allowed for this session.
fn add_session(permissions: &mut Permissions, state: &SessionState, loaded: &LoadedSkill) {
    let (consent, is_tight) = (state.consent(), permissions.is_tight());
    permissions.extend(|additions| {
        consent
            .grants_of(&Holder::all_of(&loaded.skill, is_tight))
            .for_each(|it| additions.add(it));
        // After a skill's turn the user goes on with their own work, which needs the project.
        if !loaded.active {
            additions.add(&Grant { kind: GrantKind::Use, value: "workspace".into() });
        }
        if !is_tight || !loaded.active {
            additions.editable = consent.editable_directories().collect();
        }
    });
}
