//! A jail's copy of a tool's settings file. It has only the listed keys, and a placeholder or
//! nothing where the original has a registry's token.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::ini::{Entry, entries};
use crate::env_vars::{holds_credential, is_plain};
use crate::host_env::{Env, HostEnv};
use crate::input::read_optional;
use crate::manifest::{Grant, GrantKind};
use crate::net::{HostRule, Secret};
use crate::path::name_matches;
use crate::system::PROVIDED;

/// Takes the place of a URL whose path may be a credential. Leaving the setting out would send the
/// tool to a public registry, where a stranger may have published a package of the same name.
const WITHHELD_URL: &str = "https://withheld-by-skilljail.invalid/";

/// A key with one of these in its name is not missed: the jail has its own value, or it only changes
/// how output looks.
#[rustfmt::skip]
const REPLACED: [&str; 10] =
    ["proxy", "cafile", "cert", "cache", "store-dir", "gopath", "notifier", "progress", "color", "email"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingsSpec {
    /// The user's file is the first of these that exists. No variable moves it, since a project's
    /// settings can set variables.
    from: Vec<String>,
    /// The copy's path, below the jail's `settings` directory.
    copy: String,
    /// The environment variables that lead the tool to the copy. `$SETTINGS` is that directory.
    #[serde(default)]
    set: Env,
    /// Where a jail with layers also has the copy, if that is not the original's own path.
    at: Option<String>,
    /// What stands between a key and its value, if that is not `=`.
    separator: Option<char>,
    /// The keys that are copied, each as `KEY` in any section or as `SECTION/KEY`. A `*` matches any
    /// run of characters.
    keep: Vec<String>,
    /// The keys whose value is a token for the registry that the key names, as `//HOST/PATH:KEY`.
    #[serde(default)]
    tokens: Vec<String>,
    /// What the names of its secrets start with.
    #[serde(default)]
    secret_prefix: String,
}

/// A settings file that the user has.
#[derive(Clone, Debug)]
pub struct SettingsFile {
    pub path: PathBuf,
    pub(crate) spec: &'static SettingsSpec,
}

pub struct SettingsCopy {
    /// In the jail.
    pub path: PathBuf,
    /// Where the tool looks when no variable leads it elsewhere.
    pub usual_path: PathBuf,
    pub text: String,
    pub variables: Env,
    pub registries: Vec<Registry>,
    /// Whether a kept setting had to be withheld.
    pub has_withheld: bool,
    /// The keys that are not in the list, and could change what the tool does.
    pub dropped: Vec<String>,
}

/// A registry that a settings file names.
pub struct Registry {
    /// `HOST:PORT`.
    pub address: String,
    pub secret_name: String,
    pub token: Option<String>,
}

/// Whether leaving `key` out of the copy could change what the tool does.
fn is_missed(key: &str) -> bool {
    let lower = key.to_lowercase();
    is_plain(key, key) && lower != "prefix" && !REPLACED.iter().any(|it| lower.contains(it))
}

/// `text` with each `${NAME}` replaced by the user's variable, if all are set.
fn expand_variables(text: &str, host: &HostEnv) -> Option<String> {
    let mut parts = text.split("${");
    let mut expanded = String::from(parts.next()?);
    for part in parts {
        let (name, rest) = part.split_once('}')?;
        expanded.extend([host.var(name.trim_end_matches('?'))?, rest]);
    }
    Some(expanded)
}

impl SettingsSpec {
    pub fn find(&self, host: &HostEnv) -> Option<PathBuf> {
        self.from.iter().map(|path| host.expand(path)).find(|path| path.is_file())
    }

    fn keeps(&self, entry: &Entry) -> bool {
        self.keep.iter().any(|pattern| {
            let (section, key) = pattern.split_once('/').unwrap_or(("*", pattern));
            name_matches(section, entry.section) && name_matches(key, entry.key)
        })
    }

    fn registry(&self, authority: &str, scheme: &str, token: Option<String>) -> Option<Registry> {
        let has_port = authority.rsplit(']').next()?.contains(':');
        let port = if scheme == "http" { 80 } else { 443 };
        let address = if has_port { authority.into() } else { format!("{authority}:{port}") };
        address.parse::<HostRule>().ok()?.exact_host()?;
        let name = authority.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Some(Registry { address, secret_name: format!("{}_{name}", self.secret_prefix), token })
    }
}

impl Registry {
    /// The rule that lets a jail download from it, and not publish.
    pub fn net_grant(&self) -> Grant {
        Grant { kind: GrantKind::Net, value: format!("GET {}", self.address) }
    }

    pub fn secret_grant(&self) -> Grant {
        Grant { kind: GrantKind::Secret, value: format!("{}@{}", self.secret_name, self.address) }
    }

    /// Whether `secret` has this registry's name for its token, and would send it nowhere else.
    pub fn is_source_of(&self, secret: &Secret) -> bool {
        let own = self.address.parse::<HostRule>().ok();
        let is_own = |rule: &HostRule| {
            own.as_ref().is_some_and(|own| {
                rule.exact_host() == own.exact_host() && rule.ports() == own.ports()
            })
        };
        secret.name == self.secret_name && secret.hosts.iter().all(is_own)
    }
}

impl SettingsFile {
    pub fn of(spec: &'static SettingsSpec, host: &HostEnv) -> Option<Self> {
        Some(Self { path: spec.find(host)?, spec })
    }

    /// The programs of the tool that it belongs to.
    pub fn commands(&self) -> &'static [String] {
        let mut tools = crate::presets::all().map(|(_, preset)| &preset.toolchain);
        let own = tools.find(|tool| tool.settings.iter().any(|it| std::ptr::eq(it, self.spec)));
        own.map_or(&[], |tool| &tool.commands)
    }

    pub fn registries(&self, host: &HostEnv) -> Vec<Registry> {
        self.copy(host, &Env::new()).registries
    }

    /// `placeholders` has the jail's secrets, by name.
    pub fn copy(&self, host: &HostEnv, placeholders: &Env) -> SettingsCopy {
        let (spec, dir) = (self.spec, format!("{PROVIDED}/settings"));
        let variables = spec.set.iter().map(|(k, v)| (k.clone(), v.replace("$SETTINGS", &dir)));
        let mut copy = SettingsCopy {
            path: Path::new(&dir).join(&spec.copy),
            usual_path: spec.at.as_ref().map_or_else(|| self.path.clone(), PathBuf::from),
            text: String::new(),
            variables: variables.collect(),
            registries: Vec::new(),
            has_withheld: false,
            dropped: Vec::new(),
        };
        let original = read_optional(&self.path).unwrap_or_default();
        for entry in entries(&original, spec.separator.unwrap_or('=')) {
            let scoped = entry.key.strip_prefix("//").and_then(|key| key.rsplit_once(':'));
            let line = if entry.key.is_empty() {
                Some(entry.text.clone()).filter(|_| !holds_credential(entry.section))
            } else if let Some((location, key)) = scoped {
                let token = expand_variables(entry.value(), host)
                    .filter(|_| spec.tokens.iter().any(|it| it == key));
                let authority = location.split('/').next().unwrap_or_default();
                token.and_then(|token| {
                    let registry = spec.registry(authority, "https", Some(token))?;
                    let placeholder = copy.add(registry, placeholders)?;
                    Some(format!("{}={placeholder}", entry.key))
                })
            } else if spec.keeps(&entry) {
                Some(copy.redact(&entry.text, spec, host, placeholders))
            } else {
                copy.dropped.extend(is_missed(entry.key).then(|| entry.key.into()));
                None
            };
            copy.text.extend(line.map(|line| line + "\n"));
        }
        copy
    }
}

