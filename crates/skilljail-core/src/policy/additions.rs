//! What the user has added to a skill's approved manifest: the project's profile, and grants.

use serde::Serialize;

use crate::manifest::{Grant, GrantKind, Manifest};
use crate::path::CanonicalPath;

/// The default adds nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Additions {
    pub rules: Manifest,
    /// Variables that are passed for as long as their values are [plain](crate::env_vars::is_plain).
    pub plain_variables: Vec<String>,
    /// Work has started in a subdirectory, and the workspace takes in the rest of its repository.
    pub whole_repository: bool,
    /// The directories of the skills that are being written.
    pub editable: Vec<CanonicalPath>,
}

impl Additions {
    /// Adds a rule that a dialog may grant. A variable can come to hold a credential after the user
    /// has granted it, so it goes in [`Self::plain_variables`].
    pub fn add(&mut self, grant: &Grant) {
        if !grant.is_plain_variable() {
            self.rules.add(grant);
        } else if !self.plain_variables.contains(&grant.value) {
            self.plain_variables.push(grant.value.clone());
        }
    }

    pub fn applied_to(&self, approved: &Manifest) -> Manifest {
        let mut manifest = approved.clone();
        manifest.merge(&self.rules);
        manifest
    }

    /// The plain variables, as rules.
    pub fn variable_grants(&self) -> impl Iterator<Item = Grant> {
        self.plain_variables.iter().map(|name| Grant { kind: GrantKind::Env, value: name.clone() })
    }
}
