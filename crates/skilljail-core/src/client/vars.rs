//! The names of the environment variables that the client sets or reads.

// Set by the client, for its hooks or its shell.

pub const SESSION_ID: &str = "CLAUDE_CODE_SESSION_ID";
/// `0` when nobody is there to answer a dialog, as with `claude -p`.
pub const SESSION_ATTENDED: &str = "CLAUDE_CODE_SESSION_ATTENDED";
/// The client's process ID.
pub const PID: &str = "CLAUDE_PID";
/// The path of the client's executable.
pub const EXECUTABLE: &str = "CLAUDE_CODE_EXECPATH";
/// The client's name and version.
pub const AGENT_VERSION: &str = "AI_AGENT";
pub const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";
pub const SKILL_DIR: &str = "CLAUDE_SKILL_DIR";
pub const PLUGIN_ROOT: &str = "CLAUDE_PLUGIN_ROOT";
/// A directory in which a plugin keeps what is to outlast its updates.
pub const PLUGIN_DATA: &str = "CLAUDE_PLUGIN_DATA";
/// The directories that a plugin's commands can refer to.
pub const DIRECTORIES: [&str; 3] = [PLUGIN_ROOT, PLUGIN_DATA, PROJECT_DIR];
/// Starts the name of each variable that holds one of a plugin's options.
pub const PLUGIN_OPTION: &str = "CLAUDE_PLUGIN_OPTION_";
/// What else a hook or a server is told of its surroundings. None of these is a secret.
#[rustfmt::skip]
pub const FOR_HOOKS: [&str; 6] = [
    SESSION_ID, "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_REMOTE", "CLAUDE_EFFORT", "CLAUDE_CODE_MCP_SERVER_NAME",
    "CLAUDE_CODE_MCP_SERVER_URL",
];
/// The sessions that have started this MCP server, or a client above it.
pub const LAUNCHED_BY: &str = "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS";
/// A file that the client's shell sources before each command. Only `SessionStart` hooks get it.
pub const ENV_FILE: &str = "CLAUDE_ENV_FILE";
/// A subdirectory of the session's temporary directory.
pub const NOTES_DIR: &str = "CLAUDE_CODE_CHILD_NOTES_DIR";

// Set by the user, or by a program that embeds the client.

/// Moves `~/.claude`.
pub const CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
/// The shell that runs the agent's commands.
pub const SHELL: &str = "CLAUDE_CODE_SHELL";
/// A command that wraps each of the agent's commands.
pub const SHELL_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// Plugin directories to load, as with `--plugin-dir`.
pub const PLUGIN_DIRS: &str = "CLAUDE_CODE_PLUGIN_DIRS";
/// Moves the plugin registry from `~/.claude/plugins`.
pub const PLUGIN_CACHE_DIR: &str = "CLAUDE_CODE_PLUGIN_CACHE_DIR";
/// Further, pre-populated plugin registries.
pub const PLUGIN_SEED_DIRS: &str = "CLAUDE_CODE_PLUGIN_SEED_DIR";
/// Set when the embedding program supplies skills that are not on disk.
pub const HOST_SKILL_CATALOG: &str = "CLAUDE_CODE_HOST_SKILL_CATALOG";
