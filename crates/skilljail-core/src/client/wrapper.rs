//! The wrapper: one shell script through which the client starts plugins' code and the user's hooks.
//!
//! A pinned copy names it in each command. It is also the client's `CLAUDE_CODE_SHELL_PREFIX`, and
//! so gets the hooks of files that SkillJail must not rewrite, such as a team's settings.

use std::path::PathBuf;

use super::vars;
use crate::host_env::HostEnv;
use crate::text::shell_quote;

/// The wrapper's first argument for a command of a pinned copy. The plugin's name and the
/// [command's ID](super::plugin_code::PluginCommand::id) follow.
pub const PLUGIN_CODE: &str = "--plugin-code";
/// The wrapper's first argument for a user's hook in exec form, whose program and arguments follow.
pub const USER_HOOK: &str = "--user-hook";

/// What `skilljail setup` keeps in the client's directory. Jails can read a copy there, and could
/// not in SkillJail's state directory.
pub struct SetupPaths {
    pub wrapper: PathBuf,
    /// Holds a second `skilljail`, for when the first has been removed.
    pub spare: PathBuf,
    /// Holds each pinned copy, by the plugin's name.
    pub plugins: PathBuf,
    /// Holds copies that are being made.
    pub staging: PathBuf,
    /// What was changed, and so what an undo must put back.
    pub record: PathBuf,
    pub root: PathBuf,
}

impl SetupPaths {
    pub fn new(host: &HostEnv) -> Self {
        let root = host.standalone().join("setup");
        let [wrapper, spare, plugins, staging, record] =
            ["run", "spare", "plugins", "staging", "record.json"].map(|name| root.join(name));
        Self { wrapper, spare, plugins, staging, record, root }
    }

    /// Whether the client would read the paths as they are. It splits
    /// `CLAUDE_CODE_PLUGIN_DIRS` at each colon, and `CLAUDE_CODE_SHELL_PREFIX` before a flag.
    pub fn are_usable(&self) -> bool {
        self.root.to_str().is_some_and(|it| !it.contains([':', '$']) && !it.contains(" -"))
    }

    /// The wrapper's text. `earlier_prefix` is the user's own prefix, which it takes the place of.
    pub fn script(&self, host: &HostEnv, earlier_prefix: Option<&str>) -> String {
        let [runner, spare] = [&host.install, &self.spare]
            .map(|dir| shell_quote(&dir.join("skilljail").to_string_lossy()));
        let earlier = earlier_prefix.map(|it| format!("exec {} \"$1\"", as_shell_words(it)));
        include_str!("wrapper.sh")
            .replace(": EARLIER_PREFIX", earlier.as_deref().unwrap_or(":"))
            .replace("runner=SPARE", &format!("runner={spare}"))
            .replace("runner=RUNNER", &format!("runner={runner}"))
    }
}

/// Whether the client that started this process was told to load the pinned copies.
pub fn client_loads_copies(host: &HostEnv) -> bool {
    host.path_list(vars::PLUGIN_DIRS).contains(&SetupPaths::new(host).plugins)
}

/// The client quotes a prefix up to its flags, and leaves those to the shell.
pub fn as_shell_words(prefix: &str) -> String {
    match prefix.rfind(" -") {
        Some(flags) => format!("{}{}", shell_quote(&prefix[..flags]), &prefix[flags..]),
        None => shell_quote(prefix),
    }
}

/// Whether the client started this process as an MCP server, and not as a hook or the status line.
pub fn is_for_server(host: &HostEnv) -> bool {
    // A client that another client's shell has started inherits that one's `CLAUDE_PID`.
    let launchers = host.var(vars::LAUNCHED_BY).unwrap_or_default();
    host.var(vars::PID).is_none()
        || host.var(vars::SESSION_ID).is_some_and(|session| launchers.contains(session))
}
