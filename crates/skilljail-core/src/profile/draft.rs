//! Drafts a profile from a project's files and the user's environment.
//!
//! A skill can write those files, so they only ever choose among things that SkillJail knows: a
//! preset, a loopback port, or a variable that is set and is no credential. No host, path or value
//! in them becomes a rule. A registry's host comes only from the user's own settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::sources::Sources;
use super::{ports, whole_repository};
use crate::host_env::HostEnv;
use crate::input::{list_dir, read_optional};
use crate::manifest::{Grant, GrantKind, Manifest};
use crate::net::LoopbackUrl;
use crate::path::{CanonicalPath, name_matches};
use crate::text::printable;
use crate::toolchain::SettingsFile;
use crate::workspace::Workspace;
use crate::{classes, dotenv, env_vars, presets};

/// A dialog shows every rule, so a draft has at most this many of each kind but presets.
const MAX_RULES_OF_A_KIND: usize = 8;

#[derive(Debug, Default)]
pub struct Draft {
    pub rules: Vec<DraftRule>,
}

#[derive(Debug, serde::Serialize)]
pub struct DraftRule {
    #[serde(flatten)]
    pub grant: Grant,
    /// Where it was seen, for people.
    pub evidence: String,
}

/// A variable of the user's environment, or of a dotenv file.
struct Setting {
    name: String,
    value: String,
    /// Where it is set, for people.
    place: String,
}

impl Draft {
    pub fn of(host: &HostEnv, workspace: &Workspace) -> Self {
        let (project, checkout) = (workspace.project(), &workspace.repository().checkout);
        let mut draft = Self::default();
        // The home directory, or one above it, is too much to search as a project.
        if host.home.is_within(project) {
            return draft;
        }
        let sources = Sources::read(project, |path| classes::credentials_at(host, path).is_none());
        draft.add_presets(host, project, checkout);
        if project != checkout {
            draft.add(whole_repository(), "work starts in a subfolder".into());
        }
        draft.add_managed_variables(host, [project, checkout]);
        let mut settings = draft.add_variables(host, &sources);
        settings.extend(dotenv_settings(project));
        if project != checkout {
            settings.extend(dotenv_settings(checkout));
        }
        draft.add_ports(host, &sources, &settings);
        // No second draft is offered once one is approved, and without this rule git would fail for
        // later work that starts in a subdirectory.
        if !draft.rules.is_empty() && checkout.join(".git").exists() {
            draft.add(whole_repository(), "for work that starts in a subfolder".into());
        }
        draft
    }

    fn add(&mut self, grant: Grant, evidence: String) {
        let of_kind: Vec<_> = self.rules.iter().filter(|it| it.grant.kind == grant.kind).collect();
        if (of_kind.len() < MAX_RULES_OF_A_KIND || grant.kind == GrantKind::Use)
            && of_kind.iter().all(|it| it.grant != grant)
            && grant.kind.check(&grant.value).is_ok()
        {
            self.rules.push(DraftRule { grant, evidence: printable(evidence) });
        }
    }

    /// Looks at the top of the project and of its checkout, and one level down, as in `web/`.
    fn add_presets(&mut self, host: &HostEnv, project: &CanonicalPath, checkout: &CanonicalPath) {
        let is_visible =
            |dir: &&Path| dir.file_name().is_none_or(|it| it.as_encoded_bytes()[0] != b'.');
        let below = list_dir(project);
        let below = below
            .iter()
            .map(|it| &**it)
            .filter(is_visible)
            .filter(|it| !it.is_symlink() && it.is_dir());
        let dirs: Vec<&Path> =
            [&**project, &**checkout].into_iter().chain(below.take(200)).collect();
        let files: Vec<_> = dirs.into_iter().flat_map(list_dir).collect();
        let find = |patterns: &[String]| {
            let is_named = |file: &&PathBuf| {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                patterns.iter().any(|it| name_matches(it, &name)) && file.is_file()
            };
            let file = files.iter().find(is_named)?;
            Some(file.strip_prefix(checkout).unwrap_or(file).display().to_string())
        };
        for (name, preset) in presets::all().filter(|(_, preset)| !preset.is_sensitive()) {
            let tool = &preset.toolchain;
            let with_set_up = || {
                let file =
                    find(&tool.detects_if_set_up).filter(|_| find(&tool.unless).is_none())?;
                Some(format!("{file}, and you have {}", tool.evidence(host)?))
            };
            if let Some(evidence) = find(&preset.detects).or_else(with_set_up) {
                self.add(Grant { kind: GrantKind::Use, value: name.into() }, evidence);
                let settings = tool.settings.iter().filter_map(|it| SettingsFile::of(it, host));
                settings.for_each(|file| self.add_registries(host, checkout, &file));
            }
        }
    }

    /// The hosts that the user's own settings name. Their tokens are secrets, which are never drafted.
    fn add_registries(&mut self, host: &HostEnv, checkout: &CanonicalPath, file: &SettingsFile) {
        if CanonicalPath::resolve(&file.path).is_ok_and(|path| !path.is_within(checkout)) {
            for registry in file.registries(host) {
                self.add(registry.net_grant(), format!("a registry in {}", host.show(&file.path)));
            }
        }
    }

