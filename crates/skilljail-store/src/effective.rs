//! The one way from a stored approval to a jail: whether a skill is jailed, trusted or sealed.
//!
//! [`Store::authorize`] serves `skilljail run` and `skilljail mcp`, and [`Session::authorize`] a
//! session. Each gathers the [`Evidence`] that it has. Both then take the same two steps:
//! [`Permissions::confine`] has core verify the evidence, and [`Confinement::authorize`] has core
//! turn it into an [`ApprovedPolicy`]. Nothing is cached, so a grant or a revocation holds from the
//! next tool call.

use std::path::Path;

use skilljail_core::authorize::{
    Approval, ApprovedPolicy, AuthorizeError, Evidence, Observed, authorize,
    check_approvals_are_the_users,
};
use skilljail_core::compose::{Principal, Privilege};
use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::{Grant, GrantKind, Manifest};
use skilljail_core::policy::{Policy, Scope};
use skilljail_core::skill::{Digest, Skill, sha256};
use skilljail_core::workspace::Workspace;

use crate::lock::{ApprovalStatus, Lock, USERS_MANIFEST_CHANGED};
use crate::session::Session;
use crate::session_state::{LoadedSkill, SessionState};
use crate::{Result, Store, stored};

/// How a skill's commands may run.
#[derive(Debug)]
pub enum Authorization {
    /// In a jail that is started from `policy`.
    Jailed { policy: Box<ApprovedPolicy>, permissions: Permissions },
    /// With no jail. The hash is that of the skill's files, for the audit log.
    Trusted { tree_sha256: String },
    /// Not at all.
    Sealed(SealReason),
}

/// The decision of an [`Authorization`] without its policy, which is slow to resolve.
#[derive(Clone, Debug, PartialEq)]
pub enum Confinement {
    Jailed(Permissions),
    Trusted,
    /// The agent can read the skill's files, and do nothing else.
    Sealed(SealReason),
}

#[derive(Clone, Debug, PartialEq)]
pub enum SealReason {
    NotApproved,
    /// The skill is not the one that was approved (R5). `changes` lists the differences, for display.
    Changed {
        changes: Vec<String>,
    },
    /// A settings file of the project sets `SKILLJAIL_HOME`, so the approvals may be the project's own.
    ApprovalsMoved {
        settings_file: String,
    },
}

/// What [`Store::authorize`] is asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// `skilljail run`.
    Run,
    /// `skilljail run --yes`: a skill with no lock gets its own manifest, for this run. One that has
    /// changed since it was approved stays sealed.
    RunUnapproved,
    /// `skilljail mcp`. The file tools have no unjailed mode, so a trusted skill gets its manifest.
    FileTools,
}

/// The rules of a jailed skill, and where they come from.
#[derive(Clone, Debug, PartialEq)]
pub struct Permissions(Box<Rules>);

#[derive(Clone, Debug, PartialEq)]
struct Rules {
    basis: Basis,
    tree_sha256: String,
    /// The manifest that `basis` vouches for.
    approved: Manifest,
    session_grants: Vec<Grant>,
    /// `approved` with `session_grants`.
    effective: Manifest,
}

#[derive(Clone, Debug, PartialEq)]
enum Basis {
    Lock(Box<Lock>),
    RunOnce,
    Development,
    /// Nothing vouches for the manifest. It is only there to be described to the user.
    Preview,
}

