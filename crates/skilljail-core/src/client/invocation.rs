//! The client's command-line flags and environment, where they name files that it loads or runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::vars;

/// What one run of the client was started with, beyond its settings files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Invocation {
    /// The values of `--settings`, `--mcp-config` and `--agents`: each is a path or inline JSON.
    pub configs: Vec<String>,
    /// Files that flags add to the system prompt.
    pub prompts: Vec<PathBuf>,
    /// The values of `--plugin-dir`.
    pub plugin_folders: Vec<PathBuf>,
    /// The client's own `PATH`, which may differ from its shell's.
    pub search_path: String,
    /// Whether it loads plugins that SkillJail cannot inspect, as with `--plugin-url`.
    pub has_unseen_plugins: bool,
}

impl Invocation {
    /// The environment variables whose value chooses code to be run.
    #[rustfmt::skip]
    pub const CODE_VARIABLES: [&str; 8] = [
        "PATH", "BASH_ENV", "ENV", vars::SHELL, vars::SHELL_PREFIX, "LD_PRELOAD", "PYTHONSTARTUP", "NODE_OPTIONS",
    ];
}
