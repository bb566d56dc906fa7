//! A manifest as its author wrote it: checked for form, and not yet resolved on any machine.

mod edit;
mod frontmatter;
#[cfg(test)]
mod json_schema;
mod limits;
mod rule_path;
mod schema;
mod secret;
mod yaml;

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use edit::{Grant, GrantKind, port_range};
pub use frontmatter::Frontmatter;
pub use limits::{Limit, Limits, UNLIMITED, parse_duration};
pub use rule_path::{Anchor, RulePath};
pub use secret::{SecretRule, describe_secret, split_secret};
pub(crate) use yaml::from_trusted;

use crate::classes::Class;
use crate::input;
use crate::text::printable;

#[allow(deprecated)]
pub use crate::compat::policy::secret_in_words;

pub const SIDECAR: &str = "skilljail.yaml";
pub const MAX_MANIFEST_BYTES: u64 = 64 << 10;

/// A mistake in a manifest: where it is, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ManifestError {
    pub file: PathBuf,
    /// Counted from 1; 0 when the mistake has no line.
    pub line: u64,
    pub problem: String,
    pub mend: String,
}

impl ManifestError {
    pub(crate) fn at(line: u64, problem: impl fmt::Display, mend: impl fmt::Display) -> Self {
        Self { file: PathBuf::new(), line, problem: printable(problem), mend: printable(mend) }
    }

    /// How to fix the mistake.
    pub fn hint(&self) -> &str {
        &self.mend
    }

    pub fn in_file(self, file: &Path) -> Self {
        Self { file: file.into(), ..self }
    }
}

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let file = printable(self.file.display());
        match self.line {
            0 if file.is_empty() => {}
            0 => write!(f, "{file}: ")?,
            line => write!(f, "{file}:{line}: ")?,
        }
        write!(f, "{}; {}", self.problem, self.mend)
    }
}

/// One item of a list, with the line that it came from.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Entry {
    pub text: String,
    #[serde(skip)]
    pub line: u64,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl From<&str> for Entry {
    fn from(text: &str) -> Self {
        Self { text: text.into(), line: 0 }
    }
}

/// The default grants nothing, which is what a sealed skill has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    /// Presets, each a bundle of rules for one tool.
    pub uses: Vec<Entry>,
    pub fs: Fs,
    pub net: Net,
    pub exec: Exec,
    pub env: EnvRules,
    pub tools: Allow,
    /// How much it may use. The user's settings, or else the defaults, are the ceiling.
    #[serde(skip_serializing_if = "Limits::is_empty")]
    pub limits: Limits,
    /// The sensitive classes that a rule of this manifest lies inside.
    pub declare: Vec<Declaration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Fs {
    /// Paths that may be read. Each starts with `/`, `~` or a variable such as `$WORKSPACE`.
    pub read: Vec<Entry>,
    /// Paths that may be read and changed.
    pub write: Vec<Entry>,
    /// Paths that stay closed, whatever else covers them.
    pub deny: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    /// Tools that work outside the jail, such as `mcp__linear__*`.
    pub allow: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Net {
    /// Hosts, such as `example.com`, `*.example.com`, `localhost:3000` or `GET pypi.org/simple/**`.
    pub allow: Vec<Entry>,
    /// Ports, or ranges such as `5173-5180`, at which the user's browser may reach the jail.
    pub listen: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Exec {
    /// Programs by name or path, and folders of programs.
    pub allow: Vec<Entry>,
    /// Whether a command may use a shell, and so pipes and redirections.
    pub shell: bool,
    /// Whether programs in the writable paths may run.
    pub project: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct EnvRules {
    /// Names of variables that are passed in.
    pub pass: Vec<Entry>,
    /// Credentials that the skill may use at some hosts, and never sees.
    pub secret: Vec<SecretRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    pub class: Class,
    /// What the skill needs it for, shown to whoever approves it.
    pub why: String,
}

impl Manifest {
    /// What an approved skill gets when it has no manifest.
    pub fn workspace_only() -> Self {
        Self { uses: vec!["workspace".into()], ..Self::default() }
    }

    /// Reads a manifest that is a file of its own. Its `permissions:` wrapper is optional.
    pub fn read(file: &Path) -> Result<Self, ManifestError> {
        let bytes = input::read_bytes(file, MAX_MANIFEST_BYTES).map_err(|error| {
            let mend = "a manifest is a readable text file of at most 64 KiB";
            ManifestError::at(0, error, mend).in_file(file)
        })?;
        Self::parse(&input::decode(&bytes)).map_err(|error| error.in_file(file))
    }

    pub fn parse(text: &str) -> Result<Self, ManifestError> {
        schema::document(&yaml::strict(text)?)
    }

    fn with_presets(&self) -> impl Iterator<Item = &Self> {
        let presets = self.uses.iter().filter_map(|entry| crate::presets::find(&entry.text));
        presets.map(|preset| &preset.permissions).chain([self])
    }

    pub fn allows_shell(&self) -> bool {
        self.with_presets().any(|part| part.exec.shell)
    }

    /// Its own and those of its presets, which is what a person must be shown.
    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.with_presets().flat_map(|part| &part.declare)
    }

    pub fn declares(&self, class: Class) -> bool {
        self.declare.iter().any(|declaration| declaration.class == class)
    }
}
