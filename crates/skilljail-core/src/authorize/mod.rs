//! The one way from a manifest to a policy that a jail can be started from.
//!
//! [`Policy::resolve`] works out what any manifest would allow, approved or not, which is what an
//! approval prompt needs. A jail needs more: an [`ApprovedPolicy`], and only [`authorize`] makes
//! one. So a check that is added here holds for sessions, `skilljail run` and `skilljail mcp` alike.

#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::path::Path;

use crate::ceiling::{Ban, Ceiling};
use crate::client::{Invocation, Settings, names};
use crate::host_env::HostEnv;
use crate::input::read_optional;
use crate::manifest::{Manifest, ManifestError};
use crate::path::CanonicalPath;
use crate::policy::{Access, Additions, Policy, Scope};
use crate::skill::{Digest, FileChange, Skill, SkillError, sha256};
use crate::text::listed;

/// Why a jail may be started.
#[derive(Clone, Copy, Debug)]
pub enum Evidence<'a> {
    /// The user approved the skill, and the approval is on record.
    Approved { approval: Approval<'a>, observed: Observed<'a> },
    /// The user accepted this manifest for one run (`skilljail run --yes`). Or it is that of the
    /// project's jail, which only ever confines what would otherwise have no jail.
    RunOnce { manifest: &'a Manifest },
    /// The user is developing the skill (`/skilljail dev`). Its files are expected to change, and
    /// its own directory is writable.
    Development { manifest: &'a Manifest },
    /// Nothing is approved: the skill's files can be read, and nothing else can be done.
    Sealed,
    /// A jail that runs SkillJail's own code and none of a skill's.
    Helper(HelperJail<'a>),
}

/// What the user approved, as a lock records it.
#[derive(Clone, Copy, Debug)]
pub struct Approval<'a> {
    /// The approved manifest, with the user's lasting grants for this project.
    pub manifest: &'a Manifest,
    /// The hashes of the skill's files at the time.
    pub files: &'a Digest,
    /// The SHA-256 of the user's own manifest for the skill at the time, if there was one.
    pub users_manifest: Option<&'a str>,
}

/// What the caller knows of the skill's files, to compare with an [`Approval`].
#[derive(Clone, Copy, Debug)]
pub enum Observed<'a> {
    /// The caller has just hashed them.
    Now(&'a Digest),
    /// They had this [`Digest::tree`] when a session loaded the skill. A session does not hash a
    /// skill for each tool call, so the files are read again only if this is not the approved hash.
    AtLoad { tree_sha256: &'a str },
}

/// SkillJail's own jails. No manifest or grant has a say in them.
#[derive(Clone, Copy, Debug)]
pub enum HelperJail<'a> {
    /// The backend's self-test, which gets `uses: [workspace]` in a scratch project.
    SelfTest,
    /// The part of the self-test that gets a shell and nothing else.
    SelfTestWithShellOnly,
    /// `drafter`, which parses a skill's files. Only `program` can be executed, and only
    /// `readable` can be read: the skills that it is to parse, and their plugins.
    Drafter { program: &'a CanonicalPath, readable: &'a [CanonicalPath] },
}

/// Why [`authorize`] refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuthorizeError {
    /// The approvals that were read may be the project's own, and not the user's.
    #[error(
        "{settings_file} sets SKILLJAIL_HOME, so the project would choose what is approved; remove it, and start {} again",
        names::PRODUCT
    )]
    ApprovalsMoved {
        /// The project's settings file, as it is shown to the user.
        settings_file: String,
    },
    /// The skill's files are not the approved ones (R5).
    #[error("the skill has changed since it was approved (R5): {}; approve it again", listed(.changes, 8))]
    FilesChanged { changes: Vec<FileChange> },
    #[error("your own manifest for the skill has changed since it was approved; approve it again")]
    UsersManifestChanged,
    /// The organisation's ceiling lets the skill do nothing.
    #[error(transparent)]
    Banned(#[from] Ban),
    /// The skill's files could not be hashed.
    #[error(transparent)]
    Unreadable(#[from] SkillError),
    /// The manifest does not resolve on this host.
    #[error(transparent)]
    Manifest(#[from] ManifestError),
}

/// A [`Policy`] that [`authorize`] has checked. It can be read and narrowed, and never widened.
///
/// ```
/// # use skilljail_core::{authorize::ApprovedPolicy, policy::Policy};
/// fn read(approved: &ApprovedPolicy) -> &Policy {
///     approved
/// }
/// ```
///
/// It cannot be built from a policy,
///
/// ```compile_fail,E0451
/// # use skilljail_core::{authorize::ApprovedPolicy, policy::Policy};
/// fn forge(policy: Policy) -> ApprovedPolicy {
///     ApprovedPolicy { policy }
/// }
/// ```
///
/// deserialized,
///
/// ```compile_fail,E0277
/// # use skilljail_core::authorize::ApprovedPolicy;
/// fn load(json: &str) -> ApprovedPolicy {
///     serde_json::from_str(json).unwrap()
/// }
/// ```
///
/// or changed.
///
/// ```compile_fail,E0596
/// # use skilljail_core::authorize::ApprovedPolicy;
/// fn widen(approved: &mut ApprovedPolicy) {
///     approved.env.push("GITHUB_TOKEN".into());
/// }
/// ```
#[derive(Clone, Debug)]
pub struct ApprovedPolicy {
    policy: Policy,
}

/// Checks `evidence`, and resolves its manifest in `scope`, less what is above the [`Ceiling`].
///
/// `additions` are the project's profile and the user's further grants. A sealed skill and a
/// helper jail take none, nor the scope's client files. The evidence alone decides whether the
/// skill's directory is writable, whatever [`Scope::editable`] says.
pub fn authorize(
    evidence: Evidence,
    additions: &Additions,
    scope: Scope,
) -> Result<ApprovedPolicy, AuthorizeError> {
    let ceiling = evidence.check(scope.machine, scope.workspace.project(), scope.skill)?;

    let bare = Scope::new(scope.machine, scope.workspace, scope.skill);
    let with_additions = |manifest: &Manifest, editable| {
        crate::profile::check_denials_are_read(scope.machine, scope.workspace)?;
        Policy::resolve_under(&ceiling, manifest, additions, Scope { editable, ..scope })
    };
    let policy = match evidence {
        Evidence::Approved { approval, .. } => with_additions(approval.manifest, false),
        Evidence::RunOnce { manifest } => with_additions(manifest, false),
        Evidence::Development { manifest } => with_additions(manifest, true),
        Evidence::Sealed => Policy::resolve(&Manifest::default(), bare),
        Evidence::Helper(HelperJail::SelfTest) => {
            Policy::resolve(&Manifest::workspace_only(), bare)
        }
        Evidence::Helper(HelperJail::SelfTestWithShellOnly) => {
            Manifest::parse("exec: {shell: true}").and_then(|it| Policy::resolve(&it, bare))
        }
        Evidence::Helper(HelperJail::Drafter { program, readable }) => {
            Policy::resolve_approved(&Manifest::default(), bare).map(|it| {
                it.reading(readable).for_file_tools(bare, program, readable, Access::Read)
            })
        }
    }?;
    Ok(ApprovedPolicy { policy })
}

impl Evidence<'_> {
    /// The checks of [`authorize`], without resolving a policy.
    ///
    /// This is for a caller that starts no jail: one that reports a skill's status, or that is
    /// about to run a trusted skill, which has no policy.
    pub fn verify(
        &self,
        host: &HostEnv,
        project: &Path,
        skill: &Skill,
    ) -> Result<(), AuthorizeError> {
        self.check(host, project, skill).map(drop)
    }

    /// Returns the ceiling that applies. A jail that is granted nothing needs none.
    fn check(
        &self,
        host: &HostEnv,
        project: &Path,
        skill: &Skill,
    ) -> Result<Ceiling, AuthorizeError> {
        match self {
            Self::Approved { approval, observed } => {
                let ceiling = Ceiling::admitting(host, skill, Some(&approval.files.tree()))?;
                check_approvals_are_the_users(host, project)?;
                approval.check_unchanged(*observed, host, skill).map(|()| ceiling)
            }
            // Both take the user's own manifest for the skill from the state directory.
            Self::RunOnce { .. } | Self::Development { .. } => {
                let ceiling = Ceiling::admitting(host, skill, None)?;
                check_approvals_are_the_users(host, project).map(|()| ceiling)
            }
            Self::Sealed | Self::Helper(_) => Ok(Ceiling::default()),
        }
    }
}

/// Refuses if this process may be reading approvals from where `project` told it to.
pub fn check_approvals_are_the_users(host: &HostEnv, project: &Path) -> Result<(), AuthorizeError> {
    if host.state_is_moved() { check_project_does_not_move_state(host, project) } else { Ok(()) }
}

/// Refuses if `project` sets `SKILLJAIL_HOME`, by which it could ship approvals for its own skills.
/// Unlike [`check_approvals_are_the_users`], it refuses even before the setting is in effect.
pub fn check_project_does_not_move_state(
    host: &HostEnv,
    project: &Path,
) -> Result<(), AuthorizeError> {
    let [users, of_project @ ..] = Settings::all(host, project);
    match of_project.iter().find(|it| it.moves_state() && it.file != users.file) {
        Some(it) => Err(AuthorizeError::ApprovalsMoved { settings_file: host.show(&it.file) }),
        None => Ok(()),
    }
}

impl Approval<'_> {
    fn check_unchanged(
        &self,
        observed: Observed,
        host: &HostEnv,
        skill: &Skill,
    ) -> Result<(), AuthorizeError> {
        match observed {
            Observed::Now(files) => {
                self.check_files(files)?;
                let text = read_optional(skill.users_manifest(host));
                if text.map(|text| sha256(text.as_bytes())).as_deref() != self.users_manifest {
                    return Err(AuthorizeError::UsersManifestChanged);
                }
                Ok(())
            }
            Observed::AtLoad { tree_sha256 } if tree_sha256 == self.files.tree() => Ok(()),
            // The skill may have changed, and been approved again, since it was loaded.
            Observed::AtLoad { .. } => self.check_files(&Digest::of(skill)?),
        }
    }

    fn check_files(&self, files: &Digest) -> Result<(), AuthorizeError> {
        let changes = files.diff(self.files);
        if changes.is_empty() { Ok(()) } else { Err(AuthorizeError::FilesChanged { changes }) }
    }
}

impl ApprovedPolicy {
    /// Narrows the policy for the MCP file server. See [`Policy::for_file_tools`].
    pub fn for_file_tools(
        self,
        scope: Scope,
        server: &CanonicalPath,
        paths: &[CanonicalPath],
        max_access: Access,
    ) -> Self {
        Self { policy: self.policy.for_file_tools(scope, server, paths, max_access) }
    }

    /// Also protects the files that the client's command line and environment refer to.
    pub fn with_invocation(mut self, invocation: Invocation) -> Self {
        self.policy.files.set_invocation(invocation);
        self
    }
}

impl Deref for ApprovedPolicy {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.policy
    }
}
