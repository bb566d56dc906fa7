//! Resolves a skill's name to its directory as the client does, since no hook payload has the path.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::candidate::{Candidate, all_of, is_markdown, markdown_in, skills_in, skills_of};
use super::names::{
    CONFIG_DIR, MANAGED_DIR, PLUGIN_DIR, PLUGIN_MANIFEST, PRODUCT, SKILLS_DIR, SYNCED_PREFIX,
};
use super::nested_skills::{self, NestedSkills};
use super::wrapper::SetupPaths;
use super::{Plugin, synced, vars};
use crate::git::layout::git_directory_of;
use crate::host_env::HostEnv;
use crate::input::{list_dir, read_optional};
use crate::manifest::Frontmatter;
use crate::path::CanonicalPath;
use crate::skill::{Digest, INSTRUCTIONS, Skill, SkillError};
use crate::text::printable;

/// All the skills that the client can load in one project.
pub struct Catalog<'a> {
    pub(super) host: &'a HostEnv,
    pub(super) project: PathBuf,
    /// The `.claude` directories, highest precedence first.
    pub(super) config_dirs: Vec<PathBuf>,
    plugin_dirs: Vec<PathBuf>,
    /// The names of the [pinned copies](super::pinned) that the client has loaded.
    pinned: Vec<String>,
    plugins: OnceCell<Vec<Plugin>>,
    nested: OnceCell<NestedSkills>,
}

impl<'a> Catalog<'a> {
    pub fn new(host: &'a HostEnv, project: &Path) -> Self {
        let mut config_dirs =
            vec![Path::new(MANAGED_DIR).join(CONFIG_DIR), host.client_dir().to_path_buf()];
        for dir in project.ancestors().take_while(|dir| **dir != *host.home) {
            config_dirs.push(dir.join(CONFIG_DIR));
            if dir.join(".git").exists() {
                config_dirs.extend(main_checkout(dir).map(|main| main.join(CONFIG_DIR)));
                break;
            }
        }
        let mut plugin_dirs = host.path_list(vars::PLUGIN_DIRS);
        plugin_dirs.retain(|dir| *dir != SetupPaths::new(host).plugins);
        Self {
            host,
            project: project.into(),
            config_dirs,
            plugin_dirs,
            pinned: Vec::new(),
            plugins: OnceCell::new(),
            nested: OnceCell::new(),
        }
    }

    /// Adds the directories that were given by `--plugin-dir`.
    pub fn with_plugin_dirs(mut self, dirs: &[PathBuf]) -> Self {
        self.plugin_dirs.extend_from_slice(dirs);
        self
    }

    /// Puts the pinned copies of these plugins in place of the installed ones.
    pub fn with_pinned(mut self, names: &[String]) -> Self {
        self.pinned.extend_from_slice(names);
        self
    }

    /// Adds the directories that were given by `--add-dir`.
    pub fn with_added_dirs(mut self, dirs: &[PathBuf]) -> Self {
        self.config_dirs.extend(dirs.iter().map(|dir| dir.join(CONFIG_DIR)));
        self
    }

    pub fn plugins(&self) -> &[Plugin] {
        self.plugins.get_or_init(|| {
            let mut plugins = self.plugins_from_flags();
            plugins.extend(self.pinned.iter().filter_map(|name| Plugin::pinned(self.host, name)));
            let dirs = self.skills_that_are_plugins().into_iter();
            let mut others: Vec<_> = dirs.filter_map(|dir| Plugin::in_dir(&dir)).collect();
            others.extend(Plugin::installed(self.host, &self.project));
            let synced = synced::dirs(self.host, "plugins").into_iter();
            others.extend(synced.filter_map(|(name, dir)| Plugin::with_default_name(&dir, &name)));
            others.retain(|other| !self.pinned.contains(&other.name));
            plugins.extend(others);
            plugins
        })
    }

    /// Those that `--plugin-dir` or its environment variable names.
    pub fn plugins_from_flags(&self) -> Vec<Plugin> {
        self.plugin_dirs.iter().filter_map(|dir| Plugin::in_dir(dir)).collect()
    }

    /// Whether the client has loaded a pinned copy in place of any plugin called `name`.
    fn has_pinned(&self, name: &str) -> bool {
        self.pinned.iter().any(|pinned| pinned == name)
    }

