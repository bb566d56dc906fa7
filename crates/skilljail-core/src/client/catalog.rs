//! Finds the folder that the client means by a skill's name. No hook payload carries it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::candidate::{Candidate, is_markdown, markdown_in, shipped_by, skills_in};
use super::{Plugin, nested_skills, synced};
use crate::client::names::MANAGED_DIR;
use crate::host_env::HostEnv;
use crate::input::{consult, entries};
use crate::manifest::Frontmatter;
use crate::path::CanonicalPath;
use crate::skill::{Digest, INSTRUCTIONS, Skill, SkillError};
use crate::text::printable;

/// Every place that the client loads skills from, for one project.
pub struct Catalog<'a> {
    pub(super) host: &'a HostEnv,
    pub(super) project: PathBuf,
    /// `.claude` folders, strongest first.
    pub(super) configs: Vec<PathBuf>,
    plugin_folders: Vec<PathBuf>,
    plugins: OnceCell<Vec<Plugin>>,
    nested: OnceCell<nested_skills::Nested>,
}

impl<'a> Catalog<'a> {
    pub fn new(host: &'a HostEnv, project: &Path) -> Self {
        let mut configs =
            vec![Path::new(MANAGED_DIR).join(".claude"), host.client_dir().to_path_buf()];
        for folder in project.ancestors().take_while(|folder| **folder != *host.home) {
            configs.push(folder.join(".claude"));
            if folder.join(".git").exists() {
                configs.extend(main_checkout(folder).map(|main| main.join(".claude")));
                break;
            }
        }
        Self {
            host,
            project: project.into(),
            configs,
            plugin_folders: host.path_list("CLAUDE_CODE_PLUGIN_DIRS"),
            plugins: OnceCell::new(),
            nested: OnceCell::new(),
        }
    }

    /// Adds folders that were given by `--plugin-dir`.
    pub fn with_plugin_folders(mut self, folders: &[PathBuf]) -> Self {
        self.plugin_folders.extend_from_slice(folders);
        self
    }

    /// Adds folders that were given by `--add-dir`.
    pub fn with_folders(mut self, folders: &[PathBuf]) -> Self {
        self.configs.extend(folders.iter().map(|folder| folder.join(".claude")));
        self
    }

    pub fn plugins(&self) -> &[Plugin] {
        self.plugins.get_or_init(|| {
            let folders = self.plugin_folders.iter().cloned().chain(self.skills_that_are_plugins());
            let mut plugins: Vec<_> =
                folders.filter_map(|folder| Plugin::in_folder(&folder)).collect();
            plugins.extend(Plugin::installed(self.host, &self.project));
            let synced = synced::folders(self.host, "plugins").into_iter();
            plugins.extend(
                synced.filter_map(|(name, folder)| Plugin::named_by_default(&folder, &name)),
            );
            plugins
        })
    }

    /// What the user should know is beyond SkillJail's reach.
    pub fn warnings(&self) -> Vec<String> {
        let warn = |folder: PathBuf| {
            format!(
                "{} is a skill and also a plugin. Its own hooks and servers start with Claude Code, outside any jail; remove its .claude-plugin folder unless you trust it.",
                self.host.show(&folder)
            )
        };
        self.skills_that_are_plugins().into_iter().map(warn).collect()
    }

    fn skills_that_are_plugins(&self) -> Vec<PathBuf> {
        let folders = self.configs.iter().flat_map(|config| entries(config.join("skills")));
        folders.filter(|folder| folder.join(".claude-plugin/plugin.json").exists()).collect()
    }

    /// What a person means on the command line: a name if there is such a skill, else a path.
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

