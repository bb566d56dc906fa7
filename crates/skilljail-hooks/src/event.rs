//! What happened in the client, in terms that fit any client.
//!
//! An adapter builds one [`Event`] and its [`Origin`] from each hook payload. Paths in them are
//! absolute and spelled as the client will open them, with symlinks not yet resolved.

use std::path::PathBuf;

use skilljail_core::policy::Access;

/// The facts that come with every event. An id that does not apply to the event is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The directory that a command or a relative path starts from.
    pub cwd: PathBuf,
    /// Changes with each turn of the main conversation.
    pub turn_id: String,
    /// The tool call that the event is about. It is the same before and after the call.
    pub call_id: String,
    /// The id of the subagent that caused the event, or `None` in the main conversation.
    pub subagent: Option<String>,
    /// The name of the agent definition that is running, if there is one.
    pub agent_name: Option<String>,
    pub client_pid: Option<i32>,
    /// Whether the client can put a hook's question to a person.
    pub can_ask: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    SessionStart(StartKind),
    SessionEnd,
    /// A prompt is about to begin a turn.
    Prompt(Prompt),
    /// A prompt is SkillJail's own command, `/skilljail`.
    UserCommand(UserCommand),
    /// A prompt invokes a skill by name, and the client is about to load it.
    TypedSkill(TypedSkill),
    /// A prompt invokes one of the client's built-in commands or skills.
    BuiltinCommand,
    InlineShell(InlineShell),
    /// The model wants to call a tool, which has not run yet.
    ToolCall(ToolCall),
    ToolFinished(ToolResult),
    /// All the tool calls of one model response have ended, and the model has not seen the results.
    BatchFinished(Vec<BatchedCall>),
    TurnEnd {
        /// False only if the client says that no subagent or command is still running.
        may_have_background_work: bool,
    },
    SubagentStart,
    SubagentEnd,
    /// A directory was added to the workspace. `None` if it is not certain that the user did that.
    DirectoryAdded(Option<PathBuf>),
    /// The client is about to reload one of its configuration files.
    ConfigChange(ConfigChange),
    /// A plugin may have been installed, removed or turned on.
    PluginsChanged,
    /// Something that SkillJail has no use for.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartKind {
    /// The client has started, with an empty conversation.
    Startup,
    /// A running client has begun an empty conversation.
    Cleared,
    /// An earlier conversation was resumed or forked, perhaps under a new session id.
    Continued,
    /// The conversation was summarised to save space, perhaps in the middle of a turn.
    Compacted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub text: String,
    /// The client wrote the prompt itself, to report on background work.
    pub is_notification: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UserCommand {
    /// What follows the command's name, not yet split into words.
    pub arguments: String,
    /// False in a headless run, which any script could have started.
    pub is_from_person: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypedSkill {
    pub name: String,
    /// The whole prompt, by which one that was scheduled is recognised.
    pub prompt: String,
}

/// A command in a skill's text, which the client runs as it loads the skill.
#[derive(Clone, Debug, PartialEq)]
pub struct InlineShell {
    pub command: String,
    pub skill: String,
    /// The skill comes with the client.
    pub is_builtin: bool,
    /// The id of the tool call that is loading the skill.
    pub loading_call: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    /// The client's name for the tool. Decisions show it and look it up in `tools.allow`, and
    /// never compare it with a name of their own.
    pub name: String,
    /// For a tool of an MCP server, the pattern for `tools.allow` that means all of that server's.
    pub server_tools: Option<String>,
    pub action: Action,
}

/// What a tool call would do.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    LoadSkill {
        name: String,
    },
    StartSubagent {
        agent_name: String,
        isolation: Option<Isolation>,
    },
    Shell {
        command: String,
        /// The same call also names a WebSocket, which the client would open outside the jail.
        opens_websocket: bool,
    },
    File(FileAccess),
    /// Sends a file to a language server, and asks that server about it.
    QueryCode(FileAccess),
    /// The client itself makes an HTTP GET request or opens a WebSocket.
    Fetch {
        url: String,
    },
    /// Sets a timer that submits a prompt later. `None` if the call carries no prompt.
    Schedule(Option<ScheduledPrompt>),
    /// Moves the session into a git worktree: the one at `path`, or else a new one.
    EnterWorktree {
        path: Option<PathBuf>,
    },
    /// Sends a message to a subagent or to another session.
    Message {
        recipient: String,
    },
    /// Affects nothing outside the conversation, as a to-do list does.
    ConversationOnly,
    /// The adapter does not know what the tool does.
    Unknown,
}

