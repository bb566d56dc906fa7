//! Why the filesystem policy refused an access.

use std::fmt;

use crate::classes::Class;
use crate::git::layout::Role;

/// Code acts on the variant. The text in a variant is only ever shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No rule covers the path.
    NotGranted,
    /// An `fs.deny` rule covers the path. This is that rule's label.
    Denied(String),
    /// The path is in a sensitive class that no rule opens.
    Sensitive {
        class: Class,
        /// Whether a name that is protected in any directory matched, and not a fixed path.
        by_name: bool,
    },
    /// The path is SkillJail's own state or one of its programs.
    SkillJail,
    /// The file is executed or loaded outside the jail (R3). The text says what it is.
    RunsOutside(&'static str),
    /// The path is in the skill's directory, but left out of the hash that was approved.
    Unhashed,
    /// The path is in a git directory, where only an allowlist of names may be written.
    Git(Role),
    /// The path may be written, but not with this content. The text says what is wrong with it.
    Content(String),
}

impl Refusal {
    pub fn class(&self) -> Option<Class> {
        if let Self::Sensitive { class, .. } = self { Some(*class) } else { None }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotGranted => f.write_str("not granted"),
            Self::Denied(rule) => write!(f, "denied by {rule}"),
            Self::Sensitive { class, .. } => {
                write!(f, "protected as {class}: {}", class.spec().about)
            }
            Self::SkillJail => f.write_str("it is SkillJail's own"),
            Self::RunsOutside(what) => write!(f, "it is {what}"),
            Self::Unhashed => f.write_str("it is not covered by the skill's approval"),
            Self::Content(problem) => f.write_str(problem),
            Self::Git(_) => f.write_str("it could make git run a program outside the jail"),
        }
    }
}