impl SettingsCopy {
    /// Returns the placeholder for the registry's token, if the jail has one. A secret has one
    /// value, so a second token for the same host gets none.
    fn add<'a>(&mut self, registry: Registry, placeholders: &'a Env) -> Option<&'a String> {
        let is_rival = |other: &Registry| {
            other.secret_name == registry.secret_name
                && other.token.is_some()
                && other.token != registry.token
        };
        if registry.token.is_some() && self.registries.iter().any(is_rival) {
            self.has_withheld = true;
            return None;
        }
        let placeholder = placeholders.get(&registry.secret_name);
        self.registries.push(registry);
        placeholder
    }

    /// `text` with the login taken out of each URL.
    fn redact(&mut self, text: &str, spec: &SettingsSpec, host: &HostEnv, secrets: &Env) -> String {
        let (mut redacted, mut rest) = (String::new(), text);
        while let Some(at) = rest.find("://") {
            let start = rest[..at].trim_end_matches(|c: char| c.is_ascii_alphabetic()).len();
            let is_end = |c: char| c.is_whitespace() || "\"'".contains(c);
            let mut end = rest[at..].find(is_end).map_or(rest.len(), |length| at + length);
            // Go separates its proxies with `,` or `|`.
            let next = [",http", "|http", ",direct", "|direct", ",off"].iter();
            end = next.filter_map(|it| rest[at..end].find(it)).min().map_or(end, |it| at + it);
            let url = self.redact_url(&rest[start..end], spec, host, secrets);
            self.has_withheld |= url.is_none();
            redacted.extend([&rest[..start], url.as_deref().unwrap_or(WITHHELD_URL)]);
            rest = &rest[end..];
        }
        redacted + rest
    }

    fn redact_url(
        &mut self,
        url: &str,
        spec: &SettingsSpec,
        host: &HostEnv,
        placeholders: &Env,
    ) -> Option<String> {
        let url = expand_variables(url, host)?;
        let (scheme, rest) = url.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // An `@` there can be the end of a password that has a slash in it.
        if path.contains(['?', '#', '@']) || holds_credential(path) {
            return None;
        }
        if scheme == "file" {
            return authority.is_empty().then(|| url.clone());
        }
        let (login, authority) = authority.rsplit_once('@').unwrap_or(("", authority));
        // With no password, the user name is the token. With one, it still can be.
        let (before, token, after) = match login.split_once(':') {
            Some((user, password)) if !password.is_empty() && !holds_credential(user) => {
                (format!("{user}:"), password, "")
            }
            Some((user, password)) if ["", "x-oauth-basic"].contains(&password) => {
                (String::new(), user, &login[user.len()..])
            }
            Some(_) => return None,
            None => (String::new(), login, ""),
        };
        let token =
            (!token.is_empty()).then(|| percent_decode_str(token).decode_utf8_lossy().into());
        let registry = spec.registry(authority, scheme, token)?;
        let placeholder = self.add(registry, placeholders).filter(|_| !login.is_empty());
        let login = placeholder.map(|it| format!("{before}{it}{after}@")).unwrap_or_default();
        Some(format!("{scheme}://{login}{authority}{path}"))
    }
}
