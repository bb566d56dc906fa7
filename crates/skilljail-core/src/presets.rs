//! Presets: named bundles of rules, kept as data files in `presets/`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use serde::Deserialize;

use crate::host_env::HostEnv;
use crate::manifest::{Grant, GrantKind, Manifest, from_trusted};
use crate::policy::system::{DATA, Service};

macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../presets/", $name, ".yaml")))),*] };
}

const FILES: [(&str, &str); 21] = files![
    "workspace" "coreutils" "git" "github" "npm" "pypi" "cargo" "go" "aws" "gcloud" "azure"
    "kubectl" "vercel" "openai" "anthropic" "huggingface" "libreoffice" "browser" "web-research"
    "macos-tls" "macos-watch"
];

/// Every hook is a new process, so a file is parsed only when it is asked for, and only once.
static PARSED: [OnceLock<Option<Preset>>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    /// What it lets a skill do. A request's dialog shows only this, so it names the reach.
    pub about: String,
    /// Every installed program and toolchain may run, except the privileged ones.
    #[serde(default)]
    pub installed_programs: bool,
    /// What its tool writes when it is run in the skill's own folder, which it does in a private copy.
    #[serde(default)]
    pub installs: Vec<String>,
    /// Variables with fixed values, in which `$DATA` and a leading `~` are expanded.
    #[serde(default)]
    pub set: BTreeMap<String, String>,
    /// Variables that take the value of another, which must be passed in or be a secret.
    #[serde(default)]
    pub aliases: BTreeMap<String, String>,
    /// Folders for the end of `PATH`, expanded likewise, where its tool installs programs.
    #[serde(default)]
    pub path: Vec<String>,
    /// Hosts and paths that its tool tries unasked and does well without. They stay refused, in silence.
    #[serde(default)]
    pub unneeded: Vec<String>,
    /// The services of macOS that its tool needs.
    #[serde(default)]
    pub services: Vec<Service>,
    /// Hosts and paths whose refusal shows that its tool is at work.
    #[serde(default)]
    signs: Vec<String>,
    /// Where its tool writes unless `set` moves it, so that a refused write there is a sign too.
    #[serde(default)]
    moves: Vec<String>,
    pub permissions: Manifest,
}

impl Preset {
    /// Whether it opens a sensitive class or brings a secret, which no dialog may grant.
    pub fn is_sensitive(&self) -> bool {
        let Manifest { declare, env, .. } = &self.permissions;
        let passed = env.pass.iter().map(|name| name.text.clone());
        !declare.is_empty()
            || !env.secret.is_empty()
            || passed.map(|value| Grant { kind: GrantKind::Env, value }).any(|it| it.is_secret())
    }
}

/// A value of a preset's `set`, `path` or `unneeded`, as it is in a jail on this machine.
pub(crate) fn expand(value: &str, machine: &HostEnv) -> String {
    machine.expand(&value.replace("$DATA", DATA)).to_string_lossy().into()
}

pub fn names() -> Vec<&'static str> {
    FILES.map(|(name, _)| name).into()
}

pub fn find(name: &str) -> Option<&'static Preset> {
    let index = FILES.iter().position(|(known, _)| *known == name)?;
    PARSED[index].get_or_init(|| from_trusted(FILES[index].1).ok()).as_ref()
}

/// The preset that fits a refused host or path. To allow it is not enough, or a wildcard would
/// be the answer to everything: the preset must name it as a sign of its tool.
pub fn covering(grant: &Grant) -> Option<&'static str> {
    let holds = |place: &String| Path::new(&grant.value).starts_with(place);
    let fits = |Preset { signs, moves, .. }: &Preset| match grant.kind {
        GrantKind::Net => signs.contains(&grant.value),
        GrantKind::Read => signs.iter().chain(moves).any(holds),
        GrantKind::Write => moves.iter().any(holds),
        _ => false,
    };
    names().into_iter().find(|name| find(name).is_some_and(fits))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::NetPolicy;

    fn all() -> impl Iterator<Item = (&'static str, Preset)> {
        let parse =
            |name, text| from_trusted(text).unwrap_or_else(|error| panic!("{name}: {error}"));
        FILES.into_iter().map(move |(name, text)| (name, parse(name, text)))
    }

    #[test]
    fn every_preset_is_a_valid_manifest() {
        for (name, preset) in all() {
            let json = serde_json::to_string(&preset.permissions).unwrap();
            assert_eq!(Manifest::parse(&json), Ok(preset.permissions), "{name}");
        }
    }

    #[test]
    fn every_file_is_shipped() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("presets");
        assert_eq!(crate::input::list_dir(folder).len(), FILES.len());
    }

    #[test]
    fn a_sign_leads_to_its_own_preset_which_allows_it() {
        for (name, Preset { signs, permissions, .. }) in all() {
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
        for (name, preset) in all().filter(|(_, preset)| !preset.is_sensitive()) {
            for rule in &preset.permissions.net.allow {
                let place = rule.text.rsplit(' ').next().unwrap();
                let host = place.trim_start_matches("*.").split(":443").next().unwrap();
                assert!(
                    preset.about.contains(&host.replace('*', "any public host")),
                    "{name}: {host}"
                );
            }
        }
    }
}
