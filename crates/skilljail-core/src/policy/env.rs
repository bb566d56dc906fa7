//! The environment of a jailed program: built up from nothing, never filtered down.

use super::system::{DATA, GIT_CONFIG, PROXY_PORT, SHM, TMP};
use super::{Access, Policy};
use crate::host_env::{Env, HostEnv};
use crate::path::{CanonicalPath, name_matches};
use crate::presets::{self, Preset};
use crate::skill::Skill;

/// Passed to every jail, since none of them can hold a secret.
#[rustfmt::skip]
pub const HARMLESS_VARIABLES: [&str; 26] = [
    "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ",
    "TERM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "CLAUDECODE",
    // Without an editor that returns at once, `git commit` waits for ever.
    "GIT_EDITOR", "GIT_AUTHOR_*", "GIT_COMMITTER_*",
    // Where toolchains are.
    "NODE_PATH", "VIRTUAL_ENV", "PYTHONPATH", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "LD_LIBRARY_PATH", "LOCALE_ARCHIVE",
];

pub fn is_harmless(name: &str) -> bool {
    HARMLESS_VARIABLES.iter().any(|pattern| name_matches(pattern, name))
}

/// Never passed: the client's own key and sockets, and the user's proxy with its password.
const RESERVED: [&str; 6] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "CLAUDE_CODE_*",
    "SKILLJAIL_*",
    "*_PROXY",
];

/// The user's real caches are never writable, so tools are sent to the skill's own. These are not
/// in the presets, since `npm test` or `cargo build` needs them with no registry in reach.
const CACHES: [(&str, &str); 5] = [
    ("XDG_CACHE_HOME", "cache"),
    ("npm_config_cache", "npm"),
    ("CARGO_HOME", "cargo"),
    ("GOPATH", "go"),
    ("MPLCONFIGDIR", "matplotlib"),
];

#[derive(Clone, Debug, serde::Serialize)]
pub(super) struct Variables {
    set: Env,
    aliases: Env,
    path: Vec<String>,
}

impl Variables {
    pub fn of(presets: &[&Preset], machine: &HostEnv) -> Self {
        let expand = |value: &String| presets::expand(value, machine);
        let set = presets.iter().flat_map(|preset| &preset.set);
        Self {
            set: set.map(|(name, value)| (name.clone(), expand(value))).collect(),
            path: presets.iter().flat_map(|preset| &preset.path).map(expand).collect(),
            aliases: presets.iter().flat_map(|preset| preset.aliases.clone()).collect(),
        }
    }
}

pub fn is_reserved(name: &str) -> bool {
    RESERVED.iter().any(|pattern| name_matches(pattern, &name.to_uppercase()))
}

impl Policy {
    /// What a jailed program gets, given the environment `outside` that it would have had.
    pub fn environment(&self, skill: &Skill, outside: &Env) -> Env {
        let passed = |name: &str| {
            is_harmless(name)
                || (self.env.iter().any(|granted| granted == name) && !is_reserved(name))
        };
        let mut env: Env = outside
            .iter()
            .filter(|(name, _)| passed(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        for (alias, original) in &self.variables.aliases {
            env.extend(env.get(original).map(|value| (alias.clone(), value.clone())));
        }
        env.extend(self.variables.set.clone());
        let mut set = |name: &str, value: &str| drop(env.insert(name.into(), value.into()));
        let writable =
            |path: &str| self.files.decide(Access::Write, &CanonicalPath::assume(path)).is_ok();

        let path = self.programs.path.iter().map(|folder| folder.to_string_lossy());
        let path: Vec<_> = path.chain(self.variables.path.iter().map(Into::into)).collect();
        set("PATH", &path.join(":"));
        // A shell needs somewhere to put a long here-document, whatever the manifest says.
        let tmp = if writable(TMP) { TMP } else { SHM };
        set("TMPDIR", tmp);
        set("TMPPREFIX", &format!("{tmp}/zsh"));
        for (name, folder) in CACHES {
            let folder = format!("{DATA}/{folder}");
            if writable(&folder) {
                set(name, &folder);
            }
        }
        for name in
            ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"]
        {
            set(name, &format!("http://127.0.0.1:{PROXY_PORT}"));
        }
        // Loopback is the jail's own. A declared port of the host's is forwarded onto it.
        for name in ["NO_PROXY", "no_proxy"] {
            set(name, "localhost,127.0.0.1,::1");
        }
        set("npm_config_update_notifier", "false");
        set("PYTHONDONTWRITEBYTECODE", "1");
        set("GIT_CONFIG_GLOBAL", GIT_CONFIG);
        set("GIT_CONFIG_NOSYSTEM", "1");
        set("SKILLJAIL_SKILL", &skill.name);
        set("SKILLJAIL_DATA", DATA);
        set("CLAUDE_SKILL_DIR", &skill.root.to_string_lossy());
        env
    }
}
