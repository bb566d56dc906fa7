//! The identity of a question to the user, by which its answer is remembered.
//!
//! An id is made from what the question is about and never from its wording, so that rewording a
//! dialog cannot change which answers count.

use serde::{Deserialize, Serialize};
use skilljail_core::compose::Finding;
use skilljail_core::manifest::Grant;
use skilljail_core::skill::{Skill, sha256};

use crate::project::Holder;

/// Stored as one string: the kind's prefix, and then the subject.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct QuestionId {
    kind: Kind,
    subject: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Release,
    Approve,
    Apply,
    Grant,
    TypedLoad,
    Profile,
    Outside,
    /// A composition finding. Its key starts with the rule's number, so it needs no prefix.
    Finding,
}

impl Kind {
    const PREFIXED: [Self; 7] = [
        Self::Release,
        Self::Approve,
        Self::Apply,
        Self::Grant,
        Self::TypedLoad,
        Self::Profile,
        Self::Outside,
    ];

    /// These are part of the stored format.
    fn prefix(self) -> &'static str {
        match self {
            Self::Release => "release ",
            Self::Approve => "approve ",
            Self::Apply => "apply ",
            Self::Grant => "grant ",
            Self::TypedLoad => "load ",
            Self::Profile => "profile ",
            Self::Outside => "outside ",
            Self::Finding => "",
        }
    }
}

impl QuestionId {
    /// Whether to release the loaded skills. It may be asked once in each turn.
    pub fn release(turn: u64) -> Self {
        Self { kind: Kind::Release, subject: turn.to_string() }
    }

    /// Whether to approve the skill that was offered as `name`. It may be asked once in each turn.
    pub fn approve(name: &str, turn: u64) -> Self {
        Self { kind: Kind::Approve, subject: format!("{name} {turn}") }
    }

    /// Whether to write the proposals that `diff` shows.
    pub fn apply(diff: &str) -> Self {
        Self { kind: Kind::Apply, subject: sha256(diff.as_bytes()) }
    }

    /// Whether to give `holder` a rule.
    pub fn grant(holder: &Holder, grant: &Grant) -> Self {
        Self { kind: Kind::Grant, subject: format!("{} {grant}", holder.id) }
    }

    /// Whether to let `skill` be written.
    pub fn develop(skill: &Skill) -> Self {
        Self { kind: Kind::Grant, subject: format!("{} dev", skill.id) }
    }

    /// Whether to approve the project's profile. It may be asked once in a session.
    pub fn profile() -> Self {
        Self { kind: Kind::Profile, subject: String::new() }
    }

    /// Whether to run `command` with no jail.
    pub fn outside(command: &str) -> Self {
        Self { kind: Kind::Outside, subject: sha256(command.as_bytes()) }
    }

    /// Whether to accept a composition finding (R1, R4 or R6).
    pub fn finding(finding: &Finding) -> Self {
        Self { kind: Kind::Finding, subject: finding.key.clone() }
    }

    /// Whether to load a skill whose name the user typed, in spite of `findings`. For a skill whose
    /// files cannot be found, `runs_under` is the loaded skill whose permissions it would get.
    pub fn typed_load(name: &str, findings: &[Self], runs_under: Option<&Skill>) -> Self {
        let subject = serde_json::json!([name, findings, runs_under.map(|skill| &skill.id)]);
        Self { kind: Kind::TypedLoad, subject: sha256(subject.to_string().as_bytes()) }
    }

    /// Whether a skill can bring the question about at will, by provoking a denial.
    pub(super) fn is_provokable(&self) -> bool {
        matches!(self.kind, Kind::Grant | Kind::Apply | Kind::Outside)
    }
}

impl From<String> for QuestionId {
    fn from(stored: String) -> Self {
        let prefixed = Kind::PREFIXED.into_iter().find(|kind| stored.starts_with(kind.prefix()));
        let kind = prefixed.unwrap_or(Kind::Finding);
        Self { kind, subject: stored[kind.prefix().len()..].into() }
    }
}

impl From<QuestionId> for String {
    fn from(id: QuestionId) -> Self {
        format!("{}{}", id.kind.prefix(), id.subject)
    }
}