    /// The skill in a folder, under the identity that it has when the client finds it by name.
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
            let mut others: Vec<_> = self.plugins().iter().flat_map(shipped_by).collect();
            others.extend(self.synced());
            let is_synced_as = |it: &&Candidate| it.name.strip_prefix(synced::PREFIX) == Some(name);
            // A real name beats another skill's alias, so aliases are read only now.
            exact(&others).or_else(|| others.iter().find(is_synced_as)?.resolve()).or_else(|| {
                local.iter().chain(&others).find(|candidate| candidate.has_alias(name))?.resolve()
            })
        });
        found.map_or_else(|| self.nested(name), Ok)
    }

    /// For a name that [`Self::named`] does not know: whether nothing on disk could be meant by it.
    pub fn rules_out(&self, name: &str) -> bool {
        let shipped = self.plugins().iter().flat_map(shipped_by);
        let nested = self.nested_folders().folders.iter();
        let nested = nested.flat_map(|folder| skills_in(&folder.join(".claude/skills"), None));
        let may_answer = |candidate: Candidate| {
            let last = candidate.name.rsplit(':').next().unwrap_or_default();
            // The client's parser may find an alias in frontmatter that ours cannot read.
            (candidate.plugin.is_none()
                && last.eq_ignore_ascii_case(name)
                && !candidate.name.contains(':'))
                || Frontmatter::of(&candidate.text()).may_say("name", name)
        };
        let workflows = self.configs.iter().map(|config| config.join("workflows"));
        let workflows =
            workflows.chain(self.plugins().iter().flat_map(|it| it.places("workflows")));
        let quoted = ['"', '\'', '`'].map(|quote| format!("{quote}{name}{quote}"));
        let mut scripts = workflows.flat_map(entries).filter_map(consult);
        self.nested_folders().is_complete
            && self.host.var("CLAUDE_CODE_HOST_SKILL_CATALOG").is_none()
            && !self
                .local()
                .into_iter()
                .chain(shipped)
                .chain(self.synced())
                .chain(nested)
                .any(may_answer)
            && !scripts.any(|script| quoted.iter().any(|name| script.contains(name)))
    }

    /// Every installed skill and command, and each plugin's agents and styles, strongest first.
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
        let folders = synced::folders(self.host, "skills").into_iter();
        let skills = folders.filter(|(_, folder)| folder.join(INSTRUCTIONS).exists());
        skills
            .map(|(name, folder)| {
                Candidate::new(&format!("{}{name}", synced::PREFIX), &folder, None)
            })
            .collect()
    }

    fn nested_folders(&self) -> &nested_skills::Nested {
        self.nested.get_or_init(|| nested_skills::search(&self.project))
    }

    /// Any skill beats any command file, and a personal one beats the project's.
    fn local(&self) -> Vec<Candidate<'_>> {
        let skills = self.configs.iter().flat_map(|config| skills_in(&config.join("skills"), None));
        skills
            .chain(
                self.configs.iter().flat_map(|config| markdown_in(&config.join("commands"), None)),
            )
            .collect()
    }

    /// `pkg/.claude/skills/x` is called `x`, or `pkg:x` on a clash.
    fn nested(&self, name: &str) -> Result<Skill, SkillError> {
        let mut found = Vec::new();
        for folder in &self.nested_folders().folders {
            let prefix =
                format!("{}:", folder.strip_prefix(&self.project).unwrap_or(folder).display());
            let name = name.strip_prefix(&prefix).unwrap_or(name);
            let skills = skills_in(&folder.join(".claude/skills"), None);
            found.extend(
                skills
                    .iter()
                    .find(|skill| skill.name == name || skill.has_alias(name))
                    .and_then(Candidate::resolve),
            );
        }
        // A worktree has a copy of each, and which of two copies is loaded makes no difference.
        found.dedup_by(|a, b| Digest::of(a).is_ok_and(|a| Digest::of(b).is_ok_and(|b| a == b)));
        match found.pop() {
            None => Err(SkillError::Unknown(printable(name))),
            Some(_) if !found.is_empty() => Err(SkillError::Ambiguous(printable(name))),
            Some(skill) => Ok(skill),
        }
    }
}

fn all_of(plugin: &Plugin) -> impl Iterator<Item = Candidate<'_>> {
    shipped_by(plugin)
        .into_iter()
        .chain(super::agents::shipped_by(plugin))
        .chain(super::output_styles::shipped_by(plugin))
}

/// In a linked worktree the client also loads what is in the main checkout's `.claude`.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let pointer = consult(worktree.join(".git"))?;
    let admin = CanonicalPath::assume(worktree.join(pointer.strip_prefix("gitdir: ")?.trim_end()));
    let worktrees = admin.parent().filter(|folder| folder.ends_with(".git/worktrees"))?;
    worktrees.ancestors().nth(2).map(Into::into)
}
