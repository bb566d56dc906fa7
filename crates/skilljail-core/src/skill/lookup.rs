//! Finds the folder that the client means by a skill's name. No hook payload carries it.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::{INSTRUCTIONS, Plugin, Skill, SkillError, nested};
use crate::input::{consult, entries};
use crate::machine::Machine;
use crate::manifest::Frontmatter;
use crate::path::CanonicalPath;
use crate::text::printable;

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/.claude"
} else {
    "/etc/claude-code/.claude"
};
const MAX_COMMAND_DEPTH: usize = 8;

/// Every place that the client loads skills from, for one project.
pub struct Catalog<'a> {
    machine: &'a Machine,
    project: PathBuf,
    /// `.claude` folders, strongest first.
    configs: Vec<PathBuf>,
    plugin_folders: Vec<PathBuf>,
    plugins: OnceCell<Vec<Plugin>>,
}

/// A skill folder or command file, not yet resolved.
struct Candidate<'a> {
    name: String,
    path: PathBuf,
    plugin: Option<&'a Plugin>,
}

impl<'a> Catalog<'a> {
    pub fn new(machine: &'a Machine, project: &Path) -> Self {
        let mut configs = vec![MANAGED.into(), machine.claude.to_path_buf()];
        for folder in project.ancestors().take_while(|folder| **folder != *machine.home) {
            configs.push(folder.join(".claude"));
            if folder.join(".git").exists() {
                break;
            }
        }
        Self {
            machine,
            project: project.into(),
            configs,
            plugin_folders: Vec::new(),
            plugins: OnceCell::new(),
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
            plugins.extend(Plugin::installed(self.machine, &self.project));
            plugins
        })
    }

    /// What the user should know is beyond SkillJail's reach.
    pub fn warnings(&self) -> Vec<String> {
        let warn = |folder: PathBuf| {
            format!(
                "{} is a skill and also a plugin. Its own hooks and servers start with Claude Code, outside any jail; remove its .claude-plugin folder unless you trust it.",
                self.machine.show(&folder)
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
        let path = cwd.join(self.machine.expand(text));
        let looks_like_path = text.contains('/') || text.starts_with('.');
        if looks_like_path && path.exists() {
            return self.at(&path);
        }
        self.named(text).or_else(|error| {
            if looks_like_path || path.exists() { self.at(&path) } else { Err(error) }
        })
    }

    /// The skill in a folder, under the identity that it has when the client finds it by name.
    pub fn at(&self, path: &Path) -> Result<Skill, SkillError> {
        let path = if path.ends_with(INSTRUCTIONS) { path.parent().unwrap_or(path) } else { path };
        let root = CanonicalPath::resolve(path).map_err(SkillError::unreadable(path))?;
        if !root.join(INSTRUCTIONS).exists() && !is_markdown(&root) {
            return Err(SkillError::NotASkill(self.machine.show(path)));
        }
        let shipped = self
            .plugins()
            .iter()
            .filter(|plugin| root.is_within(&plugin.root))
            .flat_map(shipped_by);
        let name =
            root.file_stem().filter(|_| root.is_file()).or(root.file_name()).unwrap_or_default();
        let own =
            Candidate { name: name.to_string_lossy().into(), path: path.into(), plugin: None };
        let mut skills = shipped.chain([own]).filter_map(|candidate| candidate.resolve());
        skills
            .find(|skill| skill.root == root)
            .ok_or_else(|| SkillError::NotASkill(self.machine.show(path)))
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
            let shipped: Vec<_> = self.plugins().iter().flat_map(shipped_by).collect();
            // A real name beats another skill's alias, so aliases are read only now.
            exact(&shipped).or_else(|| {
                local.iter().chain(&shipped).find(|candidate| candidate.has_alias(name))?.resolve()
            })
        });
        found.map_or_else(|| self.nested(name), Ok)
    }

    /// Every installed skill and command, strongest first.
    pub fn all(&self) -> Vec<Skill> {
        let candidates = self.local().into_iter().chain(self.plugins().iter().flat_map(shipped_by));
        let mut skills: Vec<Skill> = Vec::new();
        for skill in candidates.filter_map(|candidate| candidate.resolve()) {
            if !skills.iter().any(|seen| seen.id == skill.id) {
                skills.push(skill);
            }
        }
        skills
    }

    /// The definition of the subagent type `name`.
    pub fn agent(&self, name: &str) -> Option<String> {
        let local = self.configs.iter().map(|config| (config.join("agents"), None));
        let shipped = self.plugins().iter().flat_map(|plugin| {
            plugin.places("agents").into_iter().map(move |place| (place, Some(plugin)))
        });
        let mut files =
            local.chain(shipped).flat_map(|(place, plugin)| markdown_in(&place, plugin));
        files
            .find(|file| file.has_alias(name) || (file.plugin.is_some() && file.name == name))
            .and_then(|file| consult(file.path))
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
        for folder in nested::folders_with_skills(&self.project) {
            let prefix =
                format!("{}:", folder.strip_prefix(&self.project).unwrap_or(&folder).display());
            let name = name.strip_prefix(&prefix).unwrap_or(name);
            let skills = skills_in(&folder.join(".claude/skills"), None);
            found.extend(
                skills
                    .iter()
                    .find(|skill| skill.name == name || skill.has_alias(name))
                    .and_then(Candidate::resolve),
            );
        }
        match found.pop() {
            None => Err(SkillError::Unknown(printable(name))),
            Some(_) if !found.is_empty() => Err(SkillError::Ambiguous(printable(name))),
            Some(skill) => Ok(skill),
        }
    }
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md") && path.is_file()
}

