//! Manifest to policy: presets merged, variables expanded, paths made canonical, R2 and R3 judged.

use std::path::Path;

use super::files::{Access, Files, Guard, Refusal, Rule};
use super::system::{DATA, DATA_FOLDERS, PROGRAM_FOLDERS, PROVIDED, SHM, TMP};
use super::{Policy, Risk, Scope, guards};
use crate::classes::{Class, REGISTRY};
use crate::git::layout::{self, Role};
use crate::manifest::{
    Anchor, Entry, Grant, GrantKind, Manifest, ManifestError, RulePath, port_range,
};
use crate::net::NetPolicy;
use crate::path::{CanonicalPath, Link, PathPattern};
use crate::presets;
use crate::programs::{self, Programs, Wanted};

type Result<T> = std::result::Result<T, ManifestError>;

/// The manifest itself, or one of the presets that it uses.
struct Part {
    preset: Option<String>,
    manifest: Manifest,
}

/// A rule's path on this machine, before it is accepted.
struct Located<'a> {
    entry: &'a Entry,
    part: &'a Part,
    anchor: Anchor,
    links: Vec<Link>,
    rule: Rule,
}

pub fn policy(manifest: &Manifest, scope: Scope) -> Result<Policy> {
    let mut parts = vec![Part { preset: None, manifest: manifest.clone() }];
    let (mut wanted, mut installs) = (Wanted::default(), Vec::new());
    for entry in &manifest.uses {
        let unknown = || {
            ManifestError::at(
                entry.line,
                format!("`{}` is not a preset", entry.text),
                "update SkillJail",
            )
        };
        let preset = presets::find(&entry.text).ok_or_else(unknown)?;
        installs.extend(preset.installs);
        wanted.installed |= preset.installed_programs;
        parts.push(Part { preset: Some(entry.text.clone()), manifest: preset.permissions });
    }

    let (mut granted, mut denied, mut run) = (Vec::new(), Vec::new(), Vec::new());
    for part in &parts {
        let Manifest { fs, exec, .. } = &part.manifest;
        granted.extend(locate_all(scope, part, &fs.read, "fs.read", Access::Read)?);
        granted.extend(locate_all(scope, part, &fs.write, "fs.write", Access::Write)?);
        denied.extend(locate_all(scope, part, &fs.deny, "fs.deny", Access::Read)?);
        for entry in &exec.allow {
            programs::refuse_privileged(entry)?;
            if entry.text.contains(['/', '$', '~']) {
                run.extend(locate(scope, part, entry, "exec.allow", Access::Read)?);
            } else {
                wanted.names.push((entry.text.clone(), part.preset.is_none()));
            }
        }
        wanted.shell |= exec.shell;
        wanted.project |= exec.project;
    }

    let written = granted.iter().filter(|located| located.rule.access == Access::Write);
    wanted.writable = written.map(|located| located.rule.path.base().clone()).collect();
    // Links in these places may be a skill's work, now or earlier, so none of them widens a rule.
    let mut untrusted = wanted.writable.clone();
    untrusted.retain(|root| **root != *Path::new(TMP));
    untrusted.extend(
        scope
            .workspace
            .roots()
            .iter()
            .chain([&scope.skill.root])
            .chain(&scope.skill.plugin)
            .cloned(),
    );

    let mut builder = Builder::new(scope);
    builder.files.deny = denied.into_iter().map(|located| located.rule).collect();
    for located in &run {
        if builder.admit(located, GrantKind::Exec, &untrusted)? {
            wanted.paths.push(located.rule.path.base().clone());
        }
    }
    let found = programs::resolve(scope, &wanted, &untrusted);
    builder.add_programs(&found);
    for located in &granted {
        let kind =
            if located.rule.access == Access::Write { GrantKind::Write } else { GrantKind::Read };
        builder.admit(located, kind, &untrusted)?;
    }
    if scope.workspace.roots().iter().any(|root| wanted.writable.contains(root)) {
        builder.add_git_directory();
    }
    builder.finish(&parts, found.programs, installs)
}

fn locate_all<'a>(
    scope: Scope,
    part: &'a Part,
    entries: &'a [Entry],
    key: &str,
    access: Access,
) -> Result<Vec<Located<'a>>> {
    let each = entries.iter().map(|entry| locate(scope, part, entry, key, access));
    Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// One entry can name several places, since a workspace can have several roots.