    /// Warnings about skills that run code which no jail can contain.
    pub fn warnings(&self) -> Vec<String> {
        let warn = |dir: PathBuf| {
            format!(
                "{} is a skill and also a plugin. Its own hooks and servers start with {PRODUCT}, outside any jail; type /skilljail setup to jail them, or remove its {PLUGIN_DIR} folder.",
                self.host.show(&dir)
            )
        };
        let is_replaced =
            |dir: &PathBuf| Plugin::in_dir(dir).is_some_and(|it| self.has_pinned(&it.name));
        self.skills_that_are_plugins().into_iter().filter(|it| !is_replaced(it)).map(warn).collect()
    }

    pub(super) fn skills_that_are_plugins(&self) -> Vec<PathBuf> {
        let dirs = self.config_dirs.iter().flat_map(|config| list_dir(config.join("skills")));
        dirs.filter(|dir| dir.join(PLUGIN_MANIFEST).exists()).collect()
    }

    /// Resolves a command-line argument: a skill's name if there is such a skill, or else a path.
    pub fn name_or_path(&self, text: &str, cwd: &Path) -> Result<Skill, SkillError> {
        let path = cwd.join(self.host.expand(text));
        let looks_like_path = text.contains('/') || text.starts_with('.');
        if looks_like_path && path.exists() {
            return self.at(&path);
        }
        // An agent or a style has a name too, though the client's Skill tool takes neither.
        let other = |error| self.all().into_iter().find(|skill| skill.name == text).ok_or(error);
        self.named(text).or_else(other).or_else(|error| {
            if looks_like_path || path.exists() { self.at(&path) } else { Err(error) }
        })
    }

    /// The code of the plugin that `text` names: as `PLUGIN`, as `PLUGIN:plugin-code`, or by its path.
    pub fn plugin_code(&self, text: &str, cwd: &Path) -> Option<Skill> {
        let is_meant = |it: &&Plugin| it.name == text || it.code().name == text;
        let by_path = || {
            let plugin = Plugin::in_dir(&cwd.join(self.host.expand(text)))?;
            plugin.root.join(PLUGIN_MANIFEST).exists().then(|| plugin.code())
        };
        self.plugins().iter().find(is_meant).map(Plugin::code).or_else(by_path)
    }

    /// The skill at `path`, with the same name and ID as when it is found by name.
    pub fn at(&self, path: &Path) -> Result<Skill, SkillError> {
        let path = if path.ends_with(INSTRUCTIONS) { path.parent().unwrap_or(path) } else { path };
        let root = CanonicalPath::resolve(path).map_err(SkillError::unreadable(path))?;
        if !root.join(INSTRUCTIONS).exists() && !is_markdown(&root) {
            return Err(SkillError::NotASkill(self.host.show(path)));
        }
        let plugins = self.plugins().iter().filter(|plugin| root.is_within(&plugin.root));
        let shipped = plugins.flat_map(all_of);
        let name =
            root.file_stem().filter(|_| root.is_file()).or(root.file_name()).unwrap_or_default();
        let own = Candidate::new(&name.to_string_lossy(), path, None);
        let candidates = shipped.chain(self.synced()).chain([own]);
        let mut skills = candidates.filter_map(|candidate| candidate.resolve());
        skills
            .find(|skill| skill.root == root)
            .ok_or_else(|| SkillError::NotASkill(self.host.show(path)))
    }

    /// Resolves a name as the client does. An unknown one may still be a skill that the client bundles.
    pub fn named(&self, name: &str) -> Result<Skill, SkillError> {
        let name = name.trim();
        let name = name.strip_prefix('/').unwrap_or(name);
        let local = self.local();
        let exact = |candidates: &[Candidate]| {
            candidates.iter().find(|candidate| candidate.name == name)?.resolve()
        };
        let found = exact(&local).or_else(|| {
            let mut others: Vec<_> = self.plugins().iter().flat_map(skills_of).collect();
            others.extend(self.synced());
            let is_synced_as = |it: &&Candidate| it.name.strip_prefix(SYNCED_PREFIX) == Some(name);
            // A real name takes precedence over another skill's alias, so aliases are tried last.
            exact(&others).or_else(|| others.iter().find(is_synced_as)?.resolve()).or_else(|| {
                local.iter().chain(&others).find(|candidate| candidate.has_alias(name))?.resolve()
            })
        });
        found.map_or_else(|| self.nested(name), Ok)
    }

