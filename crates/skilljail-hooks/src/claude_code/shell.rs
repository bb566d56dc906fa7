//! How Claude Code's shell commands reach the jail.
//!
//! Its shell sources an env file before each command, and the shim in that file passes the command
//! to `skilljail exec`. Where that might not happen, the command is also wrapped in a guard: an `if`
//! that runs nothing outside a jail.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use skilljail_core::client::{paths, sandbox, vars};
use skilljail_core::host_env::HostEnv;
use skilljail_core::input::{list_dir, read_optional};
use skilljail_store::session::Session;
use skilljail_store::session_state::ClientInfo;

use super::payload::{HookEvent, Payload};

/// The version that the tests run against, as Claude Code names itself to a hook.
const TESTED_VERSION: &str = "claude-code_2-1-358_";

/// Only a `SessionStart` hook is told the env file's path. Any other has to search for the shim,
/// which it does when the session's state has been lost.
pub fn env_file(session: &Session, payload: &Payload) -> Option<PathBuf> {
    let host = session.store.machine;
    if payload.event() == HookEvent::SessionStart {
        return host.var(vars::ENV_FILE).map(PathBuf::from);
    }
    list_dir(paths::session_env(host, &session.id)).into_iter().find(|it| holds_shim(session, it))
}

pub fn write_shim(session: &Session, env_file: &Path) -> Result<()> {
    skilljail_store::create_private_dir(env_file.parent().unwrap_or(env_file))?;
    fs::write(env_file, session.env_file_text())
        .with_context(|| format!("cannot write {}", env_file.display()))
}

pub fn holds_shim(session: &Session, env_file: &Path) -> bool {
    read_optional(env_file).is_some_and(|text| text.contains(&session.env_file_snippet()))
}

/// Claude Code matches its permission rules against the rewritten text, so it asks about some
/// guarded commands, such as any pipeline, that it would have let run. The guard is therefore used
/// only where it adds no question, or where the shim is not known to work.
pub fn needs_guard(host: &HostEnv, payload: &Payload, client: &ClientInfo) -> bool {
    let shim_works = client.has_handed_over
        || host.var(vars::AGENT_VERSION).is_some_and(|it| it.starts_with(TESTED_VERSION));
    // Claude Code's own sandbox can hide the flag file that the shim tests.
    !shim_works || payload.permission_mode == "bypassPermissions" || is_sandboxed(host, client)
}

pub fn is_sandboxed(host: &HostEnv, client: &ClientInfo) -> bool {
    let flags = super::process::invocation(host, client).configs;
    let by_flag = |config: &String| {
        let text = read_optional(client.project.join(config)).unwrap_or_else(|| config.clone());
        serde_json::from_str(&text)
            .is_ok_and(|json: serde_json::Value| json["sandbox"]["enabled"] == true)
    };
    sandbox::enabled_by(host, &client.project).is_some() || flags.iter().any(by_flag)
}

/// Has the client's kind of shell check the syntax of `command`, with `-n`. An unmatched `fi` would
/// put the rest of the command outside the guard.
pub fn parses_alone(host: &HostEnv, command: &str) -> bool {
    let zsh = host.var(vars::SHELL).or(host.var("SHELL")).filter(|shell| shell.ends_with("zsh"));
    let (shell, no_startup_files) = zsh.map_or(("bash", "--norc"), |zsh| (zsh, "-f"));
    Command::new(shell)
        .args([no_startup_files, "-n", "-c", command])
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .is_ok_and(|status| status.success())
}
