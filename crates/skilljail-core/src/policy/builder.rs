//! A policy under construction. It starts with the implicit rules, which no manifest has to write.

use std::path::Path;

use super::class_paths::ClassPaths;
use super::fs::FsPolicy;
use super::guards::{self, Guard, GuardReason};
use super::locate::RuleSource;
use super::openings::PLUGIN_STATE;
use super::origin::RuleOrigin;
use super::reference_cache::ReferenceCache;
use super::risk::Risk;
use super::rule::FsRule;
use super::{Policy, UserSetup, secrets};
use crate::access::Access;
use crate::ceiling::Ceiling;
use crate::classes::Class;
use crate::client::{names, plugin_state};
use crate::keys::KeyService;
use crate::manifest::{Grant, GrantKind, ManifestError, port_range};
use crate::net::{HostRule, NetPolicy, RuleError};
use crate::path::{CanonicalPath, PathPattern, Symlink};
use crate::presets::{self, Preset, PresetEnv};
use crate::programs::{self, Programs};
use crate::references::SearchContext;
use crate::scope::Scope;
use crate::system::{self, DATA_DIRS, JAIL_MOUNTS, PROGRAM_DIRS, SHM};

/// What to do with a rule inside a sensitive class that its manifest does not declare.
#[derive(Clone, Copy, PartialEq)]
pub enum UndeclaredClass {
    Refuse,
    Skip,
}

pub struct PolicyBuilder<'a> {
    pub scope: Scope<'a>,
    pub files: FsPolicy,
    pub symlinks: Vec<Symlink>,
    pub risk: Risk,
    pub setup: UserSetup,
    pub on_undeclared: UndeclaredClass,
    pub ceiling: &'a Ceiling,
}

impl<'a> PolicyBuilder<'a> {
    /// `writable` are the host paths that the manifest grants for writing. Only references into
    /// those matter.
    pub fn new(
        scope: Scope<'a>,
        writable: Vec<CanonicalPath>,
        on_undeclared: UndeclaredClass,
        ceiling: &'a Ceiling,
    ) -> Self {
        let Scope { machine: host, workspace, skill, .. } = scope;
        let files = FsPolicy {
            rules: Vec::new(),
            deny: Vec::new(),
            guards: guards::for_skilljail(host),
            class_paths: ClassPaths::find(scope),
            home: host.home.clone(),
            skill: skill.root.clone(),
            shared: Vec::new(),
            workspace: workspace.roots().to_vec(),
            git_directory: workspace.git_directory().clone(),
            host_in_tmp: Vec::new(),
            relocated: Vec::new(),
            layers: Vec::new(),
            has_stand_ins: false,
            references: ReferenceCache::new(SearchContext {
                host: host.clone(),
                workspace: workspace.roots().to_vec(),
                git_directory: workspace.git_directory().clone(),
                writable,
                invocation: Default::default(),
                is_for_hooks: skill.is_code(),
            }),
            is_case_insensitive: Default::default(),
        };
        let mut builder = Self {
            scope,
            files,
            symlinks: Vec::new(),
            risk: Risk::default(),
            setup: UserSetup::default(),
            on_undeclared,
            ceiling,
        };
        builder.add_system_rules();
        builder.add_skill_rules();
        builder
    }

    fn add_system_rules(&mut self) {
        for dir in PROGRAM_DIRS.iter().chain(&DATA_DIRS).map(Path::new).filter(|it| it.exists()) {
            if let Some(dir) = self.follow_symlinks(dir) {
                self.files.rules.push(FsRule::for_system(dir, RuleOrigin::System));
            }
        }
        for mount in JAIL_MOUNTS.map(CanonicalPath::in_jail) {
            self.files.rules.push(FsRule::for_system(mount, RuleOrigin::Jail));
        }
        self.add_rule(CanonicalPath::in_jail(SHM), Access::Write, RuleOrigin::Jail).private = true;
    }

    fn add_skill_rules(&mut self) {
        let Scope { machine: host, skill, client_files, editable, .. } = self.scope;
        self.add_rule(skill.root.clone(), Access::Read, RuleOrigin::Skill);
        // Programs use these paths as the user spells them, so the jail needs their symlinks too.
        self.follow_symlinks(&skill.found_at);
        for path in ["HOME", "PWD"].into_iter().filter_map(|name| host.var(name)) {
            self.follow_symlinks(Path::new(path));
        }
        for (access, path) in client_files {
            if let Some(path) = self.follow_symlinks(path) {
                self.add_rule(path, *access, RuleOrigin::ClientFiles).opens =
                    vec![Class::History, Class::AgentConfig];
            }
        }
        if editable {
            self.add_editable(&skill.root);
        } else {
            let plugin = skill.plugin.clone().map(|it| Guard::read_only(it, GuardReason::Plugin));
            self.files.guards.push(Guard::read_only(skill.root.clone(), GuardReason::Skill));
            self.files.guards.extend(plugin);
        }
    }

    /// Makes the directory of a skill that is being written writable. See [`super::openings`].
    pub fn add_editable(&mut self, directory: &CanonicalPath) {
        self.add_rule(directory.clone(), Access::Write, RuleOrigin::Development).opens =
            vec![Class::AgentConfig];
    }

    /// Makes the state files of the skill's plugin writable. See [`super::openings`].
    pub fn add_plugin_state(&mut self) {
        let Some(glob) = plugin_state::glob(self.scope.skill) else { return };
        for root in self.scope.workspace.roots() {
            let Ok(files) = PathPattern::new(root.child(names::CONFIG_DIR), Some(&glob)) else {
                continue;
            };
            let rule = FsRule::new(files, Access::Write, RuleOrigin::Preset(PLUGIN_STATE));
            self.files.rules.push(FsRule { opens: vec![Class::AgentConfig], ..rule });
        }
    }