    /// Whether `name`, which [`Self::named`] did not find, certainly means nothing on disk. Only
    /// then can it be one of the skills that are bundled with the client.
    pub fn rules_out(&self, name: &str) -> bool {
        let shipped = self.plugins().iter().flat_map(skills_of);
        let may_match = |candidate: Candidate| {
            let last = candidate.name.rsplit(':').next().unwrap_or_default();
            // The client's parser may find an alias in frontmatter that ours cannot read.
            (candidate.plugin.is_none()
                && last.eq_ignore_ascii_case(name)
                && !candidate.name.contains(':'))
                || Frontmatter::of(&candidate.text()).may_say("name", name)
        };
        let workflows = self.config_dirs.iter().map(|config| config.join("workflows"));
        let workflows =
            workflows.chain(self.plugins().iter().flat_map(|it| it.component_paths("workflows")));
        let quoted = ['"', '\'', '`'].map(|quote| format!("{quote}{name}{quote}"));
        let mut scripts = workflows.flat_map(list_dir).filter_map(read_optional);
        self.nested_dirs().is_complete
            && self.host.var(vars::HOST_SKILL_CATALOG).is_none()
            && !self
                .local()
                .into_iter()
                .chain(shipped)
                .chain(self.synced())
                .chain(self.in_subdirectories())
                .any(may_match)
            && !scripts.any(|script| quoted.iter().any(|name| script.contains(name)))
    }

    /// Every installed skill and command, and each plugin's agents and styles, in order of precedence.
    pub fn all(&self) -> Vec<Skill> {
        let shipped = self.plugins().iter().flat_map(all_of);
        let candidates = self.local().into_iter().chain(shipped).chain(self.synced());
        let mut skills: Vec<Skill> = Vec::new();
        for skill in candidates.filter_map(|candidate| candidate.resolve()) {
            if !skills.iter().any(|seen| seen.id == skill.id) {
                skills.push(skill);
            }
        }
        skills
    }

    fn synced(&self) -> Vec<Candidate<'_>> {
        let dirs = synced::dirs(self.host, "skills").into_iter();
        let skills = dirs.filter(|(_, dir)| dir.join(INSTRUCTIONS).exists());
        skills
            .map(|(name, dir)| Candidate::new(&format!("{SYNCED_PREFIX}{name}"), &dir, None))
            .collect()
    }

    fn nested_dirs(&self) -> &NestedSkills {
        self.nested.get_or_init(|| nested_skills::search(&self.project))
    }

    /// The skills in the project's subdirectories.
    pub(super) fn in_subdirectories(&self) -> impl Iterator<Item = Candidate<'_>> {
        self.nested_dirs().dirs.iter().flat_map(|dir| skills_in(&dir.join(SKILLS_DIR), None))
    }

    /// The skills and commands outside plugins. A skill takes precedence over a command, and the
    /// user's over the project's.
    fn local(&self) -> Vec<Candidate<'_>> {
        let skills =
            self.config_dirs.iter().flat_map(|config| skills_in(&config.join("skills"), None));
        skills
            .chain(
                self.config_dirs
                    .iter()
                    .flat_map(|config| markdown_in(&config.join("commands"), None)),
            )
            .collect()
    }

    /// Finds a skill in a subdirectory. `pkg/.claude/skills/x` is called `x`, or `pkg:x` on a clash.
    fn nested(&self, name: &str) -> Result<Skill, SkillError> {
        let mut found = Vec::new();
        for dir in &self.nested_dirs().dirs {
            let prefix = format!("{}:", dir.strip_prefix(&self.project).unwrap_or(dir).display());
            let name = name.strip_prefix(&prefix).unwrap_or(name);
            let skills = skills_in(&dir.join(SKILLS_DIR), None);
            found.extend(
                skills
                    .iter()
                    .find(|skill| skill.name == name || skill.has_alias(name))
                    .and_then(Candidate::resolve),
            );
        }
        // A worktree holds a copy of each skill. Identical copies are not ambiguous.
        found.dedup_by(|a, b| Digest::of(a).is_ok_and(|a| Digest::of(b).is_ok_and(|b| a == b)));
        match found.pop() {
            None => Err(SkillError::Unknown(printable(name))),
            Some(_) if !found.is_empty() => Err(SkillError::Ambiguous(printable(name))),
            Some(skill) => Ok(skill),
        }
    }
}

/// In a linked worktree the client also loads what is in the main checkout's `.claude`.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let git_dir = CanonicalPath::lexical(git_directory_of(worktree)?);
    let worktrees = git_dir.parent().filter(|dir| dir.ends_with(".git/worktrees"))?;
    worktrees.ancestors().nth(2).map(Into::into)
}
