//! Presets: named manifests for one tool each, which a skill's manifest includes with `uses`. They
//! are the YAML files in this crate's `presets/`, compiled in.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::grant::{Grant, GrantKind};
use super::model::{Declaration, Entry, Manifest};
use super::yaml::from_trusted;
use crate::host_env::{Env, HostEnv};
use crate::keys::KeyService;
use crate::system::{DATA, Service};
use crate::toolchain::Toolchain;

macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../presets/", $name, ".yaml")))),*] };
}

const FILES: [(&str, &str); 47] = files![
    "workspace" "coreutils" "git" "github" "npm" "pypi" "cargo" "go" "aws" "gcloud" "azure"
    "kubectl" "vercel" "openai" "anthropic" "huggingface" "libreoffice" "browser" "web-research"
    "macos-tls" "macos-watch" "macos-loopback" "dotenv" "plugin-state" "hook-decisions" "git-sign"
    "ssh-agent" "npm-user" "pnpm" "yarn" "bun" "pip-user" "uv" "poetry" "conda" "cargo-user" "go-user"
    "maven" "gradle" "bundler" "dotnet" "composer" "mise" "asdf" "nvm" "volta" "direnv"
];

/// Each hook call is a new process that needs few presets, so each is parsed on first use.
static PARSED: [OnceLock<Option<Preset>>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    /// What the preset lets a skill do. A dialog shows only this, so it must name each host.
    pub about: String,
    /// Every installed program and toolchain may run, except the privileged ones.
    #[serde(default)]
    pub installed_programs: bool,
    /// The names that the tool writes when it is run in the skill's own directory, such as
    /// `node_modules`. The jail then gets a private copy of that directory.
    #[serde(default)]
    pub installs: Vec<String>,
    /// Environment variables with fixed values, in which `$DATA` and a leading `~` are expanded.
    #[serde(default)]
    pub set: BTreeMap<String, String>,
    /// Environment variables that take the value of another, which must be passed in or be a secret.
    #[serde(default)]
    pub aliases: BTreeMap<String, String>,
    /// Directories in which the tool installs programs. They are expanded, and appended to `PATH`.
    #[serde(default)]
    pub path: Vec<String>,
    /// Hosts and paths that the tool tries on its own, and works without. They are refused, and the
    /// refusal is not reported.
    #[serde(default)]
    pub unneeded: Vec<String>,
    /// The macOS services that the tool needs.
    #[serde(default)]
    pub services: Vec<Service>,
    /// On macOS, every TCP port of the machine may be served on and connected to.
    #[serde(default)]
    pub(crate) open_loopback: bool,
    /// The files by which a project shows that it uses the tool. Its drafted profile gets the preset.
    #[serde(default)]
    pub(crate) detects: Vec<String>,
    /// A read of a `.env` file in the project gets a [stand-in](crate::dotenv).
    #[serde(default)]
    pub(crate) stand_ins: bool,
    /// The skill may write its plugin's [state files](crate::client::plugin_state).
    #[serde(default)]
    pub(crate) plugin_state: bool,
    /// A plugin's hooks may answer whatever they like. See [`crate::client::hook_reply`].
    #[serde(default)]
    pub(crate) hook_decisions: bool,
    /// The supervisor uses the user's keys for the skill, in this way.
    #[serde(default)]
    pub(crate) key_service: Option<KeyService>,
    /// Hosts and paths that are typical of the tool. A refusal of one suggests this preset.
    #[serde(default)]
    signs: Vec<String>,
    /// Where the tool writes unless `set` redirects it. A refused write there suggests this preset.
    #[serde(default)]
    moves: Vec<String>,
    /// Other presets that come with this one. They include none themselves.
    #[serde(default)]
    includes: Vec<String>,
    /// What comes along from the user's own set-up of the tool.
    #[serde(default)]
    pub toolchain: Toolchain,
    pub permissions: Manifest,
}

impl Preset {
    /// Whether a project can show that it needs the preset.
    pub(crate) fn is_detected(&self) -> bool {
        !self.detects.is_empty() || !self.toolchain.detects_if_set_up.is_empty()
    }
}

/// What a manifest's presets add to a jail's environment.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct PresetEnv {
    pub set: Env,
    pub aliases: Env,
    pub path: Vec<String>,
}

impl PresetEnv {
    pub fn of(presets: &[&Preset], host: &HostEnv) -> Self {
        let set = presets.iter().flat_map(|preset| &preset.set);
        let path = presets.iter().flat_map(|preset| &preset.path);
        Self {
            set: set.map(|(name, value)| (name.clone(), expand(value, host))).collect(),
            aliases: presets.iter().flat_map(|preset| preset.aliases.clone()).collect(),
            path: path.map(|dir| expand(dir, host)).collect(),
        }
    }
}

impl Manifest {
    fn with_presets(&self) -> impl Iterator<Item = &Self> {
        let presets = self.presets_used().into_iter().filter_map(|entry| find(&entry.text));
        presets.map(|preset| &preset.permissions).chain([self])
    }

    /// The entries of `uses`, and then the presets that those include.
    pub fn presets_used(&self) -> Vec<Entry> {
        let mut used = self.uses.clone();
        for name in self.uses.iter().filter_map(|it| find(&it.text)).flat_map(|it| &it.includes) {
            if used.iter().all(|entry| entry.text != *name) {
                used.push(name.as_str().into());
            }
        }
        used
    }