/// Where a subagent works, if not in the session's own directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Isolation {
    /// In a new git worktree of the project.
    Worktree,
    /// Somewhere that no jail covers, such as another machine.
    Elsewhere,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileAccess {
    pub operation: FileOperation,
    pub path: PathBuf,
    /// The client might open a different file from the one that `path` names.
    pub is_ambiguous: bool,
    /// A second path, which the client opens if `path` does not exist.
    pub fallback: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FileOperation {
    Read,
    /// Lists the names below a directory, and shows no content.
    List,
    /// Searches the content of a file, or of every file below a directory.
    Search,
    Write {
        change: FileChange,
        /// How much text the call carries.
        bytes: u64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum FileChange {
    /// The file's whole new content.
    Overwrite(String),
    /// Replaces each `old` by `new`. In a file with CRLF line endings, `\n` in either means CRLF.
    Replace { old: String, new: String },
    /// The result cannot be worked out beforehand.
    Opaque,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScheduledPrompt {
    pub text: String,
    /// The first file that the client would attach to the prompt, as the prompt spells it.
    pub attachment: Option<String>,
    pub kind: PromptKind,
}

/// What the client does with a prompt. A command comes with its first word, as it is written.
#[derive(Clone, Debug, PartialEq)]
pub enum PromptKind {
    /// Sends it to the model.
    Text,
    /// Runs it in the user's own shell.
    ShellCommand(String),
    /// Runs a skill, or a command of the client's.
    NamedCommand(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolResult {
    pub succeeded: bool,
    /// The file that the tool was to write.
    pub written: Option<PathBuf>,
    /// The URL that the client itself fetched, or tried to.
    pub fetched: Option<String>,
    /// The shell command that the client ran, after every hook's rewrite.
    pub command: Option<String>,
    /// The call returned as soon as its command had started.
    pub in_background: bool,
    /// The command reached `skilljail exec`, which refused to run it and said why.
    pub refused_by_runner: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BatchedCall {
    pub id: String,
    pub kind: BatchedKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BatchedKind {
    Edit(UncheckedEdit),
    LoadSkill,
    /// A shell command or a subagent, which can change directory or replace a symlink.
    RunCode,
    Other,
}

/// An edit for which the client compared the old text with the file before it called any hook.
#[derive(Clone, Debug, PartialEq)]
pub struct UncheckedEdit {
    /// Resolved against the working directory at the end of the batch.
    pub path: PathBuf,
    /// The model gave a relative path.
    pub was_relative: bool,
    /// The client rejected the edit by itself, so no hook saw it.
    pub was_rejected: bool,
    /// The client's answer names a similar file, since this one is missing.
    pub suggested_other_file: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigChange {
    pub file: Option<PathBuf>,
    /// The file belongs to the user or their organisation, and not to the project.
    pub is_users: bool,
}

impl Event {
    /// Whether the event comes from a prompt, and so may be the first of a new turn.
    pub fn is_prompt(&self) -> bool {
        matches!(
            self,
            Self::Prompt(_) | Self::UserCommand(_) | Self::TypedSkill(_) | Self::BuiltinCommand
        )
    }

    /// A label for the debug log. Unlike `Debug`, it leaves out prompts, commands and file content.
    pub fn label(&self) -> &'static str {
        match self {
            Self::SessionStart(_) => "session start",
            Self::SessionEnd => "session end",
            Self::Prompt(_) => "prompt",
            Self::UserCommand(_) => "user command",
            Self::TypedSkill(_) => "typed skill",
            Self::BuiltinCommand => "built-in command",
            Self::InlineShell(_) => "inline shell",
            Self::ToolCall(call) => call.action.label(),
            Self::ToolFinished(_) => "tool finished",
            Self::BatchFinished(_) => "batch finished",
            Self::TurnEnd { .. } => "turn end",
            Self::SubagentStart => "subagent start",
            Self::SubagentEnd => "subagent end",
            Self::DirectoryAdded(_) => "directory added",
            Self::ConfigChange(_) => "config change",
            Self::PluginsChanged => "plugins changed",
            Self::Other => "other event",
        }
    }
}

impl Action {
    fn label(&self) -> &'static str {
        match self {
            Self::LoadSkill { .. } => "skill load",
            Self::StartSubagent { .. } => "subagent call",
            Self::Shell { .. } => "shell command",
            Self::File(access) => match access.operation {
                FileOperation::Read => "file read",
                FileOperation::List => "file listing",
                FileOperation::Search => "file search",
                FileOperation::Write { .. } => "file write",
            },
            Self::QueryCode(_) => "code query",
            Self::Fetch { .. } => "fetch",
            Self::Schedule(_) => "schedule",
            Self::EnterWorktree { .. } => "worktree",
            Self::Message { .. } => "message",
            Self::ConversationOnly => "conversation-only tool",
            Self::Unknown => "other tool",
        }
    }
}

impl FileAccess {
    pub fn access(&self) -> Access {
        match self.operation {
            FileOperation::Write { .. } => Access::Write,
            _ => Access::Read,
        }
    }
}

impl FileOperation {
    /// Whether the tool only reads, and shows the model what it has read.
    pub fn reads_content(&self) -> bool {
        matches!(self, Self::Read | Self::Search)
    }
}

impl FileChange {
    /// What a file that holds `content` would hold afterwards, if that is certain.
    pub fn applied_to(&self, content: &[u8]) -> Option<String> {
        let (old, new) = match self {
            Self::Overwrite(text) => return Some(text.clone()),
            Self::Replace { old, new } => (old, new),
            Self::Opaque => return None,
        };
        let content = str::from_utf8(content).ok()?;
        let [old, new] = [old, new].map(|text| match content.contains("\r\n") {
            true => text.replace("\r\n", "\n").replace('\n', "\r\n"),
            false => text.clone(),
        });
        // An empty `old` creates a file, and matches nothing in one that has content.
        let is_found = content.contains(&old) && (content.is_empty() || !old.is_empty());
        is_found.then(|| content.replace(&old, &new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replaced(content: &str, old: &str, new: &str) -> Option<String> {
        FileChange::Replace { old: old.into(), new: new.into() }.applied_to(content.as_bytes())
    }

    #[test]
    fn a_replacement_keeps_the_files_line_endings() {
        assert_eq!(replaced("a\nb\n", "a\nb", "c\nd").unwrap(), "c\nd\n");
        assert_eq!(replaced("a\r\nb\r\n", "a\nb", "c\nd").unwrap(), "c\r\nd\r\n");
    }

    #[test]
    fn a_replacement_that_matches_nothing_has_no_known_result() {
        assert_eq!(replaced("a", "b", "c"), None);
        assert_eq!(replaced("a", "", "c"), None);
        assert_eq!(replaced("", "", "c").unwrap(), "c");
    }
}
