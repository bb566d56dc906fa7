//! Drafts a profile from a project's files and the user's environment.
//!
//! A skill can write those files, so they only ever choose among things that SkillJail knows: a
//! preset, a loopback port, or a variable that is set and is no credential. No host, path or value
//! in them becomes a rule.

use std::collections::BTreeMap;
use std::path::Path;

use super::sources::Sources;
use super::{ports, whole_repository};
use crate::host_env::HostEnv;
use crate::input::{list_dir, read_optional};
use crate::manifest::{Grant, GrantKind, Manifest};
use crate::net::LoopbackUrl;
use crate::path::CanonicalPath;
use crate::text::printable;
use crate::workspace::Workspace;
use crate::{classes, dotenv, env_vars, presets};

/// A dialog shows every rule, so a draft has at most this many of each kind.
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

/// A setting's name and value, and where it is set.
type Setting = (String, String, String);

impl Draft {
    pub fn of(host: &HostEnv, workspace: &Workspace) -> Self {
        let (project, checkout) = (workspace.project(), &workspace.repository().checkout);
        let mut draft = Self::default();
        // All of a user's files are no project, and are not searched.
        if host.home.is_within(project) {
            return draft;
        }
        let sources = Sources::read(project, |path| classes::credentials_at(host, path).is_none());
        draft.add_presets(project, checkout);
        if project != checkout {
            draft.add(whole_repository(), "work starts in a subfolder".into());
        }
        let mut settings = [draft.add_variables(host, &sources), dotenv_settings(project)].concat();
        if project != checkout {
            settings.extend(dotenv_settings(checkout));
        }
        draft.add_ports(host, &sources, &settings);
        // Once a draft is approved no other is offered, and git would fail in a subfolder.
        if !draft.rules.is_empty() && checkout.join(".git").exists() {
            draft.add(whole_repository(), "for work that starts in a subfolder".into());
        }
        draft
    }

    fn add(&mut self, grant: Grant, evidence: String) {
        let of_kind: Vec<_> = self.rules.iter().filter(|it| it.grant.kind == grant.kind).collect();
        if of_kind.len() < MAX_RULES_OF_A_KIND
            && of_kind.iter().all(|it| it.grant != grant)
            && grant.kind.check(&grant.value).is_ok()
        {
            self.rules.push(DraftRule { grant, evidence: printable(evidence) });
        }
    }

    /// Looks at the top of the project and of its checkout, and one level down, as in `web/`.
    fn add_presets(&mut self, project: &CanonicalPath, checkout: &CanonicalPath) {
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
        for name in presets::names() {
            let Some(preset) = presets::find(name).filter(|it| !it.is_sensitive()) else {
                continue;
            };
            let mut files =
                dirs.iter().flat_map(|dir| preset.detects.iter().map(|it| dir.join(it)));
            if let Some(file) = files.find(|file| file.is_file()) {
                let file = file.strip_prefix(checkout).unwrap_or(&file).display().to_string();
                self.add(Grant { kind: GrantKind::Use, value: name.into() }, file);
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
            settings.push((name.into(), value.clone(), "your environment".into()));
        }
        settings
    }

    fn add_ports(&mut self, host: &HostEnv, sources: &Sources, settings: &[Setting]) {
        let (mut servers, mut services) = (BTreeMap::new(), BTreeMap::new());
        for (name, value, place) in settings {
            let (evidence, url) = (format!("{name} in {place}"), LoopbackUrl::parse(value));
            let is_local_host = |prefix| {
                let other =
                    settings.iter().find(|(other, ..)| other.strip_suffix("HOST") == Some(prefix));
                other.is_some_and(|(_, value, _)| LoopbackUrl::parse(value).is_some())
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
            *port >= 1024 && !ports::WAYS_OUT.contains(port) && !proxies.contains(port)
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
            settings.extend(found.map(|(key, value)| (key.into(), value.into(), name.to_string())));
        }
    }
    settings
}
