//! Where a filesystem rule came from.
//!
//! A rule carries its origin as a label, [`FsRule::source`](super::FsRule::source), which is part
//! of the output of `skilljail compile --json`. Only this file knows the labels' format.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuleOrigin<'a> {
    /// An entry of the manifest, such as `~/notes` under the key `fs.read`.
    Manifest { key: &'a str, entry: &'a str },
    /// A preset that the manifest uses, by name.
    Preset(&'a str),
    /// The operating system's programs, libraries and data.
    System,
    /// What the jail provides itself, such as `/proc` and `/dev`.
    Jail,
    /// The skill's own directory.
    Skill,
    /// The skill's own directory, made writable by `/skilljail dev`.
    Development,
    /// The client's files for one session, such as saved tool output.
    ClientFiles,
    /// The files that an allowed program needs in order to start.
    Program,
    /// The git directory of a linked worktree or a submodule, which lies outside the workspace.
    GitDirectory,
    /// The files that a SkillJail helper, such as the MCP file server, needs in order to start.
    Helper,
}

const PRESET_KEY: &str = "uses";

const IMPLICIT: [(RuleOrigin, &str); 8] = [
    (RuleOrigin::System, "the system"),
    (RuleOrigin::Jail, "the jail"),
    (RuleOrigin::Skill, "the skill itself"),
    (RuleOrigin::Development, "skilljail dev"),
    (RuleOrigin::ClientFiles, "the client's own files"),
    (RuleOrigin::Program, "an allowed program"),
    (RuleOrigin::GitDirectory, "the workspace's repository"),
    (RuleOrigin::Helper, "the file tools"),
];

impl<'a> RuleOrigin<'a> {
    /// A manifest's label always starts with its key, so no entry can pose as an implicit rule.
    pub(super) fn from_label(label: &'a str) -> Self {
        match (IMPLICIT.iter().find(|(_, known)| *known == label), label.split_once(": ")) {
            (Some((origin, _)), _) => *origin,
            (None, Some((PRESET_KEY, name))) => Self::Preset(name),
            (None, Some((key, entry))) => Self::Manifest { key, entry },
            (None, None) => Self::Manifest { key: "", entry: label },
        }
    }
}

/// The label.
impl fmt::Display for RuleOrigin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Manifest { key, entry } => write!(f, "{key}: {entry}"),
            Self::Preset(name) => write!(f, "{PRESET_KEY}: {name}"),
            implicit => {
                let row = IMPLICIT.iter().find(|(origin, _)| origin == implicit);
                f.write_str(row.ok_or(fmt::Error)?.1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_origin_reads_back_from_its_label() {
        let written = [
            RuleOrigin::Preset("npm"),
            RuleOrigin::Manifest { key: "fs.read", entry: "~/a: b" },
            RuleOrigin::Manifest { key: "fs.read", entry: "the client's own files" },
        ];
        for origin in IMPLICIT.map(|(origin, _)| origin).into_iter().chain(written) {
            assert_eq!(RuleOrigin::from_label(&origin.to_string()), origin);
        }
    }
}