fn locate<'a>(
    scope: Scope,
    part: &'a Part,
    entry: &'a Entry,
    key: &str,
    access: Access,
) -> Result<Vec<Located<'a>>> {
    let refuse = |problem: String| {
        ManifestError::at(entry.line, format!("`{}`: {problem}", entry.text), "correct the path")
    };
    let written = RulePath::parse(&entry.text)
        .map_err(|error| ManifestError { line: entry.line, ..error })?;
    let anchors = match written.anchor {
        Anchor::Root => vec![CanonicalPath::assume("/")],
        Anchor::Home => vec![scope.machine.home.clone()],
        Anchor::Skill => vec![scope.skill.root.clone()],
        Anchor::Plugin => scope.skill.plugin.iter().cloned().collect(),
        Anchor::Workspace => scope.workspace.roots().to_vec(),
        Anchor::Tmp => vec![CanonicalPath::assume(TMP)],
        Anchor::Data => vec![CanonicalPath::assume(DATA)],
    };
    let source = match &part.preset {
        Some(preset) => format!("uses: {preset}"),
        None => format!("{key}: {}", entry.text),
    };
    let one = |anchor: CanonicalPath| {
        let path = CanonicalPath::assume(anchor.join(written.literal));
        let private = match written.anchor {
            Anchor::Tmp | Anchor::Data => true,
            // `/tmp/x` is the jail's own, unless the host really has an `x` there.
            Anchor::Root => {
                path.starts_with(TMP)
                    && !path.iter().nth(2).is_some_and(|name| Path::new(TMP).join(name).exists())
            }
            _ => false,
        };
        let (base, links) = if private {
            (path, Vec::new())
        } else {
            CanonicalPath::trace(&path).map_err(|error| refuse(error.to_string()))?
        };
        let path = PathPattern::new(base, written.glob).map_err(refuse)?;
        let rule = Rule {
            path,
            access,
            source: source.clone(),
            opens: Vec::new(),
            private,
            system: false,
        };
        Ok(Located { entry, part, anchor: written.anchor, links, rule })
    };
    anchors.into_iter().map(one).collect()
}

struct Builder<'a> {
    scope: Scope<'a>,
    files: Files,
    links: Vec<Link>,
    risk: Risk,
}