    /// The variables that direnv, mise or the like has set from a file of the project's. Such a
    /// file can hold secrets, so only names that are already in the environment are taken from it.
    fn add_managed_variables(&mut self, host: &HostEnv, dirs: [&CanonicalPath; 2]) {
        let names = presets::all().flat_map(|(_, preset)| &preset.toolchain.variables_from);
        for (name, file) in names.flat_map(|name| dirs.map(|dir| (name, dir.join(name)))) {
            let text = (!file.is_symlink()).then(|| read_optional(&file)).flatten();
            let lines = text.iter().flat_map(|text| text.lines());
            let lines = lines.filter(|line| !line.trim_start().starts_with('#'));
            let assigned = lines.filter_map(|it| it.split_once('=')?.0.split_whitespace().last());
            for variable in assigned {
                if host.var(variable).is_some_and(|value| {
                    env_vars::needs_a_rule(variable, value) && env_vars::is_plain(variable, value)
                }) {
                    let grant = Grant { kind: GrantKind::Env, value: variable.into() };
                    self.add(grant, format!("it is set, and {name} sets it"));
                }
            }
        }
    }

    /// Returns the variables that are set and mentioned, plain or not, since any may name a service.
    fn add_variables(&mut self, host: &HostEnv, sources: &Sources) -> Vec<Setting> {
        let names: Vec<_> =
            host.env.keys().map(String::as_str).filter(|it| !env_vars::is_reserved(it)).collect();
        let mut settings = Vec::new();
        for (name, file) in sources.mentions(&names) {
            let value = &host.env[name];
            if env_vars::needs_a_rule(name, value) && env_vars::is_plain(name, value) {
                let evidence = format!("it is set, and {} mentions it", file.display());
                self.add(Grant { kind: GrantKind::Env, value: name.into() }, evidence);
            }
            let place = "your environment".into();
            settings.push(Setting { name: name.into(), value: value.clone(), place });
        }
        settings
    }

    fn add_ports(&mut self, host: &HostEnv, sources: &Sources, settings: &[Setting]) {
        let (mut servers, mut services) = (BTreeMap::new(), BTreeMap::new());
        for Setting { name, value, place } in settings {
            let (evidence, url) = (format!("{name} in {place}"), LoopbackUrl::parse(value));
            let is_local_host = |prefix| {
                let other =
                    settings.iter().find(|other| other.name.strip_suffix("HOST") == Some(prefix));
                other.is_some_and(|other| LoopbackUrl::parse(&other.value).is_some())
            };
            match (name.strip_suffix("PORT"), url) {
                (Some("" | "APP_" | "SERVER_" | "DEV_" | "VITE_"), _) => {
                    servers.extend(value.parse::<u16>().map(|port| (port, evidence)))
                }
                (Some(prefix), _) if is_local_host(prefix) => {
                    services.extend(value.parse::<u16>().map(|port| (port, evidence)))
                }
                // A web address is as often the project's own server, which the jail would start.
                (_, Some(url)) if !url.is_web() => {
                    services.extend(url.port().map(|it| (it, evidence)))
                }
                _ => {}
            }
        }
        for (file, text) in &sources.0 {
            let seen = |port| (port, file.display().to_string());
            servers.extend(ports::of_servers(file, text).into_iter().map(seen));
            services.extend(ports::of_services(file, text).into_iter().map(seen));
        }
        let proxies = host.env.iter().filter(|(name, _)| name.to_uppercase().ends_with("_PROXY"));
        let proxies: Vec<_> =
            proxies.filter_map(|(_, url)| LoopbackUrl::parse(url)?.port()).collect();
        let is_ordinary = |port: &u16| {
            *port >= 1024 && !ports::SANDBOX_ESCAPES.contains(port) && !proxies.contains(port)
        };
        servers.retain(|port, _| is_ordinary(port) && !services.contains_key(port));
        for (port, evidence) in services.into_iter().filter(|(port, _)| is_ordinary(port)) {
            self.add(Grant { kind: GrantKind::Net, value: format!("localhost:{port}") }, evidence);
        }
        for (port, evidence) in servers {
            self.add(Grant { kind: GrantKind::Listen, value: port.to_string() }, evidence);
        }
    }

    pub fn manifest(&self) -> Manifest {
        let mut manifest = Manifest::default();
        self.rules.iter().for_each(|rule| manifest.add(&rule.grant));
        manifest
    }

    /// The text of a profile's file, with each rule's evidence in a comment.
    pub fn to_yaml(&self) -> String {
        let mut text = String::from(
            "# What this project needs, whichever skill is at work. It grants nothing until\n\
             # each person runs `skilljail project approve`.\nversion: 1\n",
        );
        let mut rules: Vec<_> = self.rules.iter().collect();
        rules.sort_by_key(|rule| (rule.grant.kind != GrantKind::Use, rule.grant.kind));
        let mut open_section = "";
        for group in rules.chunk_by(|a, b| a.grant.kind == b.grant.kind) {
            let key = group[0].grant.kind.key();
            let (section, key) = key.split_once('.').unwrap_or(("", key));
            if section != open_section {
                text += &format!("{section}:\n");
                open_section = section;
            }
            let indent = if section.is_empty() { "" } else { "  " };
            text += &format!("{indent}{key}:\n");
            for DraftRule { grant, evidence } in group {
                text += &format!("{indent}  - \"{}\"  # {evidence}\n", grant.value);
            }
        }
        text
    }
}

/// The settings in the project's dotenv files, and in their committed templates.
fn dotenv_settings(project: &CanonicalPath) -> Vec<Setting> {
    let mut settings = Vec::new();
    for file in list_dir(project) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if dotenv::is_file_name(&name) && !file.is_symlink() {
            let text = read_optional(&file).unwrap_or_default();
            let found = dotenv::assignments(&text).into_iter();
            settings.extend(found.map(|(key, value)| Setting {
                name: key.into(),
                value: value.into(),
                place: name.to_string(),
            }));
        }
    }
    settings
}