impl Store<'_> {
    /// Decides how `skill` runs outside any session. Its files are hashed afresh.
    pub fn authorize(
        &self,
        skill: &Skill,
        workspace: &Workspace,
        purpose: Purpose,
    ) -> Result<Authorization> {
        let files = Digest::of(skill)?;
        let confinement = self.confinement(skill, &files, workspace, purpose)?;
        log::debug!("{} for {purpose:?}: {}", skill.name, confinement.describe());
        let scope = Scope::new(self.machine, workspace, skill);
        confinement.authorize(Observed::Now(&files), scope)
    }

    fn confinement(
        &self,
        skill: &Skill,
        files: &Digest,
        workspace: &Workspace,
        purpose: Purpose,
    ) -> Result<Confinement> {
        let project = workspace.project();
        if let Err(refusal) = check_approvals_are_the_users(self.machine, project) {
            return Ok(Confinement::Sealed(seal_reason(refusal)?));
        }
        let permissions = match self.approval_status(skill, files)? {
            ApprovalStatus::Approved(lock) => Permissions::of_lock(lock, project),
            ApprovalStatus::Unapproved if purpose == Purpose::RunUnapproved => {
                let offered = self.offer(skill, workspace)?.lock;
                Permissions::new(Basis::RunOnce, offered.tree_sha256, offered.manifest)
            }
            ApprovalStatus::Unapproved => return Ok(Confinement::Sealed(SealReason::NotApproved)),
            ApprovalStatus::Changed(_, changes) => {
                return Ok(Confinement::Sealed(SealReason::Changed { changes }));
            }
        };
        let allows_trust = purpose != Purpose::FileTools;
        permissions.confine(Observed::Now(files), allows_trust, self.machine, project, skill)
    }
}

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
        if let Err(refusal) = check_approvals_are_the_users(host, project) {
            return Ok(Confinement::Sealed(seal_reason(refusal)?));
        }
        let mut permissions = if let Some(manifest) = state.consent().development_manifest(skill) {
            Permissions::new(Basis::Development, loaded.tree.clone(), manifest.clone())
        } else if let Some(lock) = self.store.lock(skill)? {
            Permissions::of_lock(lock, project)
        } else {
            return Ok(Confinement::Sealed(SealReason::NotApproved));
        };
        state.consent().grants_of(skill).for_each(|grant| permissions.add(grant));
        // After a skill's turn the user goes on with their own work, which needs the project.
        if !loaded.active {
            permissions.add(&Grant { kind: GrantKind::Use, value: "workspace".into() });
        }
        let observed = Observed::AtLoad { tree_sha256: &loaded.tree };
        permissions.confine(observed, true, host, project, skill)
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
            Confinement::Jailed(permissions) => Policy::resolve_approved(
                permissions.manifest(),
                Scope { client_files: &client.files, editable: permissions.is_editable(), ..scope },
            ),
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

/// A manifest that does not resolve is an error. Every other refusal seals the skill.
pub(crate) fn seal_reason(refusal: AuthorizeError) -> Result<SealReason> {
    let changed = |change| SealReason::Changed { changes: vec![change] };
    Ok(match refusal {
        AuthorizeError::Manifest(error) => return Err(error.into()),
        AuthorizeError::ApprovalsMoved { settings_file } => {
            SealReason::ApprovalsMoved { settings_file }
        }
        AuthorizeError::FilesChanged { changes } => {
            SealReason::Changed { changes: changes.iter().map(ToString::to_string).collect() }
        }
        AuthorizeError::UsersManifestChanged => changed(USERS_MANIFEST_CHANGED.into()),
        AuthorizeError::Unreadable(error) => changed(error.to_string()),
        _ => SealReason::NotApproved,
    })
}

impl Confinement {
    pub fn is_sealed(&self) -> bool {
        matches!(self, Self::Sealed(_))
    }

    pub fn is_trusted(&self) -> bool {
        matches!(self, Self::Trusted)
    }

    /// What a skill would get from `manifest`.
    pub fn preview(manifest: Manifest) -> Self {
        Self::Jailed(Permissions::new(Basis::Preview, String::new(), manifest))
    }

    /// What a skill would get if its author were editing it.
    pub(crate) fn preview_of_development(manifest: Manifest) -> Self {
        Self::Jailed(Permissions::new(Basis::Development, String::new(), manifest))
    }

    /// What a skill would get if `lock` were saved.
    pub fn preview_of_lock(lock: &Lock, project: &Path) -> Self {
        if lock.trusted { Self::Trusted } else { Self::preview(lock.manifest_in(project)) }
    }

    /// What the skill would get with one more rule. `None` if it has no jail to widen.
    pub fn with_grant(&self, grant: &Grant) -> Option<Self> {
        let Self::Jailed(mut permissions) = self.clone() else { return None };
        permissions.add(grant);
        Some(Self::Jailed(permissions))
    }

