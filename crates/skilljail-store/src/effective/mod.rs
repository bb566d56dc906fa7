//! The one way from a stored approval to a jail: whether a skill is jailed, trusted or sealed.
//!
//! [`Store::authorize`] serves `skilljail run` and `skilljail mcp`, and [`Session::authorize`](crate::session::Session::authorize) a
//! session. Each gathers the evidence that it has. Both then take the same two steps:
//! [`Permissions::confine`] has core verify the evidence, and [`Confinement::authorize`] has core
//! turn it into an [`ApprovedPolicy`]. Nothing is cached, so a grant or a revocation holds from the
//! next tool call.

mod session;

use std::path::{Path, PathBuf};

use skilljail_core::authorize::{
    ApprovedPolicy, AuthorizeError, Observed, authorize, check_approvals_are_the_users,
};
use skilljail_core::ceiling::{Ban, Ceiling};
use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::{Grant, Manifest};
use skilljail_core::policy::{Access, Scope};
use skilljail_core::skill::{Digest, Skill};
use skilljail_core::workspace::Workspace;

use crate::lock::{ApprovalStatus, Lock, USERS_MANIFEST_CHANGED};
use crate::permissions::Basis;
pub use crate::permissions::Permissions;
use crate::project::{Holder, ProjectRecord};
use crate::{Result, Store};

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
    /// The organisation's ceiling lets it do nothing, whatever the user approves.
    Banned(Ban),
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

/// Where the rules of a hook or a server come from: an approval, or none.
pub enum Voucher<'a> {
    /// The lock of its skill or plugin, whose files have this hash.
    Lock { tree_sha256: &'a str },
    /// SkillJail has chosen this manifest, for code that the user's own settings or flags start.
    Nobody(&'a Manifest),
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
        if let Err(ban) = Ceiling::admitting(self.machine, skill, None) {
            return Ok(Confinement::Sealed(SealReason::Banned(ban)));
        }
        if let Err(refusal) = check_approvals_are_the_users(self.machine, project) {
            return Ok(Confinement::Sealed(seal_reason(refusal)?));
        }
        let permissions = match self.approval_status(skill, files)? {
            ApprovalStatus::Approved(lock) if self.is_own(skill, &lock) => {
                if purpose != Purpose::FileTools {
                    return Ok(Confinement::Trusted);
                }
                Permissions::of_lock(Lock { files: files.clone(), ..lock }, project)
            }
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
        let mut confinement = permissions.confine(
            Observed::Now(files),
            allows_trust,
            self.machine,
            project,
            skill,
        )?;
        if let Confinement::Jailed(permissions) = &mut confinement {
            self.add_project(permissions, skill, workspace, &self.project_of(workspace)?);
        }
        Ok(confinement)
    }

    /// Decides how a hook or a server runs. `client_files` are the client's that it needs.
    pub fn authorize_code(
        &self,
        skill: &Skill,
        voucher: Voucher,
        workspace: &Workspace,
        client_files: &[(Access, PathBuf)],
    ) -> Result<Authorization> {
        let (permissions, tree_sha256) = match voucher {
            Voucher::Nobody(manifest) => {
                (Permissions::new(Basis::RunOnce, String::new(), manifest.clone()), "")
            }
            Voucher::Lock { tree_sha256 } => match self.lock(skill)? {
                Some(lock) if self.is_own(skill, &lock) => {
                    let own = lock.files.clone();
                    let permissions = Permissions::of_lock(lock, workspace.project());
                    return self.authorize_with(
                        permissions,
                        Observed::Now(&own),
                        skill,
                        workspace,
                        client_files,
                    );
                }
                Some(lock) => (Permissions::of_lock(lock, workspace.project()), tree_sha256),
                None => return Ok(Authorization::Sealed(SealReason::NotApproved)),
            },
        };
        let observed = Observed::AtLoad { tree_sha256 };
        self.authorize_with(permissions, observed, skill, workspace, client_files)
    }

    fn authorize_with(
        &self,
        permissions: Permissions,
        observed: Observed,
        skill: &Skill,
        workspace: &Workspace,
        client_files: &[(Access, PathBuf)],
    ) -> Result<Authorization> {
        let mut confinement =
            permissions.confine(observed, true, self.machine, workspace.project(), skill)?;
        if let Confinement::Jailed(permissions) = &mut confinement {
            self.add_project(permissions, skill, workspace, &self.project_of(workspace)?);
        }
        let scope = Scope { client_files, ..Scope::new(self.machine, workspace, skill) };
        confinement.authorize(observed, scope)
    }

    pub fn project_of(&self, workspace: &Workspace) -> Result<ProjectRecord> {
        Ok(self.project(&workspace.repository().root)?.seen_from(workspace.repository()))
    }

    fn add_project(
        &self,
        permissions: &mut Permissions,
        skill: &Skill,
        workspace: &Workspace,
        record: &ProjectRecord,
    ) {
        let holders = Holder::all_of(skill, permissions.is_tight());
        permissions.extend(|additions| *additions = self.additions(record, &holders, workspace));
    }

    /// What `skill` would get from `manifest` in a project that has `record`.
    pub fn preview(
        &self,
        skill: &Skill,
        manifest: Manifest,
        workspace: &Workspace,
        record: &ProjectRecord,
    ) -> Permissions {
        let mut permissions = Permissions::new(Basis::Preview, String::new(), manifest);
        self.add_project(&mut permissions, skill, workspace, record);
        permissions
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
        AuthorizeError::Banned(ban) => SealReason::Banned(ban),
        AuthorizeError::UsersManifestChanged => changed(USERS_MANIFEST_CHANGED.into()),
        AuthorizeError::Unreadable(error) => changed(error.to_string()),
        _ => SealReason::NotApproved,
    })
}

impl Confinement {
    pub fn is_sealed(&self) -> bool {
        matches!(self, Self::Sealed(_))
    }

    /// Whether it is jailed, and its manifest has `workspace`, so that the project's profile applies.
    pub fn takes_profile(&self) -> bool {
        matches!(self, Self::Jailed(permissions) if !permissions.is_tight())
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
    pub(crate) fn preview_of_lock(lock: &Lock, project: &Path) -> Self {
        if lock.trusted { Self::Trusted } else { Self::preview(lock.manifest_in(project)) }
    }

    /// What the skill would get with one more rule. `None` if it has no jail to widen.
    pub fn with_grant(&self, grant: &Grant) -> Option<Self> {
        let Self::Jailed(mut permissions) = self.clone() else { return None };
        permissions.extend(|additions| additions.add(grant));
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
        match authorize(permissions.evidence(observed), permissions.additions(), scope) {
            Ok(policy) => Ok(Authorization::Jailed { policy: policy.into(), permissions }),
            Err(refusal) => seal_reason(refusal).map(Authorization::Sealed),
        }
    }

    /// For the debug log.
    fn describe(&self) -> String {
        match self {
            Self::Jailed(permissions) => permissions.describe(),
            unjailed => format!("{unjailed:?}"),
        }
    }
}

impl Permissions {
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
}
