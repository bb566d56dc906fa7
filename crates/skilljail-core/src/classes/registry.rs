//! The table of sensitive classes.

use super::spec::{Class, ClassSpec};
use crate::client::protected_paths as client;

/// The rows of `data/protected-names.tsv`, by class.
mod table {
    include!(concat!(env!("OUT_DIR"), "/protected_names.rs"));
}

/// Joins the client's rows and a list of paths at compile time.
macro_rules! with_client {
    ($client:expr, [$($path:literal),* $(,)?]) => {{
        const OWN: &[&str] = &[$($path),*];
        &concat::<{ OWN.len() + $client.len() }>(OWN, $client)
    }};
}

const fn concat<const N: usize>(a: &[&'static str], b: &[&'static str]) -> [&'static str; N] {
    let mut joined = [""; N];
    let (start, end) = joined.split_at_mut(a.len());
    start.copy_from_slice(a);
    end.copy_from_slice(b);
    joined
}

/// One row for each [`Class`], in the same order.
#[rustfmt::skip]
pub const REGISTRY: [ClassSpec; 12] = [
    ClassSpec {
        class: Class::Secrets, name: "secrets", about: "passwords and API tokens", read_is_sensitive: true,
        places: with_client!(client::SECRETS, [
            "~/.gnupg", "~/.password-store", "~/.pgpass", "~/.my.cnf", "~/.vault-token", "~/.config/op",
            "~/.config/sops", "~/.config/git/credentials", "~/.cache/huggingface/token", "~/.codex/auth.json",
            "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-",
            "/etc/ssl/private", "/etc/pki/tls/private", "/run/secrets", "/private/etc/ssl/private",
            "/private/etc/master.passwd", "~/Library/Application Support/sops",
            // Applications keep their logins and their data in these.
            "~/Library/Containers", "~/Library/Group Containers", "~/Library/Preferences", "~/Library/Accounts",
            // On macOS, every file can also be opened by a path below these, which no other rule would match.
            "/System/Volumes/Data", "/.vol", "/.file", "/.nofollow", "/.resolve",
        ]),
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
        places: client::AGENT_CONFIG,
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
        places: with_client!(client::HISTORY, [
            "~/.bash_history", "~/.zsh_history", "~/.python_history", "~/.node_repl_history", "~/.psql_history",
            "~/.mysql_history", "~/.viminfo", "~/.local/share/fish", "~/.local/share/atuin",
            "~/.codex/sessions", "~/.zsh_sessions", "~/.bash_sessions", "~/Library/Messages", "~/Library/Mail",
        ]),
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
