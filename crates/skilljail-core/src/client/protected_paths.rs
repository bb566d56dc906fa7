//! The client's files that a jail must not reach: its rows of the [sensitive classes](crate::classes).

use super::names::PLUGIN_DIR;

/// Stands for the client's config directory in these tables, wherever the user has moved that.
pub(crate) const CONFIG_DIR: &str = "~/.claude";

/// Logins, and files that hold copies of the user's environment variables or tokens.
pub(crate) const SECRETS: &[&str] = &[
    "~/.claude.json",
    "~/.claude/.claude.json",
    "~/.claude/.credentials.json",
    "~/.claude/backups",
    "~/.claude/settings.json",
    "~/.claude/sessions",
    "~/.claude/session-env",
    "~/.claude/ide",
    "~/.claude/shell-snapshots",
    "~/Library/Application Support/Claude",
];

/// The user's settings, skills and instructions, which every later session obeys.
pub(crate) const AGENT_CONFIG: &[&str] = &[CONFIG_DIR, "~/.claude.json"];

/// Transcripts, and copies of what was edited or pasted.
pub(crate) const HISTORY: &[&str] = &[
    "~/.claude/projects",
    "~/.claude/history.jsonl",
    "~/.claude/file-history",
    "~/.claude/paste-cache",
    "~/.claude/debug",
    "~/Library/Caches/claude-cli-nodejs",
];

/// The directories of SkillJail's own plugin through which the client starts SkillJail.
pub(crate) const PLUGIN_ENTRY_DIRS: [&str; 3] = ["hooks", "commands", PLUGIN_DIR];

/// Any one of the client's worktrees in a project.
pub(crate) const ANY_WORKTREE: &str = ".claude/worktrees/*";
