//! The client's fixed names: its own, and those of its directories and files.

/// The client's name, for messages.
pub const PRODUCT: &str = "Claude Code";
/// The name of the client's model, for messages.
pub const AGENT: &str = "Claude";
/// The client's executable.
pub const PROGRAM: &str = "claude";

/// The client's directory in a project, and by default in the home directory.
pub const CONFIG_DIR: &str = ".claude";
/// The skills of a project, or of any directory in one.
pub const SKILLS_DIR: &str = ".claude/skills";
/// Where the client creates git worktrees in a project.
pub const WORKTREES_DIR: &str = ".claude/worktrees";
/// The directory that marks a plugin or a marketplace, and holds its manifest.
pub const PLUGIN_DIR: &str = ".claude-plugin";
pub const PLUGIN_MANIFEST: &str = ".claude-plugin/plugin.json";
pub const MARKETPLACE_MANIFEST: &str = ".claude-plugin/marketplace.json";

/// Where an organisation keeps its managed settings.
pub const MANAGED_DIR: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// Starts the name of a skill that is synced from the user's account. The client accepts the bare
/// name too.
pub const SYNCED_PREFIX: &str = "anthropic-skills:";
