//! The sensitive classes: places that no wide rule grants by accident.
//!
//! A rule inside a class needs `declare`. A rule that merely covers one has it carved out, by
//! name, whether or not the path exists.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::host_env::HostEnv;
use crate::packages;
use crate::path::{FoldedPath, name_matches};

#[allow(deprecated)]
pub use crate::compat::policy::{Members, PACKAGE_FOLDERS};

/// The rows of `data/protected-names.tsv`, by class.
mod table {
    include!(concat!(env!("OUT_DIR"), "/protected_names.rs"));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    Secrets,
    Ssh,
    CloudCreds,
    ShellRc,
    AgentConfig,
    GitHooks,
    Browser,
    Keychain,
    LaunchAgents,
    PackageManagers,
    History,
    EditorConfig,
}

/// One class. Writing is always sensitive.
pub struct ClassSpec {
    pub class: Class,
    pub name: &'static str,
    /// Why it is protected, in words for a dialog.
    pub about: &'static str,
    pub read_is_sensitive: bool,
    /// Fixed places. `~/.claude` follows the client's folder when that is moved.
    pub places: &'static [&'static str],
    /// Names that count in any folder, of one component or several. With a closing `/`, all that
    /// is below them counts too.
    pub names: &'static [&'static str],
}

#[rustfmt::skip]
pub const REGISTRY: [ClassSpec; 12] = [
    ClassSpec {
        class: Class::Secrets, name: "secrets", about: "passwords and API tokens", read_is_sensitive: true,
        places: &[
            "~/.gnupg", "~/.password-store", "~/.pgpass", "~/.my.cnf", "~/.vault-token", "~/.config/op",
            "~/.config/sops", "~/.config/git/credentials", "~/.cache/huggingface/token", "~/.codex/auth.json",
            "~/.claude.json", "~/.claude/.claude.json", "~/.claude/.credentials.json", "~/.claude/backups",
            "~/.claude/settings.json", "~/.claude/sessions", "~/.claude/session-env", "~/.claude/ide",
            "~/.claude/shell-snapshots", "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-",
            "/etc/ssl/private", "/etc/pki/tls/private", "/run/secrets", "/private/etc/ssl/private",
            "/private/etc/master.passwd", "~/Library/Application Support/Claude", "~/Library/Application Support/sops",
            // Applications keep their logins and their data in these.
            "~/Library/Containers", "~/Library/Group Containers", "~/Library/Preferences", "~/Library/Accounts",
            // On macOS every file has another path below each of these, at which no rule would know it.
            "/System/Volumes/Data", "/.vol", "/.file", "/.nofollow", "/.resolve",
        ],
        names: &[".env", ".env.*", ".envrc", ".dev.vars", ".netrc", ".git-credentials"],
    },
    ClassSpec {
        class: Class::Ssh, name: "ssh", about: "SSH keys and settings", read_is_sensitive: true,
        places: &["~/.ssh", "/etc/ssh", "/private/etc/ssh"],
        names: &[".ssh/", "id_rsa", "id_ecdsa", "id_ed25519"],
    },
    ClassSpec {
        class: Class::CloudCreds, name: "cloud-creds", about: "cloud and hosting logins", read_is_sensitive: true,
        places: &[
            "~/.aws", "~/.azure", "~/.config/gcloud", "~/.kube", "~/.docker", "~/.oci", "~/.config/gh",
            "~/.config/glab-cli", "~/.config/doctl", "~/.config/rclone", "~/.terraform.d", "~/.pulumi", "~/.fly",
            "~/.vercel", "~/.local/share/com.vercel.cli", "~/.netlify", "~/.config/netlify", "~/.wrangler",
            "~/.config/.wrangler", "~/.boto", "~/.s3cfg", "~/Library/Application Support/com.vercel.cli",
            "~/Library/Application Support/doctl",
        ],
        names: &[],
    },
    ClassSpec {
        // Reading counts too, since people export tokens in these files.
        class: Class::ShellRc, name: "shell-rc", about: "files that every new shell runs", read_is_sensitive: true,
        places: &[
            "~/.bashrc", "~/.bash_profile", "~/.bash_login", "~/.bash_logout", "~/.bash_aliases", "~/.bashrc.d",
            "~/.profile", "~/.zshrc", "~/.zshenv", "~/.zprofile", "~/.zlogin", "~/.zlogout", "~/.oh-my-zsh",
            "~/.config/zsh", "~/.config/fish", "~/.config/environment.d", "~/.pam_environment", "~/.xprofile",
            "~/.tmux.conf", "~/.cargo/env", "~/.local/share/direnv", "/etc/environment", "/etc/profile.d",
            "/private/etc/paths.d",
        ],
        names: &[],
    },
    ClassSpec {
        class: Class::AgentConfig, name: "agent-config", about: "settings and instructions that agents obey", read_is_sensitive: false,
        places: &["~/.claude", "~/.claude.json"],
        names: table::AGENT_CONFIG,
    },
    ClassSpec {
        class: Class::GitHooks, name: "git-hooks", about: "programs that git runs", read_is_sensitive: false,
        places: &["~/.gitconfig", "~/.config/git"],
        // What is below `.git` itself has its own rules, in `git::layout`.
        names: table::GIT_HOOKS,
    },
    ClassSpec {
        class: Class::Browser, name: "browser", about: "browser cookies and saved logins", read_is_sensitive: true,
        places: &[
            "~/.mozilla", "~/.config/mozilla", "~/.thunderbird", "~/.config/google-chrome", "~/.config/chromium",
            "~/.config/BraveSoftware", "~/.config/microsoft-edge", "~/.config/vivaldi", "~/snap/firefox",
            "~/snap/chromium", "~/.var/app", "~/Library/Safari", "~/Library/Cookies",
            "~/Library/Application Support/Google/Chrome", "~/Library/Application Support/Firefox",
            "~/Library/Application Support/Chromium", "~/Library/Application Support/BraveSoftware",
            "~/Library/Application Support/Microsoft Edge", "~/Library/Application Support/Arc",
            "~/Library/HTTPStorages", "~/Library/WebKit",
        ],
        names: &[],
    },
    ClassSpec {
        class: Class::Keychain, name: "keychain", about: "the system's password store", read_is_sensitive: true,
        places: &["~/.local/share/keyrings", "~/.local/share/kwalletd", "~/.pki", "~/Library/Keychains", "/Library/Keychains"],
        names: &[],
    },
    ClassSpec {
        class: Class::LaunchAgents, name: "launch-agents", about: "programs that start by themselves", read_is_sensitive: false,
        places: &[
            "~/.config/autostart", "~/.config/systemd", "~/.local/share/systemd", "~/.local/share/applications",
            "~/.local/share/dbus-1", "~/Library/LaunchAgents", "/Library/LaunchAgents", "/Library/LaunchDaemons",
            "/etc/systemd", "/etc/crontab", "/etc/cron.d", "/var/spool/cron", "/private/var/at", "~/Library/Services",
            "~/Library/Application Scripts", "~/Library/QuickLook", "~/Library/Spotlight",
            "~/Library/Application Support/iTerm2",
        ],
        names: table::LAUNCH_AGENTS,
    },
    ClassSpec {
        class: Class::PackageManagers, name: "package-managers", about: "registry logins and settings", read_is_sensitive: true,
        places: &[
            "~/.npmrc", "~/.yarnrc", "~/.yarnrc.yml", "~/.bunfig.toml", "~/.pypirc", "~/.pip", "~/.config/pip",
            "~/.config/uv", "~/.config/pypoetry", "~/.condarc", "~/.cargo/credentials", "~/.cargo/credentials.toml",
            "~/.cargo/config", "~/.cargo/config.toml", "~/.gem/credentials", "~/.m2/settings.xml",
            "~/.gradle/gradle.properties", "~/.gradle/init.d", "~/.config/composer", "~/.nuget/NuGet",
            "~/Library/Application Support/pip", "~/Library/Application Support/pypoetry",
        ],
        names: &[],
    },
    ClassSpec {
        class: Class::History, name: "history", about: "past commands and conversations", read_is_sensitive: true,
        places: &[
            "~/.bash_history", "~/.zsh_history", "~/.python_history", "~/.node_repl_history", "~/.psql_history",
            "~/.mysql_history", "~/.viminfo", "~/.local/share/fish", "~/.local/share/atuin", "~/.claude/projects",
            "~/.claude/history.jsonl", "~/.claude/file-history", "~/.claude/paste-cache", "~/.claude/debug",
            "~/.codex/sessions", "~/.zsh_sessions", "~/.bash_sessions", "~/Library/Messages", "~/Library/Mail",
            "~/Library/Caches/claude-cli-nodejs",
        ],
        names: &[],
    },
    ClassSpec {
        class: Class::EditorConfig, name: "editor-config", about: "settings that make an editor run programs", read_is_sensitive: false,
        places: &[
            "~/.vimrc", "~/.vim", "~/.config/nvim", "~/.local/share/nvim", "~/.emacs", "~/.emacs.d", "~/.config/Code",
            "~/.vscode-server", "~/Library/Application Support/Code", "~/Library/Application Support/Cursor",
        ],
        names: table::EDITOR_CONFIG,
    },
];

