//! What a decision may ask about the client, beyond the event itself.
//!
//! These answers depend on the session's state, or cost file reads that most events do not need,
//! so they are not fields of the event.

use std::path::{Path, PathBuf};

use anyhow::Result;
use skilljail_core::client::Invocation;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::FsPolicy;
use skilljail_store::session_state::ClientInfo;

use crate::event::Isolation;

/// One client, during one hook call.
pub trait Adapter: Sync {
    fn vocabulary(&self) -> &'static Vocabulary;

    // The running client.

    /// Its process, project and directories. The session's state keeps the answer.
    fn describe(&self) -> ClientInfo;

    /// The flags and the `PATH` through which it reads or runs further files.
    fn invocation(&self, client: &ClientInfo) -> Invocation;

    /// The environment variable that tells the `skilljail` command which session it is in.
    fn session_variable(&self) -> &'static str;

    /// What is wrong with the way that the hooks are installed, if anything.
    fn install_warning(&self) -> Option<String>;

    /// Whether it was told to load the pinned copies of plugins.
    fn loads_pinned_copies(&self) -> bool;

    /// The key by which the configuration file that has just changed would turn SkillJail off.
    fn disabling_key(&self, file: &Path) -> Option<String>;

    /// What a continued conversation shows of earlier skills. It is asked at the first tool call,
    /// and must fail rather than answer from part of the conversation.
    fn history(&self) -> Result<History>;

    /// Whether the client is certain to show a hook's question about the current tool call.
    fn shows_dialog(&self, topic: DialogTopic) -> bool;

    // The way from its shell into the jail.

    /// Sets up the shim, which passes each of the client's shell commands to `skilljail exec`.
    fn install_shim(&self, client: &ClientInfo) -> Result<()>;

    fn has_shim(&self, client: &ClientInfo) -> bool;

    /// Whether a command might miss the shim, and must therefore be [guarded](Self::guarded).
    fn needs_guard(&self, client: &ClientInfo) -> bool;

    /// Whether its commands run in a sandbox of its own, in which the runner cannot work.
    fn is_sandboxed(&self, client: &ClientInfo) -> bool;

    /// A `skilljail request`, rewritten to succeed and do nothing.
    fn inert(&self, request: &str) -> String;

    /// False if `command` could break out of the guard.
    fn can_guard(&self, command: &str) -> bool;

    /// `command`, rewritten to carry its ticket's token and to run nothing outside a jail.
    fn guarded(&self, command: &str, token: &str) -> String;

    /// A `skilljail request`, rewritten to carry its ticket's token.
    fn marked(&self, request: &str, token: &str) -> String;

    // Its own files.

    /// Where the model keeps notes that later sessions load.
    fn memory_directory(&self) -> Option<PathBuf>;

    /// Whether `path` is in the place where the client keeps the plans of all sessions.
    fn is_plan_file(&self, path: &Path) -> bool;

    // Its skills and agents.

    /// Whether `directory` holds a skill, in a place that the client loads skills from.
    fn is_skill_directory(&self, directory: &Path) -> bool;

    /// Whether skills may be kept somewhere below `directory`, judging by its path alone.
    fn may_hold_skills(&self, directory: &Path) -> bool;

    /// Whether the client has a built-in skill of this name.
    fn is_builtin_skill(&self, name: &str) -> bool;

    /// Whether loading a skill with this text may start a subagent.
    fn may_run_in_subagent(&self, instructions: &str) -> bool;

    fn agent_definition(&self, text: &str) -> AgentDefinition;
}

/// The client's own words, for messages.
pub struct Vocabulary {
    pub client: &'static str,
    pub model: &'static str,
    pub shell_tool: &'static str,
    pub write_tool: &'static str,
    pub edit_tool: &'static str,
    /// What the user types to empty the conversation.
    pub clear_command: &'static str,
    /// What the user types to drop the latest turns.
    pub rewind_command: &'static str,
    /// What the user types to turn plugins on and off.
    pub plugin_command: &'static str,
    /// Loads the installed plugins afresh.
    pub reload_command: &'static str,
    /// The flag that starts the client in its last conversation.
    pub continue_flag: &'static str,
}

/// What a question is about. `named` is a path as the tool call gives it.
#[derive(Clone, Copy)]
pub enum DialogTopic<'a> {
    Command {
        runs_skill_script: bool,
    },
    /// A read of this file, which is part of a skill.
    SkillFile(&'a Path),
    /// A write to a protected file in the project.
    ProtectedFile {
        named: &'a Path,
        resolved: &'a CanonicalPath,
        files: &'a FsPolicy,
    },
    /// A write to `relative` in the memory directory.
    Memory {
        named: &'a Path,
        relative: &'a Path,
        project: &'a Path,
    },
    OtherTool,
}

/// What an earlier conversation shows of skills.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// The latest other session whose [`SESSION_MARK`] is in the conversation.
    pub parent_session: Option<String>,
    /// The directories of the skills that the client loaded, the latest last.
    pub skill_directories: Vec<PathBuf>,
}

/// Begins the note that the model gets with each skill. The session's id and `]` follow, so that a
/// fork of the conversation can find the session that it came from.
pub const SESSION_MARK: &str = "[SkillJail session ";

#[derive(Debug, Default, PartialEq)]
pub struct AgentDefinition {
    /// The names of the skills that the agent starts with.
    pub preloads: Vec<String>,
    pub isolation: Option<Isolation>,
}
