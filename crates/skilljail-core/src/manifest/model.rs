//! The types of a manifest. The doc comments on their fields are also the descriptions in the
//! JSON Schema.

use serde::{Deserialize, Serialize};

use super::limits::Limits;
use crate::classes::Class;

/// One item of a list in a manifest, with its line for error messages. Equality ignores the line.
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
    /// Resource limits. They cannot exceed the user's settings, or else the defaults.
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
    /// Paths that are refused, whichever other rule covers them.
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
    /// Programs by name or path, and directories of programs.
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
    /// Names of environment variables that are passed in.
    pub pass: Vec<Entry>,
    /// Credentials that the skill may use at some hosts, and never sees.
    pub secret: Vec<SecretRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SecretRule {
    /// The environment variable. In the jail it holds a placeholder.
    pub name: String,
    /// The hosts to which the proxy sends the real value. `net.allow` must list them too.
    pub hosts: Vec<Entry>,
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

    /// Whether this manifest itself, and not one of its presets, declares `class`.
    pub fn declares(&self, class: Class) -> bool {
        self.declare.iter().any(|declaration| declaration.class == class)
    }
}
