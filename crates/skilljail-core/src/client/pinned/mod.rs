//! Pinned copies of plugins, whose commands start through SkillJail's [wrapper](super::wrapper).
//!
//! The client loads each directory in `CLAUDE_CODE_PLUGIN_DIRS` as a plugin, and prefers it to an
//! installed one of the same name. So the names of skills, commands and tools do not change.

mod copy;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use copy::{Keep, make_copy};

use super::plugin_code::{CodeKind, PluginCommand};
use super::wrapper::SetupPaths;
use super::{jail_env, vars};
use crate::host_env::HostEnv;
use crate::input::{read_optional_json, read_prefix};
use crate::path::CanonicalPath;
use crate::skill::{Listing, Skill};

/// The file in a copy that holds its [`CopyRecord`].
const PIN_FILE: &str = ".claude-plugin/skilljail.json";

/// What a copy says about itself. It depends only on the plugin's files, so it is part of their hash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CopyRecord {
    /// See [`Original::origin`](super::originals::Original::origin). The copy's skills keep their IDs, and so their approvals.
    pub origin: String,
    pub commands: Vec<PluginCommand>,
    /// A phrase for each remote MCP server, with the variables that the client sends it.
    pub remote: Vec<String>,
    /// A phrase for each thing that no jail can hold.
    pub unjailable: Vec<String>,
    /// The skills and commands whose frontmatter was rewritten.
    pub definitions: Vec<PathBuf>,
}

impl CopyRecord {
    /// `None` unless `root` is one of SkillJail's copies. Any plugin could ship a file of that name.
    pub fn of(host: &HostEnv, root: &Path) -> Option<Self> {
        let plugins = CanonicalPath::resolve(&SetupPaths::new(host).plugins).ok()?;
        (root.parent() == Some(&plugins)).then(|| Self::in_dir(root))?
    }

    pub fn in_dir(root: &Path) -> Option<Self> {
        serde_json::from_value(read_optional_json(root.join(PIN_FILE))).ok()
    }

    pub fn has_code(&self) -> bool {
        !(self.commands.is_empty() && self.remote.is_empty() && self.unjailable.is_empty())
    }

    /// Whether the hooks in `skill`'s frontmatter go through the wrapper.
    pub(crate) fn wraps_hooks_of(host: &HostEnv, skill: &Skill) -> bool {
        skill.plugin.as_ref().is_some_and(|root| {
            let (file, pin) = (skill.instructions_file(), Self::of(host, root).unwrap_or_default());
            pin.definitions.iter().any(|definition| root.join(definition) == file)
        })
    }

    /// Whether `tool` belongs to one of the MCP servers that start in a jail.
    pub fn serves_tool(&self, plugin: &str, tool: &str) -> bool {
        let is_kept = |c: char| c.is_ascii_alphanumeric() || c == '-';
        let mut servers = self.commands.iter().filter(|it| it.kind == CodeKind::McpServer);
        servers.any(|server| {
            let name = format!("plugin_{plugin}_{}", server.name).replace(|c| !is_kept(c), "_");
            tool.strip_prefix(&format!("mcp__{name}__")).is_some_and(|rest| !rest.contains("__"))
        })
    }
}

/// The client's variables that `files` name and that no jail gets. A hook that lacks one of them
/// usually fails silently.
pub fn withheld_in<'a>(files: impl IntoIterator<Item = &'a Path>) -> Vec<&'static str> {
    let texts = files.into_iter().filter_map(|file| read_prefix(file, 256 << 10).ok());
    let text = String::from_iter(texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    [vars::ENV_FILE, jail_env::API_KEY].into_iter().filter(|name| text.contains(name)).collect()
}

/// [`withheld_in`], for the scripts of the plugin at `root`.
pub fn withheld_from(root: &CanonicalPath) -> Vec<&'static str> {
    let files = Listing::of(root).files;
    let is_script = |file: &&CanonicalPath| {
        file.extension().is_none_or(|it| it != "md") && !file.is_within(&root.child("skills"))
    };
    withheld_in(files.iter().filter(is_script).take(200).map(|file| &**file))
}