    /// Whether a hook under this manifest may approve and rewrite tool calls.
    pub fn allows_hook_decisions(&self) -> bool {
        self.uses.iter().filter_map(|entry| find(&entry.text)).any(|preset| preset.hook_decisions)
    }

    /// Whether the manifest or one of its presets allows a shell.
    pub fn allows_shell(&self) -> bool {
        self.with_presets().any(|manifest| manifest.exec.shell)
    }

    /// The declarations of the manifest and of its presets, all of which an approval must show.
    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.with_presets().flat_map(|manifest| &manifest.declare)
    }
}

/// Expands `$DATA` and a leading `~` in a value of a preset's `set`, `path` or `unneeded`.
pub(crate) fn expand(value: &str, host: &HostEnv) -> String {
    host.expand(&value.replace("$DATA", DATA)).to_string_lossy().into()
}

pub fn names() -> Vec<&'static str> {
    FILES.map(|(name, _)| name).into()
}

pub fn find(name: &str) -> Option<&'static Preset> {
    let index = FILES.iter().position(|(known, _)| *known == name)?;
    PARSED[index].get_or_init(|| from_trusted(FILES[index].1).ok()).as_ref()
}

/// Every preset, with its name.
pub fn all() -> impl Iterator<Item = (&'static str, &'static Preset)> {
    FILES.iter().filter_map(|&(name, _)| Some((name, find(name)?)))
}

/// The preset to suggest in place of `grant`, which a refusal called for.
///
/// The preset must list the host or path as typical of its tool. If merely allowing it were enough,
/// a preset with a wildcard would be suggested for everything.
pub fn covering(grant: &Grant) -> Option<&'static str> {
    let contains = |path: &String| Path::new(&grant.value).starts_with(path);
    let fits = |Preset { signs, moves, .. }: &Preset| match grant.kind {
        GrantKind::Net => signs.contains(&grant.value),
        GrantKind::Read => signs.iter().chain(moves).any(contains),
        GrantKind::Write => moves.iter().any(contains),
        _ => false,
    };
    all().find(|(_, preset)| fits(preset)).map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::NetPolicy;

    fn parsed() -> impl Iterator<Item = (&'static str, Preset)> {
        let parse =
            |name, text| from_trusted(text).unwrap_or_else(|error| panic!("{name}: {error}"));
        FILES.into_iter().map(move |(name, text)| (name, parse(name, text)))
    }

    #[test]
    fn every_preset_is_a_valid_manifest() {
        for (name, preset) in parsed() {
            let json = serde_json::to_string(&preset.permissions).unwrap();
            assert_eq!(Manifest::parse(&json), Ok(preset.permissions), "{name}");
        }
    }

    #[test]
    fn an_included_preset_is_one_that_a_dialog_can_grant_and_its_hosts_are_named() {
        for (name, preset) in parsed() {
            for included in preset.includes.iter().map(|it| find(it).unwrap()) {
                assert!(!included.is_sensitive() && included.includes.is_empty(), "{name}");
                for host in included.signs.iter().take(1) {
                    assert!(preset.about.contains(host), "{name}: {host}");
                }
            }
        }
    }

    #[test]
    fn every_file_is_shipped() {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("presets");
        assert_eq!(crate::input::list_dir(dir).len(), FILES.len());
    }

    #[test]
    fn a_sign_suggests_its_own_preset_which_allows_it() {
        for (name, Preset { signs, permissions, .. }) in parsed() {
            let hosts = permissions.net.allow.iter().map(|rule| rule.text.parse().unwrap());
            let net = NetPolicy::new(hosts.collect());
            for value in signs {
                let (kind, allowed) = match value.parse() {
                    Ok(host) => (GrantKind::Net, net.check_host(&host, 443).is_ok()),
                    Err(_) => {
                        let mut read = permissions.fs.read.iter();
                        let is_read = read.any(|rule| Path::new(&value).starts_with(&rule.text));
                        // A secret takes the place of the login that the tool looked for.
                        (GrantKind::Read, is_read || !permissions.env.secret.is_empty())
                    }
                };
                assert!(allowed, "{name} does not allow {value}");
                assert_eq!(covering(&Grant { kind, value }), Some(name));
            }
        }
    }

    #[test]
    fn a_wildcard_another_port_or_a_write_fits_no_preset() {
        for (kind, value) in [
            (GrantKind::Net, "example.com"),
            (GrantKind::Net, "bucket.s3.amazonaws.com"),
            (GrantKind::Net, "pypi.org:8443"),
            (GrantKind::Read, "~/.config/ghostty"),
            (GrantKind::Write, "~/.config/gh/config.yml"),
        ] {
            assert_eq!(covering(&Grant { kind, value: value.into() }), None, "{value}");
        }
    }

    #[test]
    fn a_preset_that_a_dialog_can_grant_names_each_of_its_hosts() {
        for (name, preset) in parsed().filter(|(_, preset)| !preset.is_sensitive()) {
            for rule in &preset.permissions.net.allow {
                let target = rule.text.rsplit(' ').next().unwrap();
                let host = target.trim_start_matches("*.").split(":443").next().unwrap();
                assert!(
                    preset.about.contains(&host.replace('*', "any public host")),
                    "{name}: {host}"
                );
            }
        }
    }
}