impl<'a> Builder<'a> {
    fn new(scope: Scope<'a>) -> Self {
        let Scope { machine, workspace, skill, .. } = scope;
        let files = Files {
            rules: Vec::new(),
            deny: Vec::new(),
            guards: guards::own_places(machine),
            places: guards::class_places(scope),
            home: machine.home.clone(),
            skill: skill.root.clone(),
            workspace: workspace.roots().to_vec(),
            git_directory: workspace.git_directory().clone(),
            host_in_tmp: Vec::new(),
        };
        let mut builder = Self { scope, files, links: Vec::new(), risk: Risk::default() };
        for folder in
            PROGRAM_FOLDERS.iter().chain(&DATA_FOLDERS).filter(|folder| Path::new(folder).exists())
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
                builder.imply(place, *access, "the client's own files").opens =
                    vec![Class::History, Class::AgentConfig];
            }
        }
        if scope.editable {
            builder.imply(skill.root.clone(), Access::Write, "skilljail dev").opens =
                vec![Class::AgentConfig];
        } else {
            builder.freeze(skill.root.clone(), "the skill itself, which is read-only");
            skill.plugin.iter().for_each(|root| {
                builder.freeze(root.clone(), "the skill's plugin, which is read-only")
            });
        }
        builder
    }

    fn follow(&mut self, path: &Path) -> Option<CanonicalPath> {
        let (place, links) = CanonicalPath::trace(path).ok()?;
        self.links.extend(links);
        Some(place)
    }

    /// Adds a rule that no manifest wrote.
    fn imply(&mut self, place: CanonicalPath, access: Access, source: &str) -> &mut Rule {
        let path = PathPattern::literal(place);
        self.files.rules.push(Rule {
            path,
            access,
            source: source.into(),
            opens: Vec::new(),
            private: false,
            system: false,
        });
        self.files.rules.last_mut().expect("a rule was just pushed")
    }

    fn freeze(&mut self, place: CanonicalPath, what: &'static str) {
        self.files.guards.push(Guard {
            place,
            from: Access::Write,
            refusal: Refusal::RunsOutside(what),
        });
    }

    fn add_programs(&mut self, found: &programs::Found) {
        for place in &found.readable {
            if self.files.decide(Access::Read, place).is_err() {
                self.imply(place.clone(), Access::Read, "an allowed program").system = true;
            }
        }
        for place in &found.frozen {
            self.freeze(
                place.clone(),
                "a program, or a folder of programs, that also runs outside the jail",
            );
        }
        self.links.extend_from_slice(&found.links);
        self.risk.notes.extend_from_slice(&found.notes);
    }

    /// A linked worktree or a submodule commits to a git directory that lies outside it.
    fn add_git_directory(&mut self) {
        let git_directory = self.scope.workspace.git_directory();
        if !self.files.in_workspace(git_directory) {
            self.imply(git_directory.clone(), Access::Write, "the workspace's repository");
        }
    }

    /// Adds a written rule, unless it is a link's attempt to widen the jail.
    fn admit(
        &mut self,
        located: &Located,
        kind: GrantKind,
        untrusted: &[CanonicalPath],
    ) -> Result<bool> {
        let Located { entry, part, .. } = located;
        let mut rule = located.rule.clone();
        let base = located.rule.path.base();
        let refuse = |problem: String, mend: String| {
            Err(ManifestError::at(entry.line, format!("`{}` {problem}", entry.text), mend))
        };
        if programs::escapes(&located.links, base, untrusted) {
            self.risk.note(format!(
                "`{}` is a link that leads out of its folder, so it grants nothing",
                entry.text
            ));
            return Ok(false);
        }
        if !rule.private && part.preset.is_none() {
            if ["/proc", "/dev", PROVIDED].iter().any(|own| base.starts_with(own)) {
                return refuse("is replaced by the jail's own".into(), "remove it".into());
            }
            let guards = self.files.guards.iter();
            let mut guards =
                guards.filter(|guard| rule.access >= guard.from && base.is_within(&guard.place));
            // A project may sit inside the skill's folder. It is then read-only, which is no mistake of the manifest's.
            if let Some(guard) = guards.next().filter(|_| !self.files.workspace.contains(base)) {
                let rule = if guard.refusal == Refusal::SkillJail { "" } else { " (R3)" };
                return refuse(
                    format!("can never be granted: {}{rule}", guard.refusal),
                    "use $WORKSPACE, $TMP or $DATA".into(),
                );
            }
        }
        if !rule.private && !self.files.workspace.contains(&rule.path.example()) {
            rule.opens = self.classes_of(&rule);
            if let Some(class) = rule.opens.iter().find(|class| !part.manifest.declares(**class)) {
                let problem = format!(
                    "is inside the sensitive class {class}: {}{}",
                    class.members().about,
                    if rule.access == Access::Write && class.is_persistence() {
                        " (R2)"
                    } else {
                        ""
                    }
                );
                return refuse(
                    problem,
                    format!("remove it, or add `declare: [{{class: {class}, why: \"...\"}}]`"),
                );
            }
        }
        let local = rule.private || !matches!(located.anchor, Anchor::Root | Anchor::Home);
        if !local || !rule.opens.is_empty() {
            self.risk.add_reach(Grant { kind, value: entry.text.clone() });
        }
        if !rule.private && self.scope.machine.home.is_within(base) && !self.is_narrow_glob(&rule) {
            self.risk.add_over_broad(format!("{kind} {}", self.scope.machine.show(base)));
        }
        self.risk.add_classes(&rule);
        self.links.extend_from_slice(&located.links);
        self.files.rules.push(rule);
        Ok(true)
    }

    /// `~/report-*.txt` names a few files, where `~/*` or `~/**/x` reaches everywhere.
    fn is_narrow_glob(&self, rule: &Rule) -> bool {
        let example = rule.path.example();
        let first = example.below(rule.path.base()).and_then(|rest| rest.iter().next());
        first.is_some_and(|name| name != "any") && *rule.path.base() == self.scope.machine.home
    }

    fn classes_of(&self, rule: &Rule) -> Vec<Class> {
        let example = rule.path.example();
        let mut classes: Vec<Class> =
            self.files.classes(rule.access, &example).into_iter().map(|(class, _)| class).collect();
        let steers_git = matches!(layout::role(&example), Role::Forbidden | Role::Checked(_))
            || example.ends_with(".git/hooks");
        classes.extend((rule.access == Access::Write && steers_git).then_some(Class::GitHooks));
        REGISTRY
            .iter()
            .map(|members| members.class)
            .filter(|class| classes.contains(class))
            .collect()
    }

    fn finish(
        mut self,
        parts: &[Part],
        programs: Programs,
        installs: Vec<String>,
    ) -> Result<Policy> {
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
        let listen = listen.iter().filter_map(|ports| port_range(ports)).collect();
        let Self { files, links, risk, .. } = self;
        Ok(Policy {
            files,
            programs,
            net: NetPolicy::new(hosts),
            listen,
            installs,
            env,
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
