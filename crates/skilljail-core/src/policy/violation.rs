//! The composition rules that a single manifest can break.

use crate::manifest::ManifestError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Violation {
    /// R2: it writes to a class that runs later, outside the jail, and does not declare that.
    UndeclaredPersistence,
    /// R3: it writes to a program, a skill or a plugin that also runs outside the jail.
    RunsOutside,
}

impl Violation {
    /// The rule's ID in docs/approval.md.
    pub fn id(self) -> &'static str {
        match self {
            Self::UndeclaredPersistence => "R2",
            Self::RunsOutside => "R3",
        }
    }
}

/// Why a manifest does not resolve.
pub(super) struct ResolveError {
    pub error: ManifestError,
    pub violation: Option<Violation>,
}

impl From<ManifestError> for ResolveError {
    fn from(error: ManifestError) -> Self {
        Self { error, violation: None }
    }
}
