//! The files that could be a skill, with the names that the client gives them.

use std::path::{Path, PathBuf};

use super::Plugin;
use crate::input::{list_dir, read_optional};
use crate::manifest::Frontmatter;
use crate::path::CanonicalPath;
use crate::skill::{INSTRUCTIONS, Skill};
use crate::text::printable;

const MAX_COMMAND_DEPTH: usize = 8;

/// A skill's directory, or the file of a command, an agent or a style, not yet resolved.
pub struct Candidate<'a> {
    pub name: String,
    pub path: PathBuf,
    pub plugin: Option<&'a Plugin>,
    /// Keeps the ID of an agent or a style distinct from that of a command with the same name.
    pub id_prefix: &'static str,
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md") && path.is_file()
}

/// A plugin's skills and commands, which are what the client's Skill tool can load.
pub fn skills_of(plugin: &Plugin) -> Vec<Candidate<'_>> {
    let mut dirs = if plugin.has_only_listed_skills() {
        plugin.listed_paths("skills")
    } else {
        plugin.component_paths("skills")
    };
    dirs.extend(plugin.root.join(INSTRUCTIONS).exists().then(|| plugin.root.to_path_buf()));
    let skills = dirs.into_iter().flat_map(|dir| skills_in(&dir, Some(plugin)));
    let commands = plugin.component_paths("commands").into_iter();
    skills.chain(commands.flat_map(|path| markdown_in(&path, Some(plugin)))).collect()
}

/// `agents/sub/file.md` is called `PLUGIN:sub:NAME`, with `NAME` from its frontmatter or its file.
pub fn agents_of(plugin: &Plugin) -> Vec<Candidate<'_>> {
    let paths = plugin.component_paths("agents").into_iter();
    let mut agents: Vec<_> = paths.flat_map(|path| markdown_in(&path, Some(plugin))).collect();
    for agent in &mut agents {
        agent.id_prefix = "agents/";
        if let Some(name) = Frontmatter::of(&agent.text()).first_text("name") {
            let start = agent.name.rfind(':').map_or(0, |colon| colon + 1);
            agent.name.replace_range(start.., &name);
        }
    }
    agents
}

/// An output style is called `PLUGIN:NAME`, whichever subdirectory it is in.
pub fn styles_of(plugin: &Plugin) -> Vec<Candidate<'_>> {
    let listed = plugin.listed_paths("outputStyles").into_iter();
    let paths = listed.chain([plugin.root.join("output-styles")]);
    let style = |file: Candidate<'_>| {
        let stem = file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = Frontmatter::of(&file.text()).first_text("name").unwrap_or(stem);
        Candidate { id_prefix: "output-styles/", ..Candidate::new(&name, &file.path, Some(plugin)) }
    };
    paths.flat_map(|path| markdown_in(&path, Some(plugin))).map(style).collect()
}

/// Everything in a plugin that SkillJail treats as a skill.
pub fn all_of(plugin: &Plugin) -> impl Iterator<Item = Candidate<'_>> {
    skills_of(plugin).into_iter().chain(agents_of(plugin)).chain(styles_of(plugin))
}

pub fn skills_in<'a>(start: &Path, plugin: Option<&'a Plugin>) -> Vec<Candidate<'a>> {
    let is_skill = |dir: &PathBuf| dir.join(INSTRUCTIONS).exists();
    // A plugin may list a single skill's directory, as well as a directory of skills.
    let own = plugin.map(|_| start.to_path_buf()).filter(is_skill);
    let dirs = own.map_or_else(|| list_dir(start), |own| vec![own]).into_iter().filter(is_skill);
    dirs.map(|path| {
        Candidate::new(&path.file_name().unwrap_or_default().to_string_lossy(), &path, plugin)
    })
    .collect()
}

/// The commands at or below `start`. `sub/deep.md` is called `sub:deep`.
pub fn markdown_in<'a>(start: &Path, plugin: Option<&'a Plugin>) -> Vec<Candidate<'a>> {
    let base = if start.is_file() { start.parent().unwrap_or(start) } else { start };
    let (mut pending, mut found) = (vec![(start.to_path_buf(), 0)], Vec::new());
    while let Some((path, depth)) = pending.pop() {
        let name = |path: &Path| {
            path.strip_prefix(base).unwrap_or(path).to_string_lossy().replace('/', ":")
        };
        if is_markdown(&path) {
            found.push(Candidate::new(&name(&path.with_extension("")), &path, plugin));
        } else if depth > 0 && path.join(INSTRUCTIONS).exists() {
            found.push(Candidate::new(&name(&path), &path, plugin));
        } else if depth < MAX_COMMAND_DEPTH {
            pending.extend(list_dir(&path).into_iter().rev().map(|entry| (entry, depth + 1)));
        }
    }
    found
}

impl<'a> Candidate<'a> {
    pub fn new(name: &str, path: &Path, plugin: Option<&'a Plugin>) -> Self {
        let name = plugin.map_or_else(|| name.into(), |plugin| format!("{}:{name}", plugin.name));
        Self { name, path: path.into(), plugin, id_prefix: "" }
    }

    /// The file that has its instructions.
    pub fn file(&self) -> PathBuf {
        if self.path.is_dir() { self.path.join(INSTRUCTIONS) } else { self.path.clone() }
    }

    pub fn text(&self) -> String {
        read_optional(self.file()).unwrap_or_default()
    }

    /// Whether `name` is the frontmatter's `name`, with or without the plugin's prefix.
    pub fn has_alias(&self, name: &str) -> bool {
        let text = self.text();
        let bare =
            self.plugin.and_then(|plugin| name.strip_prefix(&plugin.name)?.strip_prefix(':'));
        Frontmatter::of(&text)
            .text("name")
            .is_some_and(|alias| alias == name || Some(alias) == bare)
    }

    /// `None` if its path cannot be resolved.
    pub fn resolve(&self) -> Option<Skill> {
        let root = CanonicalPath::resolve(&self.path).ok()?;
        let in_plugin = self.plugin.and_then(|plugin| {
            Some((plugin.origin.as_ref()?, self.name.strip_prefix(&plugin.name)?))
        });
        let id = match in_plugin {
            Some((origin, name)) => {
                format!(
                    "{origin}/{}{}{}",
                    self.id_prefix,
                    &name[1..],
                    if root.is_file() { ".md" } else { "" }
                )
            }
            None => root.to_string_lossy().into(),
        };
        let plugin = self.plugin.map(|plugin| plugin.root.clone());
        Some(Skill { name: printable(&self.name), id, root, found_at: self.path.clone(), plugin })
    }
}
