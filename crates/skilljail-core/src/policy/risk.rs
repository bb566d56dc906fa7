//! The risk summary: what a user should weigh before approving a policy. It enforces nothing.

use serde::{Deserialize, Serialize};

use super::rule::FsRule;
use crate::access::Access;
use crate::classes::Class;
use crate::manifest::{Grant, GrantKind};
use crate::net::HostRule;
use crate::text::printable;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Risk {
    /// Every grant that goes beyond the workspace.
    pub reach: Vec<Grant>,
    /// The sensitive classes that are opened, each with the access.
    pub classes: Vec<(Class, Access)>,
    /// Grants of the whole home directory, the whole disk or any host (R4).
    pub over_broad: Vec<String>,
    /// Warnings for the user, such as of a rule that has no effect on this host.
    pub notes: Vec<String>,
}

fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

impl Risk {
    pub(super) fn add_reach(&mut self, grant: Grant) {
        push_new(&mut self.reach, grant);
    }

    pub(super) fn add_over_broad(&mut self, grant: String) {
        push_new(&mut self.over_broad, grant);
    }

    pub(super) fn note(&mut self, note: String) {
        push_new(&mut self.notes, printable(note));
    }

    pub(super) fn add_classes(&mut self, rule: &FsRule) {
        for class in &rule.opens {
            push_new(&mut self.classes, (*class, rule.access));
        }
    }

    pub(super) fn add_host(&mut self, rule: &HostRule) {
        self.add_reach(Grant { kind: GrantKind::Net, value: rule.to_string() });
        if rule.is_any_host() {
            self.add_over_broad("net to any host".into());
        } else if rule.is_shared_host() {
            self.note(format!(
                "anyone can receive data at {rule}, so whatever the skill reads can leave that way"
            ));
        }
    }

    /// Whether the user must type the approval, and cannot just accept a dialog. That is so for a
    /// sensitive class or a secret.
    pub fn needs_typed_approval(&self) -> bool {
        !self.classes.is_empty() || self.reach.iter().any(Grant::is_secret)
    }
}
