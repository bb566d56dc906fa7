//! A policy as it is put together, starting from the rules that no manifest has to write.

use std::path::Path;
use std::sync::Arc;

use super::class_places::ClassPlaces;
use super::env::Variables;
use super::files::{Access, FsPolicy, FsRule, Guard, Guarded};
use super::locate::Part;
use super::system::{DATA_DIRS, PROGRAM_DIRS, PROVIDED, SHM, TMP};
use super::{CLIENT_FILES, Policy, Risk, Scope, guards, secrets};
use crate::classes::Class;
use crate::manifest::{Grant, GrantKind, ManifestError, port_range};
use crate::net::NetPolicy;
use crate::path::{CanonicalPath, PathPattern, Symlink};
use crate::presets::{self, Preset};
use crate::programs::{self, Programs};
use crate::references::Context;

pub struct Builder<'a> {
    pub scope: Scope<'a>,
    pub files: FsPolicy,
    pub links: Vec<Symlink>,
    pub risk: Risk,
    /// See [`Policy::resolve_approved`].
    pub is_approved: bool,
}

impl<'a> Builder<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        let Scope { machine, workspace, skill, .. } = scope;
        let files = FsPolicy {
            rules: Vec::new(),
            deny: Vec::new(),
            guards: guards::own_places(machine),
            places: ClassPlaces::find(scope),
            home: machine.home.clone(),
            skill: skill.root.clone(),
            workspace: workspace.roots().to_vec(),
            git_directory: workspace.git_directory().clone(),
            host_in_tmp: Vec::new(),
            relocated: Vec::new(),
            references: Default::default(),
            has_aliases: Default::default(),
        };
        let mut builder =
            Self { scope, files, links: Vec::new(), risk: Risk::default(), is_approved: false };
        for folder in
            PROGRAM_DIRS.iter().chain(&DATA_DIRS).filter(|folder| Path::new(folder).exists())
        {
            if let Some(place) = builder.follow(Path::new(folder)) {
                builder.imply(place, Access::Read, "the system").system = true;
            }
        }
        for own in ["/proc", "/dev", PROVIDED] {
            builder.imply(CanonicalPath::assume(own), Access::Read, "the jail").system = true;
        }
        builder.imply(CanonicalPath::assume(SHM), Access::Write, "the jail").private = true;
        builder.imply(skill.root.clone(), Access::Read, "the skill itself");
        for spelling in [Path::new(machine.var("HOME").unwrap_or("/")), &skill.found_at] {
            builder.follow(spelling);
        }
        if let Some(cwd) = machine.var("PWD") {
            builder.follow(Path::new(cwd));
        }
        for (access, path) in scope.client_files {
            if let Some(place) = builder.follow(path) {
                builder.imply(place, *access, CLIENT_FILES).opens =
                    vec![Class::History, Class::AgentConfig];
            }
        }
        if scope.editable {
            builder.imply(skill.root.clone(), Access::Write, "skilljail dev").opens =
                vec![Class::AgentConfig];
        } else {
            builder.freeze(skill.root.clone(), Guarded::Skill);
            skill.plugin.iter().for_each(|root| builder.freeze(root.clone(), Guarded::Plugin));
        }
        builder
    }

    /// Says where the search is to look, once a write has to be judged.
    pub fn search_for_references_in(&mut self, writable: Vec<CanonicalPath>) {
        let Scope { machine, workspace, .. } = self.scope;
        self.files.references.context = Some(Arc::new(Context {
            machine: machine.clone(),
            workspace: workspace.roots().to_vec(),
            git_directory: workspace.git_directory().clone(),
            writable,
            invocation: Default::default(),
        }));
    }

    fn follow(&mut self, path: &Path) -> Option<CanonicalPath> {
        let (place, links) = CanonicalPath::resolve_with_symlinks(path).ok()?;
        self.links.extend(links);
        Some(place)
    }

    /// Adds a rule that no manifest wrote.
    fn imply(&mut self, place: CanonicalPath, access: Access, source: &str) -> &mut FsRule {
        let path = PathPattern::literal(place);
        self.files.rules.push(FsRule {
            path,
            access,
            source: source.into(),
            opens: Vec::new(),
            private: false,
            system: false,
        });
        self.files.rules.last_mut().expect("a rule was just pushed")
    }

    fn freeze(&mut self, place: CanonicalPath, reason: Guarded) {
        self.files.guards.push(Guard { place, from: Access::Write, reason });
    }

    pub fn add_programs(&mut self, found: &programs::Found) {
        for place in &found.readable {
            if self.files.decide(Access::Read, place).is_err() {
                self.imply(place.clone(), Access::Read, "an allowed program").system = true;
            }
        }
        for place in &found.frozen {
            self.freeze(place.clone(), Guarded::Program);
        }
        self.links.extend_from_slice(&found.links);
        self.risk.notes.extend_from_slice(&found.notes);
    }

    /// A linked worktree or a submodule commits to a git directory that lies outside it.
    pub fn add_git_directory(&mut self) {
        let git_directory = self.scope.workspace.git_directory();
        if !self.files.in_workspace(git_directory) {
            self.imply(git_directory.clone(), Access::Write, "the workspace's repository");
        }
    }

    pub fn finish(
        mut self,
        parts: &[Part],
        programs: Programs,
        presets: &[&Preset],
    ) -> Result<Policy, ManifestError> {
        let Scope { machine, workspace, .. } = self.scope;
        let bases =
            self.files.rules.iter().filter(|rule| !rule.private).map(|rule| &**rule.path.base());
        let known = [&*machine.home, &*machine.state, &**workspace.project()];
        let on_host = bases.chain(known).chain(self.links.iter().map(|link| &*link.at));
        let entry_of = |path: &Path| {
            let root = [TMP, SHM].into_iter().find(|root| path.starts_with(root))?;
            Some(CanonicalPath::assume(
                Path::new(root).join(path.strip_prefix(root).ok()?.iter().next()?),
            ))
        };
        self.files.host_in_tmp = sorted(on_host.filter_map(entry_of).collect());

        let (mut hosts, mut env, mut tools) = (Vec::new(), Vec::new(), Vec::new());
        let mut listen = Vec::new();
        for Part { manifest, .. } in parts {
            for entry in &manifest.net.allow {
                let refuse = |error| {
                    ManifestError::at(
                        entry.line,
                        format!("`{}` is not a host rule", entry.text),
                        error,
                    )
                };
                let rule = entry.text.parse().map_err(refuse)?;
                self.risk.add_host(&rule);
                hosts.push(rule);
            }
            for (kind, entries, names) in [
                (GrantKind::Listen, &manifest.net.listen, &mut listen),
                (GrantKind::Env, &manifest.env.pass, &mut env),
                (GrantKind::Tool, &manifest.tools.allow, &mut tools),
            ] {
                for entry in entries {
                    self.risk.add_reach(Grant { kind, value: entry.text.clone() });
                    names.push(entry.text.clone());
                }
            }
        }
        let secrets = secrets::resolve(parts, presets, &hosts, &mut env, &mut self.risk)?;
        let listen = listen.iter().filter_map(|ports| port_range(ports)).collect();
        let unneeded = presets.iter().flat_map(|preset| &preset.unneeded);
        let Self { files, links, risk, .. } = self;
        Ok(Policy {
            files,
            programs,
            net: NetPolicy::new(hosts),
            unneeded: unneeded.map(|value| presets::expand(value, machine)).collect(),
            listen,
            limits: parts[0].manifest.limits,
            installs: presets.iter().flat_map(|preset| preset.installs.clone()).collect(),
            services: presets.iter().flat_map(|preset| preset.services.clone()).collect(),
            env,
            secrets,
            variables: Variables::of(presets, machine),
            tools,
            links: sorted(links),
            risk,
        })
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}