fn shipped_by(plugin: &Plugin) -> Vec<Candidate<'_>> {
    let mut places = plugin.places("skills");
    places.extend(plugin.root.join(INSTRUCTIONS).exists().then(|| plugin.root.to_path_buf()));
    let skills = places.into_iter().flat_map(|place| skills_in(&place, Some(plugin)));
    skills
        .chain(
            plugin
                .places("commands")
                .into_iter()
                .flat_map(|place| markdown_in(&place, Some(plugin))),
        )
        .collect()
}

fn skills_in<'a>(place: &Path, plugin: Option<&'a Plugin>) -> Vec<Candidate<'a>> {
    let is_skill = |folder: &PathBuf| folder.join(INSTRUCTIONS).exists();
    // A plugin may list a skill's own folder, where elsewhere there is a folder of skills.
    let own = plugin.map(|_| place.to_path_buf()).filter(is_skill);
    let folders = own.map_or_else(|| entries(place), |own| vec![own]).into_iter().filter(is_skill);
    folders
        .map(|path| {
            Candidate::new(&path.file_name().unwrap_or_default().to_string_lossy(), &path, plugin)
        })
        .collect()
}

/// `sub/deep.md` is called `sub:deep`.
fn markdown_in<'a>(place: &Path, plugin: Option<&'a Plugin>) -> Vec<Candidate<'a>> {
    let base = if place.is_file() { place.parent().unwrap_or(place) } else { place };
    let (mut pending, mut found) = (vec![(place.to_path_buf(), 0)], Vec::new());
    while let Some((path, depth)) = pending.pop() {
        let name = |path: &Path| {
            path.strip_prefix(base).unwrap_or(path).to_string_lossy().replace('/', ":")
        };
        if is_markdown(&path) {
            found.push(Candidate::new(&name(&path.with_extension("")), &path, plugin));
        } else if depth > 0 && path.join(INSTRUCTIONS).exists() {
            found.push(Candidate::new(&name(&path), &path, plugin));
        } else if depth < MAX_COMMAND_DEPTH {
            pending.extend(entries(&path).into_iter().rev().map(|entry| (entry, depth + 1)));
        }
    }
    found
}

impl<'a> Candidate<'a> {
    fn new(name: &str, path: &Path, plugin: Option<&'a Plugin>) -> Self {
        let name = plugin.map_or_else(|| name.into(), |plugin| format!("{}:{name}", plugin.name));
        Self { name, path: path.into(), plugin }
    }

    /// The frontmatter's `name`, with or without the plugin's prefix.
    fn has_alias(&self, name: &str) -> bool {
        let file =
            if self.path.is_dir() { self.path.join(INSTRUCTIONS) } else { self.path.clone() };
        let text = consult(file).unwrap_or_default();
        let bare =
            self.plugin.and_then(|plugin| name.strip_prefix(&plugin.name)?.strip_prefix(':'));
        Frontmatter::of(&text)
            .text("name")
            .is_some_and(|alias| alias == name || Some(alias) == bare)
    }

    fn resolve(&self) -> Option<Skill> {
        let root = CanonicalPath::resolve(&self.path).ok()?;
        let in_plugin = self.plugin.and_then(|plugin| {
            Some((plugin.origin.as_ref()?, self.name.strip_prefix(&plugin.name)?))
        });
        let id = match in_plugin {
            Some((origin, name)) => {
                format!("{origin}/{}{}", &name[1..], if root.is_file() { ".md" } else { "" })
            }
            None => root.to_string_lossy().into(),
        };
        let plugin = self.plugin.map(|plugin| plugin.root.clone());
        Some(Skill { name: printable(&self.name), id, root, found_at: self.path.clone(), plugin })
    }
}
