//! The types of the table of sensitive classes.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Secrets,
    Ssh,
    CloudCreds,
    ShellRc,
    AgentConfig,
    GitHooks,
    Browser,
    Keychain,
    LaunchAgents,
    PackageManagers,
    History,
    EditorConfig,
}

/// What is in one class. Writing to it is always sensitive.
pub struct ClassSpec {
    pub class: Class,
    pub name: &'static str,
    /// What the class holds, as a noun phrase for a dialog.
    pub about: &'static str,
    pub read_is_sensitive: bool,
    /// Fixed paths. Those in the client's config directory follow it when the user moves it.
    pub places: &'static [&'static str],
    /// Names that are protected in any directory. One may have several components, and with a
    /// trailing `/` it covers everything below it too.
    pub names: &'static [&'static str],
}