/// Committed templates, which hold names and no values.
pub const TEMPLATES: [&str; 4] = [".env*.example", ".env*.sample", ".env*.template", ".env*.dist"];

impl Class {
    pub fn spec(self) -> &'static ClassSpec {
        &REGISTRY[self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        REGISTRY.iter().find(|spec| spec.name == name).map(|spec| spec.class)
    }

    /// Reading this class and then reaching a new host is an exfiltration chain (R1).
    pub fn is_credential(self) -> bool {
        self.spec().read_is_sensitive && !matches!(self, Self::ShellRc | Self::History)
    }

    /// Writing this class makes something run later, outside the jail (R2).
    pub fn is_persistence(self) -> bool {
        !self.spec().read_is_sensitive || self == Self::ShellRc
    }
}

/// The class of credentials that `path` is in, going by the tables alone.
pub fn credentials_at(machine: &HostEnv, path: &Path) -> Option<Class> {
    let spelling = FoldedPath::new(path);
    let holds = |spec: &&ClassSpec| {
        spec.is_named_in(&spelling, 0)
            || spec.places.iter().any(|place| path.starts_with(machine.expand(place)))
    };
    REGISTRY.iter().filter(|spec| spec.class.is_credential()).find(holds).map(|spec| spec.class)
}

impl ClassSpec {
    /// Whether one of this class's names is in `path`, at component `from` or later.
    pub fn is_named_in(&self, path: &FoldedPath, from: usize) -> bool {
        self.named_at(path, from).is_some_and(|index| {
            packages::folder_at(path, from).is_none_or(|package| index < package)
                || (self.class == Class::AgentConfig && packages::is_loaded_by_agents(path))
        })
    }

