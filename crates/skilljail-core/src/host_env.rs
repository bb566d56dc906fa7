//! The facts about the host that a policy depends on: its directories and environment variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::client::{names, vars};
use crate::path::CanonicalPath;
use crate::text::printable;

/// Environment variables by name.
pub type Env = BTreeMap<String, String>;

/// SkillJail's executable, and then the separate programs that version 0.1.0 installed beside it.
pub const BINARIES: [&str; 9] = [
    "skilljail",
    "session-start",
    "pre-skill",
    "pre-bash",
    "pre-fs",
    "post-tool",
    "stop",
    "file-tools",
    "drafter",
];

/// The default state directory, below the home directory.
const STATE_DIR: &str = ".skilljail";

#[derive(Debug, thiserror::Error)]
pub enum HostEnvError {
    #[error("{0} must be set to an absolute path")]
    NotAbsolute(&'static str),
    #[error("cannot resolve {0}: {1}")]
    Unresolved(&'static str, std::io::Error),
}

#[derive(Clone, Debug)]
pub struct HostEnv {
    pub home: CanonicalPath,
    /// SkillJail's own state, `~/.skilljail` unless `SKILLJAIL_HOME` moves it.
    pub state: CanonicalPath,
    /// The same as [`Self::client_dir`].
    pub claude: CanonicalPath,
    /// The directory that holds the running SkillJail binary.
    pub install: PathBuf,
    pub env: Env,
}

impl HostEnv {
    pub fn new(env: Env, install: PathBuf) -> Result<Self, HostEnvError> {
        let locate = |name: &'static str, default: Option<PathBuf>| {
            let set = env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
            let path = set.or(default).filter(|path| path.is_absolute());
            CanonicalPath::resolve(&path.ok_or(HostEnvError::NotAbsolute(name))?)
                .map_err(|error| HostEnvError::Unresolved(name, error))
        };
        let home = locate("HOME", None)?;
        let state = locate("SKILLJAIL_HOME", Some(home.join(STATE_DIR)))?;
        let claude = locate(vars::CONFIG_DIR, Some(home.join(names::CONFIG_DIR)))?;
        Ok(Self { home, state, claude, install, env })
    }

    /// Reads this process's environment. Libraries take a `HostEnv` and never call this.
    pub fn current() -> Result<Self, HostEnvError> {
        let env = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let mut install = std::env::current_exe()
            .map_err(|error| HostEnvError::Unresolved("SkillJail's own binary", error))?;
        install.pop();
        Self::new(env.collect(), install)
    }

    /// The client's own directory. [`crate::client::paths`] names what is in it.
    pub fn client_dir(&self) -> &CanonicalPath {
        &self.claude
    }

    /// Whether `SKILLJAIL_HOME`, or a symlink, moves the state from its default directory.
    pub fn state_is_moved(&self) -> bool {
        *self.state != *self.home.join(STATE_DIR)
    }

    /// The root of SkillJail's plugin, if the running binary is part of one.
    pub fn plugin(&self) -> Option<&Path> {
        self.install.ancestors().nth(2).filter(|root| root.join("hooks/launch").exists())
    }

    /// Where `skilljail install` keeps its copies of the plugin's launcher and command.
    pub fn standalone(&self) -> PathBuf {
        self.client_dir().join("skilljail")
    }

    /// An environment variable's value; an empty one counts as unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// How advice spells SkillJail's command. Inside the client, the user types it with a slash.
    pub fn command_name(&self) -> &'static str {
        if self.var(vars::SESSION_ID).is_some() { "/skilljail" } else { "skilljail" }
    }

    /// The absolute entries of a colon-separated variable such as `PATH`.
    pub fn path_list(&self, name: &str) -> Vec<PathBuf> {
        let entries = self.var(name).unwrap_or_default().split(':');
        entries.filter(|entry| entry.starts_with('/')).map(PathBuf::from).collect()
    }

    /// `text` with a leading `~` replaced by the home directory.
    pub fn expand(&self, text: &str) -> PathBuf {
        match text.strip_prefix("~/") {
            Some(rest) => self.home.join(rest.trim_start_matches('/')),
            None if text == "~" => self.home.to_path_buf(),
            None => text.into(),
        }
    }

    /// A path for a message: printable, and with `~` for the home directory.
    pub fn show(&self, path: &Path) -> String {
        printable(self.abbreviate(path))
    }

    /// `path` with `~` for the home directory. It is not yet safe to show.
    pub fn abbreviate(&self, path: &Path) -> String {
        match path.strip_prefix(&self.home) {
            Ok(rest) if rest.as_os_str().is_empty() => "~".into(),
            Ok(rest) if self.home.parent().is_some() => format!("~/{}", rest.display()),
            _ => path.display().to_string(),
        }
    }
}
