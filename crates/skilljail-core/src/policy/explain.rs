//! What follows a refusal: its explanation, and whether the user may be asked to accept the change.
//! Nothing here allows an access.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::fs::FsPolicy;
use super::refusal::Refusal;
use crate::access::{Access, FileKind};
use crate::classes::Class;
use crate::git::layout::{self, Role};
use crate::path::CanonicalPath;
use crate::text::printable;

/// A [`Refusal`] made ready to show, as the broker sends it to the supervisor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub reason: String,
    pub class: Option<Class>,
    /// Whether a rule could allow the access.
    pub grantable: bool,
}

impl From<&Refusal> for Explanation {
    fn from(refusal: &Refusal) -> Self {
        Self {
            reason: refusal.to_string(),
            class: refusal.class(),
            grantable: matches!(refusal, Refusal::NotGranted | Refusal::Sensitive { .. }),
        }
    }
}

impl FsPolicy {
    /// Explains `refusal`. If `path` is protected because a file refers to it, this names that file.
    pub fn explain(&self, path: &CanonicalPath, refusal: &Refusal) -> Explanation {
        let mut explanation = Explanation::from(refusal);
        if let Refusal::Sensitive { class, by_name: false } = refusal
            && class.is_persistence()
            && self.classes(Access::Write, path).is_empty()
            && let Some(reference) = self.reference_to(path, FileKind::File)
        {
            let cause = reference.cause(|path: &Path| self.abbreviate(path));
            explanation.reason = format!("protected as {class}: {cause}");
        }
        explanation
    }

    /// `path` relative to the project or to `~`, where it is inside one.
    fn abbreviate(&self, path: &Path) -> String {
        match (path.strip_prefix(self.project()), path.strip_prefix(&self.home)) {
            (Ok(rest), _) if rest != "" => printable(rest.display()),
            (_, Ok(rest)) => printable(format!("~/{}", rest.display())),
            _ => printable(path.display()),
        }
    }

    /// Whether a refused write to `path` may become a proposal, for the user to see and accept.
    ///
    /// An unreadable file never does. A write of identical content succeeds, so the jail could use
    /// that as an oracle for what the file holds.
    pub fn is_proposable(&self, path: &CanonicalPath, refusal: &Refusal) -> bool {
        let is_protected = match refusal {
            Refusal::Sensitive { class, .. } => class.is_persistence(),
            Refusal::Git(_) => {
                let in_git = path.below(&self.git_directory).unwrap_or(Path::new(""));
                in_git.parent() == Some("hooks".as_ref())
                    || ["config", "info/attributes"].iter().any(|it| in_git == *it)
            }
            _ => false,
        };
        is_protected
            && self.is_in_writable_workspace(path)
            // When the workspace is `~`, the user's own dotfiles are still not project files.
            && !self.class_paths.is_in_registry(path)
            && self.decide(Access::Read, path).is_ok()
    }

    /// Whether `path` is a workspace file, outside any git directory, that a write rule covers.
    pub fn would_grant_write(&self, path: &CanonicalPath) -> bool {
        self.is_in_writable_workspace(path) && layout::role(path) == Role::Ordinary
    }

    /// Whether `path` is a workspace file that a rule covers, leaving sensitive classes aside.
    pub fn would_grant_read(&self, path: &CanonicalPath) -> bool {
        self.in_workspace(path)
            && self.rules.iter().any(|rule| !rule.private && !rule.system && rule.path.covers(path))
    }

    fn is_in_writable_workspace(&self, path: &CanonicalPath) -> bool {
        self.in_workspace(path)
            && self.rules.iter().any(|rule| rule.writes_to_host() && rule.path.covers(path))
    }
}
