//! Builds the environment of a jailed program from an allowlist, starting with nothing.

use super::Policy;
use crate::access::Access;
use crate::client::vars;
use crate::env_vars::{is_passed_unasked, is_plain, is_reserved};
use crate::host_env::Env;
use crate::keys::KeyService;
use crate::path::CanonicalPath;
use crate::skill::Skill;
use crate::system::{DATA, GIT_CONFIG, PROXY_PORT, SHM, TMP};

/// Variables that move a tool's cache, each with its directory in `$DATA`. The user's own caches
/// are never writable. These are not left to presets, since `npm test` or `cargo build` needs a
/// cache even when no registry is allowed.
const CACHES: [(&str, &str); 5] = [
    ("XDG_CACHE_HOME", "cache"),
    ("npm_config_cache", "npm"),
    ("CARGO_HOME", "cargo"),
    ("GOPATH", "go"),
    ("MPLCONFIGDIR", "matplotlib"),
];

const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];

impl Policy {
    /// The environment of a jailed program that would have had `outside` with no jail.
    pub fn environment(&self, skill: &Skill, outside: &Env) -> Env {
        let mut env = outside.clone();
        env.retain(|name, value| {
            let is_granted = self.env.contains(name)
                || (self.plain_variables.contains(name) && is_plain(name, value));
            // A plugin's hooks tell by this which session a state file belongs to.
            let is_for_state = name == vars::SESSION_ID && self.files.keeps_plugin_state();
            is_passed_unasked(name, value) || (is_granted && !is_reserved(name)) || is_for_state
        });
        for (alias, original) in &self.variables.aliases {
            env.extend(env.get(original).map(|value| (alias.clone(), value.clone())));
        }
        env.extend(self.variables.set.clone());
        env.extend(self.setup.variables.clone());
        let mut set = |name: &str, value: &str| drop(env.insert(name.into(), value.into()));
        let is_writable = |path: &CanonicalPath| self.files.decide(Access::Write, path).is_ok();

        let path = self.programs.path.iter().map(|dir| dir.to_string_lossy());
        let path: Vec<_> = path.chain(self.variables.path.iter().map(Into::into)).collect();
        set("PATH", &path.join(":"));
        // A shell needs a temporary file for a long here-document, even if `$TMP` is not granted.
        let tmp = if is_writable(&CanonicalPath::in_jail(TMP)) { TMP } else { SHM };
        set("TMPDIR", tmp);
        set("TMPPREFIX", &format!("{tmp}/zsh"));
        for (name, dir) in CACHES {
            let dir = CanonicalPath::in_jail(DATA).child(dir);
            if is_writable(&dir) {
                set(name, &dir.to_string_lossy());
            }
        }
        for name in PROXY_VARIABLES {
            set(name, &format!("http://127.0.0.1:{PROXY_PORT}"));
        }
        // The jail has its own loopback interface, onto which allowed host ports are forwarded.
        for name in ["NO_PROXY", "no_proxy"] {
            set(name, "localhost,127.0.0.1,::1");
        }
        set("npm_config_update_notifier", "false");
        set("PYTHONDONTWRITEBYTECODE", "1");
        set("GIT_CONFIG_GLOBAL", GIT_CONFIG);
        set("GIT_CONFIG_NOSYSTEM", "1");
        if self.keys.contains(&KeyService::SshAgent) {
            set("SSH_AUTH_SOCK", KeyService::SshAgent.socket());
        }
        set("SKILLJAIL_SKILL", &skill.name);
        set("SKILLJAIL_DATA", DATA);
        set(vars::SKILL_DIR, &skill.root.to_string_lossy());
        env
    }
}
