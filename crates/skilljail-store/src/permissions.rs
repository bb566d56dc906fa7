//! The rules of a jailed skill, and where they come from.

use std::path::Path;

use skilljail_core::authorize::{Approval, Evidence, Observed};
use skilljail_core::ceiling::Ceiling;
use skilljail_core::manifest::{Grant, Manifest, ManifestError};
use skilljail_core::policy::{Additions, Policy, Scope};
use skilljail_core::skill::sha256;

use crate::lock::Lock;
use crate::stored;

#[derive(Clone, Debug, PartialEq)]
pub struct Permissions(Box<Rules>);

#[derive(Clone, Debug, PartialEq)]
struct Rules {
    basis: Basis,
    tree_sha256: String,
    /// The manifest that `basis` vouches for.
    approved: Manifest,
    additions: Additions,
    /// `approved` with the rules of `additions`.
    effective: Manifest,
    /// For previews and the fingerprint. A jail gets the one that `authorize` loads.
    ceiling: Ceiling,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Basis {
    Lock(Box<Lock>),
    RunOnce,
    Development,
    /// Nothing vouches for the manifest. It is only there to be described to the user.
    Preview,
}

impl Permissions {
    pub(crate) fn new(basis: Basis, tree_sha256: String, approved: Manifest) -> Self {
        let (effective, additions) = (approved.clone(), Additions::default());
        let ceiling = Ceiling::in_force();
        Self(Rules { basis, tree_sha256, approved, additions, effective, ceiling }.into())
    }

    pub(crate) fn of_lock(lock: Lock, project: &Path) -> Self {
        let (tree_sha256, manifest) = (lock.tree_sha256.clone(), lock.manifest_in(project));
        Self::new(Basis::Lock(lock.into()), tree_sha256, manifest)
    }

    pub(crate) fn extend(&mut self, change: impl FnOnce(&mut Additions)) {
        change(&mut self.0.additions);
        self.0.effective = self.0.additions.applied_to(&self.0.approved);
    }

    pub(crate) fn additions(&self) -> &Additions {
        &self.0.additions
    }

    pub(crate) fn evidence<'a>(&'a self, observed: Observed<'a>) -> Evidence<'a> {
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

    /// What they allow in `scope`. No jail can be started from the result.
    pub fn resolve(&self, scope: Scope) -> Result<Policy, ManifestError> {
        let scope = Scope { editable: self.is_editable(), ..scope };
        Policy::resolve_under(&self.0.ceiling, &self.0.approved, &self.0.additions, scope)
    }

    /// The approved manifest, with the project's profile and all of the user's grants.
    pub fn manifest(&self) -> &Manifest {
        &self.0.effective
    }

    /// The rules of [`Self::manifest`], and the plain variables.
    pub fn grants(&self) -> Vec<Grant> {
        self.manifest().grants().into_iter().chain(self.0.additions.variable_grants()).collect()
    }

    /// Whether the approved manifest lacks `workspace`. Being held does not change that.
    pub fn is_tight(&self) -> bool {
        !self.0.approved.uses_workspace()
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

    /// What a jail is built from. The rest can change while it runs: the hooks enforce tools, and
    /// its supervisor publishes added ports and passes plain variables.
    fn built_in(&self) -> Manifest {
        let mut manifest = Manifest { tools: Default::default(), ..self.manifest().clone() };
        // Seatbelt's profile has the ports, and they decide whether a secret needs TLS.
        if cfg!(target_os = "linux") && manifest.env.secret.is_empty() {
            manifest.net.listen.clone_from(&self.0.approved.net.listen);
        }
        manifest
    }

    /// Equal for any two permissions that give the same jail, so a new one is started only when it must be.
    pub fn fingerprint(&self) -> String {
        let Additions { whole_repository, editable, .. } = &self.0.additions;
        let mut lines = self.built_in().lines();
        lines.sort();
        lines.dedup();
        lines.extend(self.0.ceiling.describe_limits());
        let parts =
            serde_json::json!({"parts": [self.is_editable(), whole_repository, editable, lines]});
        sha256(stored::to_json(&parts).as_bytes())
    }

    /// Whether a jail that was built from `earlier` can do nothing that these do not allow.
    pub fn include(&self, earlier: &Self) -> bool {
        let (now, then) = (self.built_in(), earlier.built_in());
        let (additions, granted) = (&self.0.additions, now.grants());
        then.grants().iter().all(|grant| granted.contains(grant))
            && then.declare.iter().all(|declared| now.declares(declared.class))
            && now.fs.deny.iter().all(|denied| then.fs.deny.contains(denied))
            && earlier.0.additions.editable.iter().all(|dir| additions.editable.contains(dir))
            && now.exec.shell >= then.exec.shell
            && now.exec.project >= then.exec.project
            && self.is_editable() >= earlier.is_editable()
            && additions.whole_repository >= earlier.0.additions.whole_repository
    }

    /// For the debug log.
    pub(crate) fn describe(&self) -> String {
        let basis = match self.0.basis {
            Basis::Lock(_) => "its lock",
            Basis::RunOnce => "--yes",
            Basis::Development => "its development manifest",
            Basis::Preview => "a preview",
        };
        format!("jailed by {basis}, with {} added rules", self.0.additions.rules.grants().len())
    }
}