    /// This is private so that only a decision made in this module, and no preview, can reach a jail.
    fn authorize(self, observed: Observed, scope: Scope) -> Result<Authorization> {
        let permissions = match self {
            Self::Jailed(permissions) => permissions,
            Self::Sealed(reason) => return Ok(Authorization::Sealed(reason)),
            Self::Trusted => {
                let tree_sha256 = match observed {
                    Observed::Now(files) => files.tree(),
                    Observed::AtLoad { tree_sha256 } => tree_sha256.into(),
                };
                return Ok(Authorization::Trusted { tree_sha256 });
            }
        };
        match authorize(permissions.evidence(observed), &permissions.0.session_grants, scope) {
            Ok(policy) => Ok(Authorization::Jailed { policy: policy.into(), permissions }),
            Err(refusal) => seal_reason(refusal).map(Authorization::Sealed),
        }
    }

    /// For the debug log.
    fn describe(&self) -> String {
        let Self::Jailed(Permissions(rules)) = self else { return format!("{self:?}") };
        let basis = match rules.basis {
            Basis::Lock(_) => "its lock",
            Basis::RunOnce => "--yes",
            Basis::Development => "its development manifest",
            Basis::Preview => "a preview",
        };
        format!("jailed by {basis}, with {} session grants", rules.session_grants.len())
    }
}

impl Permissions {
    fn new(basis: Basis, tree_sha256: String, approved: Manifest) -> Self {
        let (effective, session_grants) = (approved.clone(), Vec::new());
        Self(Rules { basis, tree_sha256, approved, session_grants, effective }.into())
    }

    fn of_lock(lock: Lock, project: &Path) -> Self {
        let (tree_sha256, manifest) = (lock.tree_sha256.clone(), lock.manifest_in(project));
        Self::new(Basis::Lock(lock.into()), tree_sha256, manifest)
    }

    fn add(&mut self, grant: &Grant) {
        self.0.effective.add(grant);
        self.0.session_grants.push(grant.clone());
    }

    fn evidence<'a>(&'a self, observed: Observed<'a>) -> Evidence<'a> {
        let manifest = &self.0.approved;
        match &self.0.basis {
            Basis::Lock(lock) => {
                let users_manifest = lock.users_manifest.as_deref();
                let approval = Approval { manifest, files: &lock.files, users_manifest };
                Evidence::Approved { approval, observed }
            }
            Basis::RunOnce => Evidence::RunOnce { manifest },
            Basis::Development => Evidence::Development { manifest },
            Basis::Preview => Evidence::Sealed,
        }
    }

    /// A trusted lock passes the same checks as any other before its trust counts.
    fn confine(
        self,
        observed: Observed,
        allows_trust: bool,
        host: &HostEnv,
        project: &Path,
        skill: &Skill,
    ) -> Result<Confinement> {
        if let Err(refusal) = self.evidence(observed).verify(host, project, skill) {
            return Ok(Confinement::Sealed(seal_reason(refusal)?));
        }
        let is_trusted = allows_trust && self.lock().is_some_and(|lock| lock.trusted);
        Ok(if is_trusted { Confinement::Trusted } else { Confinement::Jailed(self) })
    }

    /// The approved manifest, with the user's lasting grants and the session's.
    pub fn manifest(&self) -> &Manifest {
        &self.0.effective
    }

    /// Whether the jail can write the skill's own directory (`/skilljail dev`).
    pub fn is_editable(&self) -> bool {
        self.0.basis == Basis::Development
    }

    /// The hash of the skill's files, for the audit log.
    pub fn tree_sha256(&self) -> &str {
        &self.0.tree_sha256
    }

    /// `None` for `run --yes`, and for a skill in development.
    pub fn lock(&self) -> Option<&Lock> {
        if let Basis::Lock(lock) = &self.0.basis { Some(lock) } else { None }
    }

    /// Equal for any two permissions that give the same jail, so a running jail is rebuilt only when
    /// it must be. Tools are left out: the hooks enforce those, and not the jail.
    pub fn fingerprint(&self) -> String {
        let manifest = Manifest { tools: Default::default(), ..self.manifest().clone() };
        sha256(format!("{} {}", self.is_editable(), stored::to_json(&manifest)).as_bytes())
    }
}