    /// Resolves `path`, and records the symlinks on the way for [`Policy::links`].
    fn follow_symlinks(&mut self, path: &Path) -> Option<CanonicalPath> {
        let (resolved, symlinks) = CanonicalPath::resolve_with_symlinks(path).ok()?;
        self.symlinks.extend(symlinks);
        Some(resolved)
    }

    fn add_rule(&mut self, path: CanonicalPath, access: Access, origin: RuleOrigin) -> &mut FsRule {
        self.files.rules.push(FsRule::new(PathPattern::literal(path), access, origin));
        self.files.rules.last_mut().expect("a rule was just pushed")
    }

    /// Makes readable what the allowed programs need, and read-only what also runs outside the jail.
    pub fn add_programs(&mut self, found: &programs::ResolvedExec) {
        for path in &found.readable {
            if self.files.decide(Access::Read, path).is_err() {
                self.files.rules.push(FsRule::for_system(path.clone(), RuleOrigin::Program));
            }
        }
        for path in &found.read_only {
            self.files.guards.push(Guard::read_only(path.clone(), GuardReason::Program));
        }
        self.symlinks.extend_from_slice(&found.symlinks);
        self.risk.notes.extend_from_slice(&found.notes);
    }

    /// A linked worktree or a submodule commits to a git directory that lies outside it.
    pub fn add_git_directory(&mut self) {
        let git_directory = self.scope.workspace.git_directory();
        if !self.files.in_workspace(git_directory) {
            self.add_rule(git_directory.clone(), Access::Write, RuleOrigin::GitDirectory);
        }
    }

    /// See [`FsPolicy::host_in_tmp`].
    fn host_entries_in_tmp(&self) -> Vec<CanonicalPath> {
        let Scope { machine: host, workspace, .. } = self.scope;
        let rules = self.files.rules.iter().filter(|rule| !rule.private);
        let paths =
            rules.map(|it| it.path.base()).chain([&host.home, &host.state, workspace.project()]);
        let symlinks = self.symlinks.iter().map(|symlink| symlink.at.as_path());
        sorted(paths.map(|path| &**path).chain(symlinks).filter_map(system::tmp_entry_of).collect())
    }

    /// Adds the rules that are not about files. The first of `sources` is the skill's own manifest.
    pub fn finish(
        mut self,
        sources: &[RuleSource],
        mut programs: Programs,
        presets: &[&Preset],
    ) -> Result<Policy, ManifestError> {
        self.add_shared_dirs(&mut programs);
        self.files.host_in_tmp = self.host_entries_in_tmp();

        let (mut hosts, mut listen) = (Vec::new(), Vec::new());
        let (mut env, mut tools) = (Vec::new(), Vec::new());
        for RuleSource { manifest, .. } in sources {
            for entry in &manifest.net.allow {
                let rule = entry.text.parse().map_err(|error: RuleError| {
                    ManifestError::about(&entry.text, "is not a host rule", error)
                        .on_line(entry.line)
                })?;
                self.ceiling.within(&rule).iter().for_each(|part| self.risk.add_host(part));
                hosts.push(rule);
            }
            for (kind, entries, values) in [
                (GrantKind::Listen, &manifest.net.listen, &mut listen),
                (GrantKind::Env, &manifest.env.pass, &mut env),
                (GrantKind::Tool, &manifest.tools.allow, &mut tools),
            ] {
                for entry in entries {
                    if kind == GrantKind::Env && !self.ceiling.allows_variable(&entry.text) {
                        continue;
                    }
                    self.risk.add_reach(Grant { kind, value: entry.text.clone() });
                    values.push(entry.text.clone());
                }
            }
        }
        let net = NetPolicy::under(self.ceiling, hosts);
        let (hosts, risk) = (net.rules(), &mut self.risk);
        let secrets = secrets::resolve(sources, presets, hosts, self.ceiling, &mut env, risk)?;
        if presets.iter().any(|preset| preset.key_service == Some(KeyService::SshAgent)) {
            // A dialog for one more host shows the notes that it adds.
            let is_not_web =
                |rule: &&HostRule| rule.ports().iter().any(|it| ![80, 443].contains(it));
            for rule in hosts.iter().filter(is_not_web) {
                self.risk.note(format!("with ssh-agent, it can log in as you at {rule}, and run commands there with no jail"));
            }
        }
        let host = self.scope.machine;
        let unneeded = presets.iter().flat_map(|preset| &preset.unneeded);
        Ok(Policy {
            files: self.files,
            programs,
            net,
            unneeded: unneeded.map(|value| presets::expand(value, host)).collect(),
            listen: listen.iter().filter_map(|ports| port_range(ports)).collect(),
            limits: sources[0].manifest.limits,
            installs: presets.iter().flat_map(|preset| preset.installs.clone()).collect(),
            services: presets.iter().flat_map(|preset| preset.services.clone()).collect(),
            has_open_loopback: presets.iter().any(|preset| preset.open_loopback)
                && self.ceiling.hosts().is_none(),
            env,
            plain_variables: presets.iter().flat_map(|it| it.toolchain.variables.clone()).collect(),
            secrets,
            keys: presets.iter().filter_map(|preset| preset.key_service).collect(),
            variables: PresetEnv::of(presets, host),
            tools,
            links: sorted(self.symlinks),
            setup: self.setup,
            risk: self.risk,
        })
    }
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}