    /// As [`Self::is_named_in`], with no exception for packages.
    pub fn has_name_in(&self, path: &FoldedPath) -> bool {
        self.named_at(path, 0).is_some()
    }

    /// The first component, from `from` on, at which one of this class's names begins.
    pub(crate) fn named_at(&self, path: &FoldedPath, from: usize) -> Option<usize> {
        let begins_at = |index: usize, name: &str| match name.strip_suffix('/') {
            _ if !path.may_begin(index, name) => false,
            Some(folder) => path.has_at(index, folder),
            None => index + name.split('/').count() == path.count() && path.has_at(index, name),
        };
        (from..path.count()).find(|&index| {
            self.names.iter().any(|name| begins_at(index, name))
                && !TEMPLATES.iter().any(|template| name_matches(template, path.name(index)))
                // The client keeps its worktrees here, and each is an ordinary checkout.
                && !(path.has_at(index, ".claude/worktrees") && index + 2 < path.count())
        })
    }

    /// Whether `path` ends in a folder that a longer name goes through, as `.github` is for
    /// `.github/hooks/`. A symlink there would lead that name to files that are not protected.
    pub(crate) fn passes_through(&self, path: &FoldedPath) -> bool {
        self.names.iter().any(|name| path.ends_inside(name.trim_end_matches('/')))
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.spec().name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_stands_at_its_class_and_is_stored_under_its_name() {
        for spec in &REGISTRY {
            assert_eq!(spec.class.spec().name, spec.name);
            assert_eq!(serde_json::to_value(spec.class).unwrap(), spec.name);
        }
    }
}
