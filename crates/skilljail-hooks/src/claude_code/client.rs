//! Claude Code's answers to the questions that decisions ask.

use std::path::{Path, PathBuf};

use anyhow::Result;
use skilljail_core::client::{Invocation, names, shell_shim, vars, wrapper};
use skilljail_core::host_env::HostEnv;
use skilljail_store::session::Session;
use skilljail_store::session_state::ClientInfo;

use super::payload::Payload;
use super::{dialogs, directories, process, settings, shell, skills, transcript};
use crate::adapter::{Adapter, AgentDefinition, DialogTopic, History, Vocabulary};

pub struct ClaudeCode<'a> {
    pub host: &'a HostEnv,
    pub session: Session<'a>,
    pub payload: &'a Payload,
}

impl Adapter for ClaudeCode<'_> {
    fn vocabulary(&self) -> &'static Vocabulary {
        &Vocabulary {
            client: names::PRODUCT,
            model: names::AGENT,
            shell_tool: "Bash",
            write_tool: "Write",
            edit_tool: "Edit",
            clear_command: "/clear",
            rewind_command: "/rewind",
            plugin_command: "/plugin",
            reload_command: "/reload-plugins",
            continue_flag: "--continue",
        }
    }

    fn describe(&self) -> ClientInfo {
        ClientInfo {
            files: directories::session_files(self.host, self.payload),
            env_file: shell::env_file(&self.session, self.payload),
            ..process::describe(self.host, self.payload)
        }
    }

    fn invocation(&self, client: &ClientInfo) -> Invocation {
        process::invocation(self.host, client)
    }

    fn session_variable(&self) -> &'static str {
        vars::SESSION_ID
    }

    fn install_warning(&self) -> Option<String> {
        settings::outdated_hooks(self.host)
    }

    fn loads_pinned_copies(&self) -> bool {
        wrapper::client_loads_copies(self.host)
    }

    fn disabling_key(&self, file: &Path) -> Option<String> {
        settings::disabling_key(self.host, self.payload, file)
    }

    fn history(&self) -> Result<History> {
        transcript::history(self.payload)
    }

    fn shows_dialog(&self, topic: DialogTopic) -> bool {
        dialogs::is_shown(self.host, self.payload, topic)
    }

    fn install_shim(&self, client: &ClientInfo) -> Result<()> {
        client.env_file.iter().try_for_each(|file| shell::write_shim(&self.session, file))
    }

    fn has_shim(&self, client: &ClientInfo) -> bool {
        client.env_file.as_ref().is_some_and(|file| shell::holds_shim(&self.session, file))
    }

    fn needs_guard(&self, client: &ClientInfo) -> bool {
        shell::needs_guard(self.host, self.payload, client)
    }

    fn is_sandboxed(&self, client: &ClientInfo) -> bool {
        shell::is_sandboxed(self.host, client)
    }

    fn inert(&self, request: &str) -> String {
        shell_shim::inert(request)
    }

    fn can_guard(&self, command: &str) -> bool {
        !shell_shim::may_close_guard(command) || shell::parses_alone(self.host, command)
    }

    fn guarded(&self, command: &str, token: &str) -> String {
        shell_shim::guarded(command, token)
    }

    fn marked(&self, request: &str, token: &str) -> String {
        shell_shim::marked(request, token)
    }

    fn memory_directory(&self) -> Option<PathBuf> {
        Some(directories::memory(self.payload))
    }

    fn is_plan_file(&self, path: &Path) -> bool {
        directories::is_plan_file(self.host, path)
    }

    fn is_skill_directory(&self, directory: &Path) -> bool {
        directories::is_skill_directory(self.host, directory)
    }

    fn may_hold_skills(&self, directory: &Path) -> bool {
        directories::may_hold_skills(directory)
    }

    fn is_builtin_skill(&self, name: &str) -> bool {
        skills::BUNDLED.contains(&name)
    }

    fn may_run_in_subagent(&self, instructions: &str) -> bool {
        skills::may_run_in_subagent(instructions)
    }

    fn agent_definition(&self, text: &str) -> AgentDefinition {
        skills::agent_definition(text)
    }
}
